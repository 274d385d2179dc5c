"""A rename that is resolved in an excerpt of a long file, against the same rename in the whole file."""

import random
import re

import pytest

from foretype.edits import excerpts
from foretype.edits.plan import Place

from support.tiny_models import stdlib
from support.typist import Typist

FILLER = "".join(f"def other_{number}(n):\n    return n\n\n" for number in range(400))


def planned(text, row, start, end):
    typist = Typist({"a.py": text})
    typist.accept(Place((row, start), (row, end), "zorkmid", "a.py"))
    typist.offer()
    return typist.planner.plan.pending, "tree" not in vars(typist.files["a.py"])


@pytest.mark.slow
def test_an_excerpt_gives_the_same_places_as_the_whole_file(monkeypatch):
    text = stdlib("shutil.py")
    lines = enumerate(text.split("\n"))
    words = [(row, *word.span()) for row, line in lines for word in re.finditer(r"\b[a-z_]+(?=,|\):| = )", line)]
    chosen = random.Random(0).sample(words, 120)
    quick = [planned(text, *word) for word in chosen]
    monkeypatch.setattr(excerpts, "_MIN_LINES", 10**9)
    assert [places for places, _ in quick] == [planned(text, *word)[0] for word in chosen]
    assert sum(bool(places) and is_unparsed for places, is_unparsed in quick) > 10


@pytest.mark.parametrize(
    ("head", "tail", "rows", "is_unparsed"),
    [
        ("\n\n", "f(1)\n", [3], True),
        ("\n\n", "f(size=1)\n", [3, 1205], False),
        ("'''\n\n", "'''\n", [], False),
    ],
)
def test_the_whole_file_is_parsed_only_if_the_rest_of_it_matters(head, tail, rows, is_unparsed):
    places, was_unparsed = planned(f"{head}def f(size):\n    return size\n\n{FILLER}{tail}", 2, 6, 10)
    assert ([place.start[0] for place in places], was_unparsed) == (rows, is_unparsed)
