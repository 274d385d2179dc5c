"""Reads matrices that were stored quantised by GPTQ, without ever dequantising them."""

from collections.abc import Callable

import numpy as np

from ..quantized import Codes, Quantized, pack, unpack
from ..spec import Array

_BLOCK_SIZES = (128, 64, 32, 16)


def stored_bits(read: Callable[[str], Array]) -> int:
    """Infers the bits per weight from the tensors' shapes, because one published config states them wrongly."""
    bits = 32 * len(read("qweight")) // len(read("g_idx"))
    if bits not in (4, 8):
        raise ValueError("its codes are neither 4 nor 8 bits")
    return bits


def read_gptq(read: Callable[[str], Array], outputs: int, inputs: int) -> Quantized:
    """Raises ValueError if the tensors do not make an [outputs, inputs] matrix."""
    bits, groups, scales = stored_bits(read), read("g_idx"), read("scales")
    if groups.shape != (inputs,) or scales.ndim != 2 or scales.shape[1] != outputs:
        raise ValueError(f"it is not a {outputs} by {inputs} matrix")
    # Sorting the inputs by group turns the groups into blocks.
    order = np.argsort(groups, kind="stable")
    group_size = int(np.count_nonzero(groups == 0))
    block_size = next((size for size in _BLOCK_SIZES if group_size % size == 0), None)
    is_even = group_size and np.array_equal(groups[order], np.arange(inputs) // group_size)
    if block_size is None or not is_even or groups.max() >= len(scales):
        raise ValueError("its groups are not all of one size that is a multiple of 16")

    codes = _codes(read("qweight").T, bits).reshape(outputs, inputs)
    zeros = _codes(read("qzeros"), bits).reshape(len(scales), outputs).astype(np.int16) + 1  # GPTQ stores zero - 1
    is_sorted = np.array_equal(order, np.arange(inputs))
    codes = np.pad(codes if is_sorted else codes.take(order, axis=1), ((0, 0), (0, -inputs % block_size)))
    group_of_block = np.arange(0, inputs, block_size) // group_size
    return Quantized(
        bits,
        inputs,
        pack(codes.reshape(outputs, -1, block_size), bits),
        np.ascontiguousarray(scales[group_of_block].T, np.float32),
        np.ascontiguousarray(zeros[group_of_block].T),
        None if is_sorted else order,
    )


def _codes(words: Array, bits: int) -> Codes:
    """Unpacks 32-bit words, each of which holds consecutive codes of its row, lowest bits first."""
    return unpack(np.ascontiguousarray(words, "<i4").view(np.uint8), bits)
