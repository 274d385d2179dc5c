"""Attention over cached keys and values, in torch."""

import torch
from torch import Tensor
from torch.nn import functional
from torch.nn.attention import SDPBackend, sdpa_kernel

from ..spec import Spec

# CodeGen's scores overflow float16. Each of these kernels forms the scores and their softmax in
# float32, whatever the precision of its inputs.
_KERNELS = [SDPBackend.EFFICIENT_ATTENTION, SDPBackend.FLASH_ATTENTION, SDPBackend.MATH]


def position_bias(spec: Spec, slopes: Tensor | None, positions: Tensor, span: int, dtype: torch.dtype) -> Tensor:
    """[rows, tokens] -> [rows, 1 or kv_heads, group * tokens, span]: -inf past each token, and ALiBi before it."""
    distances = torch.arange(span, device=positions.device) - positions[:, None, :, None]
    if slopes is None:
        slopes = torch.zeros(spec.heads // spec.kv_heads, device=positions.device)
    # Relative distances stay small where they matter, so half precision holds them.
    bias = (slopes[:, None, None] * distances).to(dtype).masked_fill(distances > 0, -torch.inf)
    return bias.reshape(len(positions), -1, spec.heads // spec.kv_heads * positions.shape[1], span)


def attend(queries: Tensor, cache: Tensor, mask: Tensor) -> Tensor:
    """[rows, tokens, heads, size] over [rows, 2, kv_heads, span, size] -> [rows * tokens, heads * size]"""
    rows, tokens, heads, size = queries.shape
    # The query heads that share a key head go in as further tokens, so the cache is never repeated.
    grouped = queries.transpose(1, 2).reshape(rows, cache.shape[2], -1, size)
    with sdpa_kernel(_KERNELS):
        attended = functional.scaled_dot_product_attention(grouped, cache[:, 0], cache[:, 1], mask)
    return attended.reshape(rows, heads, tokens, size).transpose(1, 2).reshape(rows * tokens, heads * size)
