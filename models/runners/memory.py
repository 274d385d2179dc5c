"""Allocates main memory for KV caches lazily, so that unused positions cost nothing."""

import math
import mmap

import numpy as np
from numpy.typing import NDArray

IS_LAZY = hasattr(mmap, "MADV_DONTNEED")  # Windows sets memory aside for the whole of a mapping


def untouched_zeros(size_bytes: int) -> NDArray[np.uint8]:
    """Returns zeros that take up memory only where they are written.

    `np.zeros` asks for huge pages, so the first key written to each head would commit its whole window.
    """
    return np.frombuffer(_mapped(size_bytes), np.uint8)


class LazyArray:
    """Holds float32 zeros that take up memory only where written. Each row can be given back to the system."""

    def __init__(self, shape: tuple[int, ...]) -> None:
        self._memory = _mapped(4 * math.prod(shape))
        self.array = np.frombuffer(self._memory, np.float32).reshape(shape)

    def release(self, row: int) -> None:
        """Gives a row's memory back to the system. Its contents are then undefined."""
        size, page = self.array[row].nbytes, mmap.PAGESIZE
        start, end = -(-row * size // page) * page, (row + 1) * size // page * page
        if IS_LAZY and end > start:
            self._memory.madvise(mmap.MADV_DONTNEED, start, end - start)


def _mapped(size_bytes: int) -> mmap.mmap:
    try:
        return mmap.mmap(-1, size_bytes, access=mmap.ACCESS_COPY)
    except OSError as error:
        raise MemoryError from error
