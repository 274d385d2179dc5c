"""A seeded sample of `bench/refactors/renames.py`: our renames beside those of Pyright, TypeScript and gopls."""

import asyncio
import runpy

import pytest

from support import ROOT
from support.editor import lacking
from support.network import isolated


@pytest.mark.slow
@pytest.mark.parametrize("language", ["python", "typescript", "go"])
@isolated
def test_a_rename_stays_within_the_oracles_references_and_reaches_the_uses_of_locals(language):
    bench = runpy.run_path(str(ROOT / "bench/refactors/renames.py"))
    if not bench["PACKAGES"].is_dir():
        lacking("the oracles; see `make oracles`")
    tally = asyncio.run(bench["measure"](language, 30, seed=7))
    assert tally.outside == []
    assert tally.local_uses > 15
    assert len(tally.missed) <= 0.02 * tally.local_uses, tally.missed
