"""Writes quantised matrix products, [rows, in] -> [rows, out]. No row's rounding depends on another row.

Large 8-bit matrices get one scale for a whole row, as the fast integer kernels need; others get one for each block.
A few outlier channels of the activations are far larger than the rest, which under one scale would round to zero.
So each short block of the input is first multiplied by an orthogonal (Hadamard) matrix, which spreads the outliers
out. The weights are multiplied by the same matrix, which leaves the product as it was.
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ...quantized import Floats, Quantized, float_rows, pack, quantize, unpack
from ...spec import Affine, Array, Matrix
from .writer import RUNTIME, Writer

_INT8_ACTIVATIONS = 4  # MatMulNBits' accuracy level: scaled block by block, so outliers stay local
_MIN_BY_ROWS = 1 << 17  # smaller matrices go by blocks, which round a little better and take one operator, not eight
LEVELS = 127  # the largest int8 code
_BLOCK_SIZE = 64  # of the Hadamard rotation


class Products:
    def __init__(self, writer: Writer) -> None:
        self._writer = writer
        self._hadamards: dict[int, str] = {}
        self._quantized_inputs: dict[str, tuple[str, str]] = {}  # a parallel block multiplies the same input twice
        self._zero_point = writer.constant(np.array(128, np.uint8))

    def linear(self, rows: str, linear: Affine[Matrix], bits: int, exact: Array | None = None) -> str:
        """Writes a linear layer. The input channels in `exact` (the outliers) are multiplied in float32."""
        writer, weight = self._writer, linear.weight
        if isinstance(weight, Quantized):
            product = self._by_blocks(rows, weight)
        else:
            others = rows
            if exact is not None and exact.size:
                others = writer.node("Mul", rows, writer.floats(~np.isin(np.arange(weight.shape[1]), exact)))
            is_by_rows = bits == 8 and weight.size >= _MIN_BY_ROWS
            product = self._by_rows(others, weight) if is_by_rows else self._by_blocks(others, quantize(weight, bits))
            if exact is not None and exact.size:
                product = self._plus(product, writer.channels(rows, exact), weight[:, exact].T)
        return product if linear.bias is None else writer.node("Add", product, writer.floats(linear.bias))

    def _by_rows(self, rows: str, weight: Array) -> str:
        writer, matrix = self._writer, quantize_by_rows(weight)
        if rows not in self._quantized_inputs:
            self._quantized_inputs[rows] = self._quantize_input(rows, weight.shape[1])
        codes, scales = self._quantized_inputs[rows]
        weights = writer.constant(matrix.codes), scales, writer.floats(matrix.scales / LEVELS)
        return writer.node("MatMulIntegerToFloat", codes, *weights, self._zero_point, domain=RUNTIME)

    def _quantize_input(self, rows: str, width: int) -> tuple[str, str]:
        """Rotates the rows and rounds them to 8 bits. Returns their codes, and each row's largest magnitude."""
        writer, hadamard = self._writer, hadamard_matrix(width)
        if len(hadamard) not in self._hadamards:
            self._hadamards[len(hadamard)] = writer.floats(hadamard)
        blocks = writer.node("Reshape", rows, writer.indices([-1, len(hadamard)]))
        blocks = writer.node("MatMul", blocks, self._hadamards[len(hadamard)])
        spread = writer.node("Reshape", blocks, writer.indices([-1, width]))
        peaks = writer.node("ReduceMax", writer.node("Abs", spread), writer.indices([1]))
        unit = writer.node("Div", spread, peaks)
        return writer.node("QuantizeLinear", unit, writer.floats(1 / LEVELS), self._zero_point), peaks

    def _by_blocks(self, rows: str, matrix: Quantized) -> str:
        writer = self._writer
        codes, zeros = _codes_and_zeros(matrix)
        product = writer.node(
            "MatMulNBits",
            rows if matrix.order is None else writer.channels(rows, matrix.order),
            writer.constant(codes),
            writer.constant(matrix.scales),
            "" if zeros is None else writer.constant(zeros),
            domain=RUNTIME,
            N=matrix.shape[0],
            K=matrix.inputs,
            bits=matrix.bits,
            block_size=matrix.block_size,
            accuracy_level=_INT8_ACTIVATIONS,
        )
        if matrix.low_rank is None:
            return product
        up, down = matrix.low_rank
        return self._plus(product, writer.node("MatMul", rows, writer.floats(down.T)), up.T)

    def _plus(self, product: str, rows: str, matrix: Array) -> str:
        return self._writer.node("Add", product, self._writer.node("MatMul", rows, self._writer.floats(matrix)))


def _codes_and_zeros(matrix: Quantized) -> tuple[Array, Array | None]:
    if matrix.zeros is None:
        return matrix.codes, None
    # GPTQ can put a zero point one past the largest code, which the fast kernels cannot take. Lowering such a
    # block's codes and zero point by one is exact, except for code 0.
    excess = (matrix.zeros >> matrix.bits).astype(np.uint8)
    codes = matrix.codes
    if excess.any():
        codes = pack(np.maximum(unpack(codes, matrix.bits), excess[..., None]) - excess[..., None], matrix.bits)
    return codes, pack((matrix.zeros - excess).astype(np.uint8), matrix.bits)


@dataclass(frozen=True)
class RowQuantized:
    """Holds a matrix such that `rotated input @ codes * scales` approximates `input @ weight.T`."""

    codes: NDArray[np.int8]  # [in, out]
    scales: Floats  # [out]


def hadamard_matrix(inputs: int) -> Floats:
    """Returns a Hadamard matrix whose size divides `inputs`. Random signs keep a block's mean out of one channel."""
    size = math.gcd(inputs, _BLOCK_SIZE)
    matrix: Array = np.ones((1, 1))
    while len(matrix) < size:
        matrix = np.kron(matrix, [[1, 1], [1, -1]])
    signs = np.random.default_rng(0).choice([-1, 1], (size, 1))
    return np.asarray(matrix * signs / math.sqrt(size), np.float32)


def quantize_by_rows(weight: Array) -> RowQuantized:
    outputs, inputs = weight.shape
    hadamard = hadamard_matrix(inputs)
    codes, scales = np.empty((inputs, outputs), np.int8), np.empty(outputs, np.float32)
    for rows, plain in float_rows(weight):
        values = (plain.reshape(-1, len(hadamard)) @ hadamard).reshape(-1, inputs)
        # Without VNNI, x86 adds two neighbouring products in 16 bits. This keeps that sum from saturating.
        pairs = np.abs(values[:, :-1:2] + values[:, 1::2]).max(axis=1, initial=0)
        scales[rows] = np.maximum(np.abs(values).max(axis=1), pairs) / LEVELS
        codes[:, rows] = np.rint(values / np.maximum(scales[rows, None], 1e-30)).T
    return RowQuantized(codes, scales)
