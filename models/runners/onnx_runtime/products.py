"""Writes quantised matrix products, [rows, in] -> [rows, out]. No row's rounding depends on another row."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ...quantized import Floats, Quantized, float_rows, pack, quantize, unpack
from ...spec import Affine, Array, Matrix
from .writer import RUNTIME, Writer

_INT8_ACTIVATIONS = 4  # MatMulNBits' accuracy level: scaled block by block, so outliers stay local
_MIN_BY_ROWS = 1 << 17  # weights. Blocks round a little better, and in a small matrix one operator beats eight.

LEVELS = 127
_BLOCK_SIZE = 64


class Products:
    def __init__(self, writer: Writer) -> None:
        self._writer = writer
        self._hadamards: dict[int, str] = {}
        self._rounded: dict[str, tuple[str, str]] = {}  # a parallel block multiplies the same input twice
        self._middle = writer.constant(np.array(128, np.uint8))

    def linear(self, rows: str, linear: Affine[Matrix], bits: int, exact: Array | None = None) -> str:
        """The input channels `exact` are multiplied in float32."""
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
        if rows not in self._rounded:
            self._rounded[rows] = self._round(rows, weight.shape[1])
        codes, scales = self._rounded[rows]
        weights = writer.constant(matrix.codes), scales, writer.floats(matrix.scales / LEVELS)
        return writer.node("MatMulIntegerToFloat", codes, *weights, self._middle, domain=RUNTIME)

    def _round(self, rows: str, width: int) -> tuple[str, str]:
        """The codes of the mixed rows, and each row's largest value."""
        writer, mix = self._writer, hadamard_matrix(width)
        if len(mix) not in self._hadamards:
            self._hadamards[len(mix)] = writer.floats(mix)
        blocks = writer.node("Reshape", rows, writer.indices([-1, len(mix)]))
        blocks = writer.node("MatMul", blocks, self._hadamards[len(mix)])
        spread = writer.node("Reshape", blocks, writer.indices([-1, width]))
        peaks = writer.node("ReduceMax", writer.node("Abs", spread), writer.indices([1]))
        unit = writer.node("Div", spread, peaks)
        return writer.node("QuantizeLinear", unit, writer.floats(1 / LEVELS), self._middle), peaks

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
    # GPTQ can put a zero point one past the last code, where the fast kernels cannot. Moving such a block
    # down by one is exact but for its lowest code.
    excess = (matrix.zeros >> matrix.bits).astype(np.uint8)
    codes = matrix.codes
    if excess.any():
        codes = pack(np.maximum(unpack(codes, matrix.bits), excess[..., None]) - excess[..., None], matrix.bits)
    return codes, pack((matrix.zeros - excess).astype(np.uint8), matrix.bits)


@dataclass(frozen=True)
class RowQuantized:
    """(input, mixed block by block) @ codes * scales = input @ weight.T"""

    codes: NDArray[np.int8]  # [in, out]
    scales: Floats  # [out]


def hadamard_matrix(inputs: int) -> Floats:
    """A Hadamard matrix whose size divides `inputs`. Its rows have random signs, or it would gather a block's mean."""
    size = math.gcd(inputs, _BLOCK_SIZE)
    matrix: Array = np.ones((1, 1))
    while len(matrix) < size:
        matrix = np.kron(matrix, [[1, 1], [1, -1]])
    signs = np.random.default_rng(0).choice([-1, 1], (size, 1))
    return np.asarray(matrix * signs / math.sqrt(size), np.float32)


def quantize_by_rows(weight: Array) -> RowQuantized:
    outputs, inputs = weight.shape
    mix = hadamard_matrix(inputs)
    codes, scales = np.empty((inputs, outputs), np.int8), np.empty(outputs, np.float32)
    for rows, plain in float_rows(weight):
        values = (plain.reshape(-1, len(mix)) @ mix).reshape(-1, inputs)
        # Without VNNI, x86 adds two neighbouring products in 16 bits. This keeps that sum from saturating.
        pairs = np.abs(values[:, :-1:2] + values[:, 1::2]).max(axis=1, initial=0)
        scales[rows] = np.maximum(np.abs(values).max(axis=1), pairs) / LEVELS
        codes[:, rows] = np.rint(values / np.maximum(scales[rows, None], 1e-30)).T
    return RowQuantized(codes, scales)
