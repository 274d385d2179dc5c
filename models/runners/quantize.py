"""Matrices as 8-bit integers, with one scale for each short block of a row."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ..spec import Array

BLOCK_SIZE = 32
_ZERO = 128
_ROWS_AT_ONCE = 256  # keeps the float32 working copy small, and in the processor's cache


@dataclass(frozen=True)
class Quantized:
    """weight = (codes - 128) * scales"""

    codes: NDArray[np.uint8]  # [out, blocks, BLOCK_SIZE]
    scales: NDArray[np.float32]  # [out, blocks]


def quantize(weight: Array) -> Quantized:
    outputs, inputs = weight.shape
    blocks = -(-inputs // BLOCK_SIZE)
    codes = np.empty((outputs, blocks, BLOCK_SIZE), np.uint8)
    scales = np.empty((outputs, blocks), np.float32)
    for start in range(0, outputs, _ROWS_AT_ONCE):
        rows = slice(start, start + _ROWS_AT_ONCE)
        values = np.pad(weight[rows].astype(np.float32), ((0, 0), (0, -inputs % BLOCK_SIZE)))
        values = values.reshape(-1, blocks, BLOCK_SIZE)
        scales[rows] = np.abs(values).max(axis=-1) / 127
        with np.errstate(invalid="ignore"):  # a non-finite weight survives in its scale, to be found later
            codes[rows] = np.rint(values / np.maximum(scales[rows, :, None], 1e-30)) + _ZERO
    return Quantized(codes, scales)
