"""Quantises a decoder's weights, and writes them in the layout of `kernels/model.h`."""

import math
from typing import BinaryIO

import numpy as np
from numpy.typing import DTypeLike

from ...quantized import HEAD_BITS, Codes, Floats, Quantized, float_rows, pack, quantize, unpack
from ...spec import Affine, Array, Block, Matrix, Spec, Weights
from ..key_bias import split_key_bias
from . import layout
from .layout import HADAMARD_SIZE, TILE
from .outliers import OutlierFinder

_ALIGNMENT = 64  # a cache line
_MIN_ROTATED = 1 << 17  # a matrix with fewer weights costs little in short blocks, which round a little better
_MAX_GROUP_SIZE = 1024
_ROWS_AT_ONCE = 64 * TILE

# Random signs keep the mean of a Hadamard block's inputs out of one channel.
SIGNS = (np.random.default_rng(0).choice([-1, 1], HADAMARD_SIZE) / math.sqrt(HADAMARD_SIZE)).astype(np.float32)


def write_model(file: BinaryIO, spec: Spec, weights: Weights, bits: int) -> str:
    """Writes the embedding first, as it is stored, and the `Model` struct last. Returns the embedding's type."""
    writer, embedding = _Writer(file, spec, bits), weights.embedding()
    writer.array(embedding)
    outliers, embedding_type = OutlierFinder(spec, embedding), embedding.dtype.name
    del embedding
    blocks = [writer.block(weights.block(layer), outliers) for layer in range(spec.layers)]
    rotary = spec.rotary
    model = layout.Model(
        *(spec.width, spec.layers, spec.heads, spec.kv_heads, spec.head_size, spec.mlp_width),
        is_layer_norm=spec.norm == "layer",
        is_gated=spec.mlp == "gated_silu",
        is_interleaved=rotary is not None and rotary.interleaved,
        rotary_pairs=len(rotary.frequencies) if rotary else 0,
        has_key_bias=any(block.key_bias for block in blocks),
        norm_eps=spec.norm_eps,
        frequencies=writer.optional(np.array(rotary.frequencies) if rotary else None),
        slopes=writer.optional(None if rotary else spec.alibi_slopes),
        blocks=writer.array(np.frombuffer(b"".join(map(bytes, blocks)), np.uint8)),
        final_norm=writer.norm(weights.final_norm()),
        head=writer.linear(weights.head(), HEAD_BITS),
    )
    writer.array(np.frombuffer(bytes(model), np.uint8))
    return str(embedding_type)


class _Writer:
    """Appends arrays to the file, and returns their offsets or the structs that hold those."""

    def __init__(self, file: BinaryIO, spec: Spec, bits: int) -> None:
        self._file, self._spec, self._bits = file, spec, bits

    def array(self, array: Array) -> int:
        self._file.write(bytes(-self._file.tell() % _ALIGNMENT))
        offset = self._file.tell()
        self._file.write(np.ascontiguousarray(array).reshape(-1).view(np.uint8).data)
        return offset

    def optional(self, array: Array | None, dtype: DTypeLike = np.float32) -> int:
        return 0 if array is None else self.array(array.astype(dtype))

    def norm(self, norm: Affine[Array] | None) -> layout.Norm:
        return layout.Norm() if norm is None else layout.Norm(self.optional(norm.weight), self.optional(norm.bias))

    def block(self, block: Block, outliers: OutlierFinder) -> layout.Block:
        block, key_bias = split_key_bias(self._spec, block)
        return layout.Block(
            attention_norm=self.norm(block.attention_norm),
            mlp_norm=self.norm(block.mlp_norm),
            qkv=self.linear(block.qkv, self._bits),
            attention_out=self.linear(block.attention_out, self._bits),
            mlp_in=self.linear(block.mlp_in, self._bits),
            mlp_out=self.linear(block.mlp_out, self._bits, outliers.channels(block)),
            qk_norm=self.optional(block.qk_norm),
            key_bias=self.optional(key_bias),
        )

    def linear(self, affine: Affine[Matrix], bits: int, outliers: Array | None = None) -> layout.Linear:
        weight, is_rotated = affine.weight, False
        if isinstance(weight, Quantized):
            matrix, outliers = weight, None
            up, down = weight.low_rank or (None, None)
        else:
            is_rotated = bits == 8 and weight.size >= _MIN_ROTATED
            matrix = quantize_rotated(weight) if is_rotated else quantize(weight, bits)
            up, down = None if outliers is None else weight[:, outliers], None
        if not np.isfinite(matrix.scales).all():
            raise FloatingPointError("a weight is not finite")
        scale = 2.0 ** (math.frexp(np.abs(matrix.scales).max())[1] - 15)  # a power of two rounds nothing
        return layout.Linear(
            inputs=matrix.inputs,
            outputs=len(matrix.codes),
            bits=matrix.bits,
            groups=matrix.codes.shape[1],
            group_size=matrix.block_size,
            scale=scale,
            tiles=self._tiles(matrix, scale),
            bias=self.optional(None if affine.bias is None else _tiled(affine.bias)),
            order=self.optional(matrix.order, np.int32),
            signs=self.optional(SIGNS if is_rotated else None),
            rank=0 if up is None else up.shape[1],
            outliers=self.optional(outliers, np.int32),
            down=self.optional(down),
            up=self.optional(None if up is None else _tiled(up).swapaxes(1, 2)),
        )

    def _tiles(self, matrix: Quantized, scale: float) -> int:
        # Tiles are whole cache lines, so the parts follow each other with no gap.
        rows = np.arange(len(matrix.codes))
        parts = np.split(rows, rows[_ROWS_AT_ONCE::_ROWS_AT_ONCE])
        return min(self.array(_packed(matrix[part], scale)) for part in parts)


