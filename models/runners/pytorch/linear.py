"""Implements linear layers in torch, over plain or quantised weights."""

from collections.abc import Callable
from functools import partial

import ml_dtypes
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from ...quantized import Quantized, quantize
from ...spec import Affine, Array, Matrix

Linear = Callable[[Tensor], Tensor]

_VALUES_AT_ONCE = 1 << 25


def to_tensor(array: Array, device: torch.device, dtype: torch.dtype) -> Tensor:
    """Copies an array to a tensor. It never shares memory, so that it keeps no file mapped."""
    is_bfloat = array.dtype == ml_dtypes.bfloat16
    tensor = torch.from_numpy(array.view(np.int16)).view(torch.bfloat16) if is_bfloat else torch.from_numpy(array)
    return tensor.to(device, dtype, copy=True, memory_format=torch.contiguous_format)


def make_linear(
    affine: Affine[Matrix], device: torch.device, dtype: torch.dtype, bits: int | None, tied: Tensor | None = None
) -> Linear:
    """Builds a linear layer. A GPTQ matrix is kept as stored, and a matrix that equals `tied` shares its memory."""
    bias = None if affine.bias is None else to_tensor(affine.bias, device, dtype)
    if isinstance(affine.weight, Quantized):
        return _QuantizedLinear(affine.weight, bias, device, dtype)
    if bits is not None:
        return _QuantizedLinear(quantize(affine.weight, bits), bias, device, dtype)
    weight = to_tensor(affine.weight, device, dtype)
    if tied is not None and tied.device == device and torch.equal(tied, weight):
        weight = tied
    return partial(functional.linear, weight=weight, bias=bias)


class _QuantizedLinear:
    """Dequantises a few rows at a time for each product. This saves memory, not time."""

    def __init__(self, matrix: Quantized, bias: Tensor | None, device: torch.device, dtype: torch.dtype) -> None:
        self._bits, self._bias = matrix.bits, bias
        zeros = np.full((matrix.shape[0], 1), 1 << matrix.bits - 1) if matrix.zeros is None else matrix.zeros
        parts = (matrix.codes, torch.uint8), (zeros[..., None], dtype), (matrix.scales[..., None], dtype)
        rows = max(1, _VALUES_AT_ONCE // matrix.inputs)
        self._chunks = list(zip(*(to_tensor(part, device, kind).split(rows) for part, kind in parts), strict=True))
        self._order = None if matrix.order is None else to_tensor(matrix.order, device, torch.int64)
        self._low_rank = [to_tensor(factor, device, dtype) for factor in matrix.low_rank or ()]

    def __call__(self, hidden: Tensor) -> Tensor:
        ordered = hidden if self._order is None else hidden[:, self._order]
        result = torch.cat([ordered @ self._to_float(*chunk)[:, : hidden.shape[1]].T for chunk in self._chunks], dim=1)
        if self._low_rank:
            up, down = self._low_rank
            result = result + hidden @ down.T @ up.T
        return result if self._bias is None else result + self._bias

    def _to_float(self, codes: Tensor, zeros: Tensor, scales: Tensor) -> Tensor:
        if self._bits == 4:
            codes = torch.stack([codes & 15, codes >> 4], dim=-1).flatten(-2)
        return (codes - zeros).mul_(scales).flatten(1)
