"""Implements the forward pass and attention in torch, for any `Spec`. The caller owns the KV cache: see `Attend`."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional
from torch.nn.attention import SDPBackend, sdpa_kernel

from ...quantized import HEAD_BITS
from ...spec import Affine, Array, Block, Rotary, Spec, Weights
from ..key_bias import split_key_bias
from .linear import Linear, make_linear, to_tensor

Attend = Callable[[int, Tensor, Tensor], Tensor]
"""The caller's attention over its cache: (layer, queries [tokens, heads, size], keys and values
[tokens, 2, kv_heads, size]) -> [tokens, heads * size]. It caches the keys and values, and calls `Decoder.attend`.
"""

_Norm = tuple[Tensor, Tensor | None]

# CodeGen's scores overflow float16. Each of these kernels forms the scores and their softmax in
# float32, whatever the precision of its inputs.
_KERNELS = [SDPBackend.EFFICIENT_ATTENTION, SDPBackend.FLASH_ATTENTION, SDPBackend.MATH]


@dataclass(frozen=True)
class _Layer:
    attention_norm: _Norm
    qkv: Linear
    attention_out: Linear
    mlp_norm: _Norm | None
    mlp_in: Linear
    mlp_out: Linear
    qk_norm: Tensor | None  # [heads + kv_heads, head_size]
    # In half precision, a large key bias is kept out of `qkv` and the cache. Both of these are then in float32.
    query_bias: Tensor | None  # [heads, head_size]
    key_bias: Tensor | None  # [kv_heads, 1, the channels that RoPE rotates]


class Decoder:
    """Matrices are held in `dtype`, or in `bits` bits. The residual stream, norms and rotation stay in float32,
    because models trained in bfloat16 grow activations beyond float16's range there.

    The layers are split evenly among the devices, in order.
    """

    def __init__(
        self,
        spec: Spec,
        weights: Weights,
        window: int,
        devices: Sequence[torch.device],
        dtype: torch.dtype,
        bits: int | None = None,
    ) -> None:
        self.spec, self.window, self.dtype = spec, window, dtype
        self.devices = [devices[layer * len(devices) // spec.layers] for layer in range(spec.layers)]
        first, last = self.devices[0], self.devices[-1]
        # The two largest tensors come first, while there is most room for their working copies.
        self._embedding = to_tensor(weights.embedding(), first, dtype)
        self._head = make_linear(weights.head(), last, dtype, bits and HEAD_BITS, tied=self._embedding)
        self._final_norm = _norm(weights.final_norm(), last)
        self._blocks = [self._block(weights.block(layer), device, bits) for layer, device in enumerate(self.devices)]
        self._rotation = None if spec.rotary is None else _rotation(spec.rotary, window, first)
        biased = {block.key_bias.device for block in self._blocks if block.key_bias is not None}
        self._rotations = {device: [part.to(device) for part in self._rotation or ()] for device in biased}
        self._slopes = to_tensor(spec.alibi_slopes, first, torch.float32) if spec.rotary is None else None

    def hidden(self, tokens: Tensor, positions: Tensor, attend: Attend, wanted: Tensor | None = None) -> Tensor:
        """Maps [tokens] -> [wanted, width]. It reads nothing back, so on one GPU a CUDA graph can capture it."""
        spec = self.spec
        rope = self._rotation and [self._rotation[0][positions], self._rotation[1][positions], self._rotation[2]]
        hidden = self._embedding[tokens].float()
        for layer, (block, device) in enumerate(zip(self._blocks, self.devices, strict=True)):
            hidden = hidden.to(device)
            normed = self._normed(hidden, block.attention_norm)
            qkv = block.qkv(normed).unflatten(1, (-1, spec.head_size))
            if block.query_bias is not None:
                qkv = qkv.float()
                qkv[:, : spec.heads] += block.query_bias
            if block.qk_norm is not None:
                heads = qkv[:, : len(block.qk_norm)]
                heads.copy_(functional.rms_norm(heads.float(), [spec.head_size], eps=spec.norm_eps) * block.qk_norm)
            if rope:
                cos, sin, partners = rope = [part.to(device) for part in rope]
                rotated = qkv[:, : spec.heads + spec.kv_heads, : len(partners)]
                rotated.copy_(rotated * cos + rotated[..., partners] * sin)
            attended = attend(layer, qkv[:, : spec.heads], qkv[:, spec.heads :].unflatten(1, (2, -1)).to(self.dtype))
            if wanted is not None and layer == spec.layers - 1:  # the other rows only had to fill the KV cache
                hidden, normed, attended = (rows[wanted.to(device)] for rows in (hidden, normed, attended))
            hidden = hidden + block.attention_out(attended)
            if block.mlp_norm is not None:
                normed = self._normed(hidden, block.mlp_norm)
            hidden = hidden + self._mlp(normed, block)
        return hidden

    def has_plain_attention(self, layer: int) -> bool:
        """Tells whether a score is just the product of a query and a cached key, with no ALiBi and no key bias."""
        return self._slopes is None and self._blocks[layer].key_bias is None

    def attend(self, layer: int, queries: Tensor, cache: Tensor, mask: Tensor) -> Tensor:
        """Attends to what a layer has cached for the positions from 0 on. The shapes are as for `_attend`."""
        bias = self._blocks[layer].key_bias
        if bias is None:
            return _attend(queries, cache, mask)
        cos, sin, partners = self._rotations[bias.device]
        cache, span = cache.float(), cache.shape[3]
        cache[:, 0, :, :, : len(partners)] += bias * cos[:span, 0] + bias[..., partners] * sin[:span, 0]
        return _attend(queries, cache, mask.float()).to(self.dtype)

    def logits(self, hidden: Tensor) -> Tensor:
        """[tokens, width] -> [tokens, vocab], in float32."""
        return self._head(self._normed(hidden, self._final_norm)).float()

    def mask(self, positions: Tensor, span: int) -> Tensor:
        """Returns the mask for `attend`, on the device of `positions` [rows, tokens]."""
        slopes = None if self._slopes is None else self._slopes.to(positions.device)
        return position_bias(self.spec, slopes, positions, span, self.dtype)

    def _normed(self, hidden: Tensor, norm: _Norm) -> Tensor:
        shape, eps = [self.spec.width], self.spec.norm_eps
        if self.spec.norm == "layer":
            return functional.layer_norm(hidden, shape, *norm, eps).to(self.dtype)
        return functional.rms_norm(hidden, shape, norm[0], eps).to(self.dtype)

    def _mlp(self, hidden: Tensor, block: _Layer) -> Tensor:
        inner = block.mlp_in(hidden)
        if self.spec.mlp == "gelu_tanh":
            return block.mlp_out(functional.gelu(inner, approximate="tanh"))
        gate, values = inner.chunk(2, dim=-1)
        return block.mlp_out(functional.silu(gate) * values)

    def _block(self, block: Block, device: torch.device, bits: int | None) -> _Layer:
        scales = None if block.qk_norm is None else block.qk_norm.repeat([self.spec.heads, self.spec.kv_heads], axis=0)
        query_bias = key_bias = None
        if self.dtype != torch.float32:
            block, key_bias = split_key_bias(self.spec, block)
        if key_bias is not None:  # A query's rounding error is multiplied by that bias, so it is not rounded either.
            block, query_bias = _split_query_bias(self.spec, block)
        return _Layer(
            attention_norm=_norm(block.attention_norm, device),
            qkv=make_linear(block.qkv, device, self.dtype, bits),
            attention_out=make_linear(block.attention_out, device, self.dtype, bits),
            mlp_norm=None if block.mlp_norm is None else _norm(block.mlp_norm, device),
            mlp_in=make_linear(block.mlp_in, device, self.dtype, bits),
            mlp_out=make_linear(block.mlp_out, device, self.dtype, bits),
            qk_norm=None if scales is None else to_tensor(scales, device, torch.float32),
            query_bias=None if query_bias is None else to_tensor(query_bias, device, torch.float32),
            key_bias=None if key_bias is None else to_tensor(key_bias[:, None], device, torch.float32),
        )


def _split_query_bias(spec: Spec, block: Block) -> tuple[Block, Array]:
    assert block.qkv.bias is not None
    queries, others = np.split(block.qkv.bias, [spec.heads * spec.head_size])
    bias = np.concatenate([np.zeros_like(queries), others])
    return replace(block, qkv=Affine(block.qkv.weight, bias)), queries.reshape(spec.heads, -1)


def _norm(norm: Affine[Array], device: torch.device) -> _Norm:
    bias = None if norm.bias is None else to_tensor(norm.bias, device, torch.float32)
    return to_tensor(norm.weight, device, torch.float32), bias


def _rotation(rotary: Rotary, window: int, device: torch.device) -> list[Tensor]:
    """Returns RoPE's `cos` and `sin` [window, 1, channels] and `partners`, for `x * cos + x[partners] * sin`."""
    channel, pairs = np.arange(rotary.channels), len(rotary.frequencies)
    pair = channel // 2 if rotary.interleaved else channel % pairs
    partners = channel ^ 1 if rotary.interleaved else (channel + pairs) % rotary.channels
    angles = rotary.angles(window)[:, None, pair]
    return [
        to_tensor(np.cos(angles), device, torch.float32),
        to_tensor(np.sin(angles) * np.where(channel < partners, -1, 1), device, torch.float32),
        to_tensor(partners, device, torch.int64),
    ]