def _tiled(rows: Array) -> Array:
    """Maps [outputs, ...] to [tiles, TILE, ...], padded with zeros."""
    padded = np.concatenate([rows, np.zeros((-len(rows) % TILE, *rows.shape[1:]), rows.dtype)])
    return padded.reshape(len(padded) // TILE, TILE, *rows.shape[1:])


def _packed(matrix: Quantized, scale: float) -> Codes:
    """Returns the bytes of each group of each tile."""
    zeros = np.full(matrix.scales.shape, 1 << matrix.bits - 1) if matrix.zeros is None else matrix.zeros
    header = np.concatenate([_tiled(matrix.scales / scale), _tiled(zeros)], axis=1).swapaxes(1, 2)
    codes = matrix.codes
    if matrix.bits < 8:
        eights = unpack(codes, matrix.bits).reshape(*codes.shape[:2], -1, 2, 4)
        codes = pack(eights.swapaxes(-1, -2) & np.uint8(15), 4).reshape(*codes.shape[:2], -1)
    if matrix.bits == 5:
        tops = np.packbits(eights.reshape(*codes.shape[:2], 8, 4) >> 4, axis=2, bitorder="little")
        codes = np.concatenate([codes, tops[:, :, 0]], axis=2)
    fours = _tiled(np.ascontiguousarray(codes).view(np.uint32)).transpose(0, 2, 3, 1)  # [tiles, groups, fours, TILE]
    parts = np.ascontiguousarray(header, np.float16), np.ascontiguousarray(fours).reshape(*fours.shape[:2], -1)
    return np.concatenate([part.view(np.uint8) for part in parts], axis=2)


def rotated(rows: Floats) -> Floats:
    """Pads the rows to whole Hadamard blocks, and rotates each block as the kernels rotate a layer's input."""
    hadamard: Array = np.ones((1, 1), np.float32)
    while len(hadamard) < HADAMARD_SIZE:
        hadamard = np.block([[hadamard, hadamard], [hadamard, -hadamard]])
    blocks = np.pad(rows, ((0, 0), (0, -rows.shape[1] % HADAMARD_SIZE))).reshape(-1, HADAMARD_SIZE)
    return np.asarray(blocks @ (SIGNS[:, None] * hadamard)).reshape(len(rows), -1)


def quantize_rotated(weight: Array) -> Quantized:
    """Quantises to 8 bits after a rotation, which spreads the outliers so that a long group can share one scale."""
    blocks = -(-weight.shape[1] // HADAMARD_SIZE)
    size = HADAMARD_SIZE * max(n for n in range(1, _MAX_GROUP_SIZE // HADAMARD_SIZE + 1) if blocks % n == 0)
    codes = np.empty((len(weight), blocks * HADAMARD_SIZE // size, size), np.uint8)
    scales = np.empty(codes.shape[:2], np.float32)
    for rows, plain in float_rows(weight):
        groups = rotated(plain).reshape(len(plain), -1, size)
        scales[rows] = np.abs(groups).max(axis=2) / 127
        codes[rows] = np.rint(groups / np.maximum(scales[rows, :, None], 1e-30)) + 128
    return Quantized(8, weight.shape[1], codes, scales)
