"""Quantises matrices to 8-bit or 4-bit integers (codes), with a scale for each short block of a row."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

BLOCK_SIZE = 32
HEAD_BITS = 8  # even under int4, since the head's rounding errors go straight into the logits
_VALUES_AT_ONCE = 1 << 18  # keeps the float32 working copy in the processor's cache

Floats = NDArray[np.float32]
Codes = NDArray[np.uint8]


@dataclass(frozen=True)
class Quantized:
    """Represents a matrix as `weight[:, order] = (codes - zeros) * scales`, with each row's last block padded."""

    bits: int  # 4 or 8, or 5 in blocks of 32 from a GGUF file
    inputs: int
    codes: Codes  # [out, blocks, bytes]; two 4-bit codes share a byte, low half first, and any other code has its own
    scales: Floats  # [out, blocks]
    zeros: NDArray[np.int16] | Floats | None = None  # [out, blocks]; None means the middle code
    order: NDArray[np.int64] | None = None  # the input channel of each column, if GPTQ reordered them
    # LoRA adapters, kept apart as `up @ down`. Rounding them into the codes would lose most of what they change.
    low_rank: tuple[Floats, Floats] | None = None

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.codes), self.inputs

    @property
    def block_size(self) -> int:
        return int(self.codes.shape[2]) * (2 if self.bits == 4 else 1)

    def to_floats(self) -> Floats:
        """Gives the matrix in the inputs' own order, without its adapters."""
        zeros = 1 << self.bits - 1 if self.zeros is None else self.zeros[..., None]
        blocks = (unpack(self.codes, self.bits).astype(np.float32) - zeros) * self.scales[..., None]
        columns = blocks.reshape(len(blocks), -1)[:, : self.inputs].astype(np.float32, copy=False)
        return columns if self.order is None else columns[:, np.argsort(self.order)]

    def __getitem__(self, rows: NDArray[np.intp]) -> "Quantized":
        return replace(
            self,
            codes=self.codes[rows],
            scales=self.scales[rows],
            zeros=None if self.zeros is None else self.zeros[rows],
            low_rank=self.low_rank and (self.low_rank[0][rows], self.low_rank[1]),
        )


def quantize(weight: NDArray[Any], bits: int) -> Quantized:
    """Quantises by rounding to nearest: symmetrically for 8 bits, and with a zero point per block for 4 bits."""
    outputs, inputs = weight.shape
    blocks = -(-inputs // BLOCK_SIZE)
    codes = np.empty((outputs, blocks, BLOCK_SIZE * bits // 8), np.uint8)
    scales = np.empty((outputs, blocks), np.float32)
    zeros = np.empty((outputs, blocks), np.int16)
    for rows, plain in float_rows(weight):
        values = np.pad(plain, ((0, 0), (0, -inputs % BLOCK_SIZE)))
        # [block size, rows, blocks]: numpy reduces over a short axis far faster when it is the first.
        values = np.ascontiguousarray(values.reshape(-1, blocks, BLOCK_SIZE).transpose(2, 0, 1))
        levels, scales[rows], zeros[rows] = _round_to_8(values) if bits == 8 else _round_to_4(values)
        codes[rows] = pack(levels.astype(np.uint8).transpose(1, 2, 0), bits)
    return Quantized(bits, inputs, codes, scales, None if bits == 8 else zeros)


def float_rows(weight: NDArray[Any]) -> Iterator[tuple[slice, Floats]]:
    """Yields the matrix in float32 a few rows at a time, each batch with its slice. Raises if a value is not finite."""
    step = max(1, _VALUES_AT_ONCE // weight.shape[1])
    for start in range(0, len(weight), step):
        values = weight[start : start + step].astype(np.float32)
        if not np.isfinite(values).all():
            raise FloatingPointError("a weight is not finite")
        yield slice(start, start + step), values


def pack(codes: Codes, bits: int) -> Codes:
    if bits != 4:
        return codes
    return np.asarray(codes[..., 0::2] | codes[..., 1::2] << 4, np.uint8)


def unpack(packed: Codes, bits: int) -> Codes:
    return packed if bits != 4 else np.stack([packed & 15, packed >> 4], axis=-1).reshape(*packed.shape[:-1], -1)


def _round_to_8(values: Floats) -> tuple[Floats, Floats, Floats]:
    scales = np.abs(values).max(axis=0) / 127
    return np.rint(values / np.maximum(scales, 1e-30)) + 128, scales, np.full_like(scales, 128)


def _round_to_4(values: Floats) -> tuple[Floats, Floats, Floats]:
    low, high = np.minimum(values.min(axis=0), 0), np.maximum(values.max(axis=0), 0)
    scales = np.maximum((high - low) / 15, 1e-30)
    zeros = np.rint(-low / scales)
    steps = np.clip(np.rint(values / scales), -zeros, 15 - zeros)
    fitted = (steps * values).sum(axis=0) / np.maximum((steps * steps).sum(axis=0), 1)  # by least squares
    return steps + zeros, fitted, zeros