def position_bias(spec: Spec, slopes: Tensor | None, positions: Tensor, span: int, dtype: torch.dtype) -> Tensor:
    """[rows, tokens] -> [rows, 1 or kv_heads, group * tokens, span]: -inf past each token, and ALiBi before it."""
    distances = torch.arange(span, device=positions.device) - positions[:, None, :, None]
    if slopes is None:
        slopes = torch.zeros(spec.heads // spec.kv_heads, device=positions.device)
    # Relative distances stay small where they matter, so half precision holds them.
    bias = (slopes[:, None, None] * distances).to(dtype).masked_fill(distances > 0, -torch.inf)
    return bias.reshape(len(positions), -1, spec.heads // spec.kv_heads * positions.shape[1], span)


def _attend(queries: Tensor, cache: Tensor, mask: Tensor) -> Tensor:
    """[rows, tokens, heads, size] over [rows, 2, kv_heads, span, size] -> [rows * tokens, heads * size]"""
    rows, tokens, heads, size = queries.shape
    # Query heads that share a KV head are passed as extra query tokens, so the cache is never repeated.
    grouped = queries.transpose(1, 2).reshape(rows, cache.shape[2], -1, size)
    with sdpa_kernel(_KERNELS):
        attended = functional.scaled_dot_product_attention(grouped, cache[:, 0], cache[:, 1], mask)
    return attended.reshape(rows, heads, tokens, size).transpose(1, 2).reshape(rows * tokens, heads * size)
