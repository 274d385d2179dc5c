"""Imports a benchmark, so that a test can run a sample of it."""

import importlib
import sys

from support import ROOT
from support.editor import lacking, real_editor


def benchmark_with_oracles(name):
    real_editor("nvim")
    if not (ROOT / ".oracles/node_modules").is_dir():
        lacking("the oracles; see `make oracles`")
    sys.path.append(folder := str(ROOT / "bench/refactors"))
    try:
        return importlib.import_module(name)
    finally:
        sys.path.remove(folder)
