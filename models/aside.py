"""Keeps torch out of a process that runs the tuned runner: once imported, its 200 MB stay for good."""

import pickle
import subprocess
import sys
from collections.abc import Callable
from typing import TypeVar

_Result = TypeVar("_Result")

# Libraries print as they like, so the result goes to a copy of standard output that they do not know.
_CHILD = """
import os, pickle, sys
out = os.fdopen(os.dup(1), "wb")
os.dup2(2, 1)
out.write(pickle.dumps(pickle.load(sys.stdin.buffer)()))
out.close()
"""


def without_torch(work: Callable[[], _Result]) -> _Result:
    """Runs `work` in another process. If it fails there it runs here, and raises its own error."""
    if "torch" not in sys.modules:
        # -P: editors start us inside other people's repositories, whose modules must not be imported.
        child = subprocess.run([sys.executable, "-P", "-c", _CHILD], input=pickle.dumps(work), capture_output=True)
        if child.returncode == 0:
            result: _Result = pickle.loads(child.stdout)
            return result
    return work()
