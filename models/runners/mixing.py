"""8-bit matrices with one scale for a whole row, which is what the fast integer kernels take.

A few channels of a model's activations are far larger than the rest, and under one scale the rest round to nothing.
So each short block of the input is first multiplied by an orthogonal matrix, which spreads them out, and the
weights by the same one, which leaves the product as it was.
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ..quantized import Floats, float_rows
from ..spec import Array

LEVELS = 127
_BLOCK_SIZE = 64


@dataclass(frozen=True)
class Mixed:
    """(input, mixed block by block) @ codes * scales = input @ weight.T"""

    codes: NDArray[np.int8]  # [in, out]
    scales: Floats  # [out]


def mixer(inputs: int) -> Floats:
    """A Hadamard matrix whose size divides `inputs`. Its rows have random signs, or it would gather a block's mean."""
    size = math.gcd(inputs, _BLOCK_SIZE)
    matrix: Array = np.ones((1, 1))
    while len(matrix) < size:
        matrix = np.kron(matrix, [[1, 1], [1, -1]])
    signs = np.random.default_rng(0).choice([-1, 1], (size, 1))
    return np.asarray(matrix * signs / math.sqrt(size), np.float32)


def mixed(weight: Array) -> Mixed:
    outputs, inputs = weight.shape
    mix = mixer(inputs)
    codes, scales = np.empty((inputs, outputs), np.int8), np.empty(outputs, np.float32)
    for rows, plain in float_rows(weight):
        values = (plain.reshape(-1, len(mix)) @ mix).reshape(-1, inputs)
        # Without VNNI, x86 adds two neighbouring products in 16 bits. This keeps that sum from saturating.
        pairs = np.abs(values[:, :-1:2] + values[:, 1::2]).max(axis=1, initial=0)
        scales[rows] = np.maximum(np.abs(values).max(axis=1), pairs) / LEVELS
        codes[:, rows] = np.rint(values / np.maximum(scales[rows, None], 1e-30)).T
    return Mixed(codes, scales)
