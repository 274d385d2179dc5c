"""Reads the GGUF types that have a scale for each 32 weights, as our own matrices do. No weight is rounded again."""

import gguf
import numpy as np
from gguf import GGMLQuantizationType as Kind

from ...quantized import BLOCK_SIZE, Quantized, pack
from ...spec import Array

KEPT_BITS = {Kind.Q4_0: 4, Kind.Q4_K: 4, Kind.Q5_0: 5, Kind.Q5_K: 5}


@np.errstate(all="ignore")
def quantized_from(kind: Kind, rows: Array, inputs: int) -> Quantized:
    """Takes a tensor's bytes, row by row."""
    blocks, bits = rows.reshape(-1, gguf.GGML_QUANT_SIZES[kind][1]), KEPT_BITS[kind]
    read = _plain_blocks if kind in (Kind.Q4_0, Kind.Q5_0) else _super_blocks
    codes, scales, zeros = read(blocks, bits)
    codes, shape = pack(codes.reshape(len(rows), -1, BLOCK_SIZE), bits), (len(rows), -1)
    return Quantized(bits, inputs, codes, scales.reshape(shape), zeros.astype(np.float32).reshape(shape))


def _plain_blocks(blocks: Array, bits: int) -> tuple[Array, Array, Array]:
    """A block has a scale, the top bits if there are five, and then the low four bits of its 32 codes."""
    codes = np.concatenate([blocks[:, -16:] & 15, blocks[:, -16:] >> 4], axis=1)
    if bits == 5:
        codes |= np.unpackbits(blocks[:, 2:6], axis=1, bitorder="little") << 4
    return codes, blocks[:, :2].copy().view(np.float16).astype(np.float32), np.full(len(blocks), 1 << bits - 1)


def _super_blocks(blocks: Array, bits: int) -> tuple[Array, Array, Array]:
    """Eight blocks share two factors. Their scales and offsets follow, and then their codes as above."""
    factors = blocks[:, :4].copy().view(np.float16).astype(np.float32)
    steps, minima = gguf.quants.Q4_K.get_scale_min(blocks[:, 4:16])
    scales, offsets = factors[:, :1] * steps, factors[:, 1:] * minima
    # Where the scale is 0, every weight is minus the offset. A tiny scale with a large zero point says the same.
    scales = np.where(scales == 0, offsets / 2**15, scales)
    packed = blocks[:, -128:].reshape(-1, 4, BLOCK_SIZE)
    codes = np.stack([packed & 15, packed >> 4], axis=2).reshape(-1, 8, BLOCK_SIZE)
    if bits == 5:
        codes |= np.unpackbits(blocks[:, None, 16:48], axis=1, bitorder="little") << 4
    return codes, scales, np.where(scales == 0, 0, offsets / scales)
