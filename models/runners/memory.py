"""Main memory for caches."""

import mmap

import numpy as np
from numpy.typing import NDArray


def untouched_zeros(size_bytes: int) -> NDArray[np.uint8]:
    """Zeros that take up memory only where they are written.

    `np.zeros` asks for huge pages, so the first key written to each head would commit its whole window.
    """
    try:
        return np.frombuffer(mmap.mmap(-1, size_bytes, access=mmap.ACCESS_COPY), np.uint8)
    except OSError as error:
        raise MemoryError from error
