"""Runs a step of loading in a child process, so that the memory it needs is not held for good.

`multiprocessing` does not serve: its child imports modules from the working directory, and prints to our own output.
"""

import pickle
import subprocess
import sys
from collections.abc import Callable
from typing import TypeVar

_Result = TypeVar("_Result")

# Libraries may print, so the result goes to a private copy of standard output.
_CHILD = """
import os, pickle, sys
out = os.fdopen(os.dup(1), "wb")
os.dup2(2, 1)
out.write(pickle.dumps(pickle.load(sys.stdin.buffer)()))
out.close()
"""


def in_child_process(work: Callable[[], _Result]) -> _Result:
    """Importing torch here, for one, would cost the CPU runner 200 MB.

    If torch is already imported, or the child fails, `work` runs here and raises its own error.
    """
    if "torch" not in sys.modules:
        # -P: editors start us inside other people's repositories, whose modules must not be imported.
        child = subprocess.run([sys.executable, "-P", "-c", _CHILD], input=pickle.dumps(work), capture_output=True)
        if child.returncode == 0:
            result: _Result = pickle.loads(child.stdout)
            return result
    return work()
