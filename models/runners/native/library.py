"""Loads the build of the kernels that suits this processor. `hatch_build.py` compiles them."""

import ctypes
import sys
from ctypes import c_bool, c_char_p, c_int, c_int32, c_size_t, c_void_p
from functools import cache
from pathlib import Path

from ....installation import reinstall_cure
from ...errors import ModelError, first_line
from .layout import FORMAT_VERSION

_SUFFIX = {"darwin": ".dylib", "win32": ".dll"}.get(sys.platform, ".so")


def instruction_sets() -> list[str]:
    """Names the builds that this processor can run, the fastest first."""
    names: bytes = load_kernels("baseline").instruction_sets()
    return names.decode().split()


@cache
def load_kernels(instruction_set: str) -> ctypes.CDLL:
    try:
        kernels = ctypes.CDLL(str(Path(__file__).with_name("lib") / (instruction_set + _SUFFIX)))
    except OSError as error:
        raise ModelError(f"The CPU kernels do not load ({first_line(error)}). {reinstall_cure()}") from error
    if kernels.format_version() != FORMAT_VERSION:
        raise ModelError(f"The CPU kernels were built from another version of Foretype. {reinstall_cure()}")
    kernels.instruction_sets.restype = c_char_p
    kernels.create_pool.argtypes, kernels.create_pool.restype = [c_int], c_void_p
    kernels.destroy_pool.argtypes, kernels.destroy_pool.restype = [c_void_p], None
    kernels.run_step.argtypes, kernels.run_step.restype = [*[c_void_p] * 4, c_int32, *[c_void_p] * 4], c_bool
    kernels.move_tokens.argtypes = [*[c_void_p] * 5, c_int32, c_void_p, c_int32, c_int32]
    kernels.move_tokens.restype = c_bool
    kernels.begin_reading.argtypes, kernels.begin_reading.restype = [c_void_p, c_size_t], c_int
    kernels.end_reading.argtypes, kernels.end_reading.restype = [c_int], c_bool
    return kernels
