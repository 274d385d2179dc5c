"""Turns torch's errors into the two that a `Runner` promises."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from ...errors import first_line
from ..runner import DeviceFaultError

# The CPU's allocator, cuBLAS and some CUDA calls raise a plain `RuntimeError`, so only the message tells.
_NO_MEMORY = re.compile("out of memory|allocate memory|failed to allocate|bad.alloc|ALLOC_FAILED", re.IGNORECASE)
_DEVICE_FAULT = re.compile("CUDA error|device-side assert")


@contextmanager
def typed_errors() -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:
        if _NO_MEMORY.search(str(error)):
            raise MemoryError(first_line(error)) from error
        if _DEVICE_FAULT.search(str(error)):
            raise DeviceFaultError(first_line(error)) from error
        raise
