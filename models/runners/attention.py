"""Attention over cached keys and values, in torch."""

import torch
from torch import Tensor
from torch.nn import functional
from torch.nn.attention import SDPBackend, sdpa_kernel

# CodeGen's scores overflow float16. Each of these kernels forms the scores and their softmax in
# float32, whatever the precision of its inputs.
_KERNELS = [SDPBackend.EFFICIENT_ATTENTION, SDPBackend.FLASH_ATTENTION, SDPBackend.MATH]


def causal_mask(positions: Tensor, span: int, group: int, dtype: torch.dtype) -> Tensor:
    """[rows, tokens] -> [rows, 1, group * tokens, span]: 0 up to each token's position, then -inf."""
    later = torch.arange(span, device=positions.device) > positions.repeat(1, group)[:, None, :, None]
    return torch.zeros_like(later, dtype=dtype).masked_fill(later, -torch.inf)


def attend(queries: Tensor, cache: Tensor, mask: Tensor) -> Tensor:
    """[rows, tokens, heads, size] over [rows, 2, kv_heads, span, size] -> [rows * tokens, heads * size]"""
    rows, tokens, heads, size = queries.shape
    # The query heads that share a key head go in as further tokens, so the cache is never repeated.
    grouped = queries.transpose(1, 2).reshape(rows, cache.shape[2], -1, size)
    with sdpa_kernel(_KERNELS):
        attended = functional.scaled_dot_product_attention(grouped, cache[:, 0], cache[:, 1], mask)
    return attended.reshape(rows, heads, tokens, size).transpose(1, 2).reshape(rows * tokens, heads * size)
