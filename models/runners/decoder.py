"""The forward pass in torch, for any `Spec`. The caller owns the cache, and so does the attending."""

from collections.abc import Callable
from dataclasses import dataclass

import ml_dtypes
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from ..spec import Affine, Array, Block, Spec, Weights

Attend = Callable[[int, Tensor, Tensor], Tensor]
"""(layer, queries [tokens, heads, size], keys and values [tokens, 2, kv_heads, size]) -> [tokens, all heads]"""

_Affine = tuple[Tensor, Tensor | None]


@dataclass(frozen=True)
class _Block:
    attention_norm: _Affine
    qkv: _Affine
    attention_out: _Affine
    mlp_norm: _Affine | None
    mlp_in: _Affine
    mlp_out: _Affine


class Decoder:
    """Matrices are held in `dtype`. The residual stream, norms and rotation stay in float32, because
    models trained in bfloat16 grow activations beyond float16's range there."""

    def __init__(self, spec: Spec, weights: Weights, window: int, device: torch.device, dtype: torch.dtype) -> None:
        self.spec, self.window, self.device, self.dtype = spec, window, device, dtype
        self._embedding = self._tensor(weights.embedding(), dtype)
        self._blocks = [self._block(weights.block(layer)) for layer in range(spec.layers)]
        self._final_norm = self._affine(weights.final_norm(), torch.float32)
        matrix, bias = self._affine(weights.head(), dtype)
        self._head = (self._embedding if torch.equal(matrix, self._embedding) else matrix), bias
        self._cos, self._sin, self._partners = self._rotation()

    def hidden(self, tokens: Tensor, positions: Tensor, attend: Attend) -> Tensor:
        """[tokens] -> [tokens, width]. No value leaves the device, so this can be captured as a graph."""
        spec = self.spec
        cos, sin = self._cos[positions], self._sin[positions]
        hidden = self._embedding[tokens].float()
        for layer, block in enumerate(self._blocks):
            normed = self._norm(hidden, block.attention_norm)
            qkv = functional.linear(normed, *block.qkv).unflatten(1, (-1, spec.head_size))
            turned = qkv[:, : spec.heads + spec.kv_heads, : spec.rotary.channels]
            turned.copy_(turned * cos + turned[..., self._partners] * sin)
            attended = attend(layer, qkv[:, : spec.heads], qkv[:, spec.heads :].unflatten(1, (2, -1)))
            hidden = hidden + functional.linear(attended, *block.attention_out)
            if block.mlp_norm is not None:
                normed = self._norm(hidden, block.mlp_norm)
            hidden = hidden + self._mlp(normed, block)
        return hidden

    def logits(self, hidden: Tensor) -> Tensor:
        """[tokens, width] -> [tokens, vocab], in float32."""
        return functional.linear(self._norm(hidden, self._final_norm), *self._head).float()

    def _norm(self, hidden: Tensor, norm: _Affine) -> Tensor:
        shape, eps = [self.spec.width], self.spec.norm_eps
        if self.spec.norm == "layer":
            return functional.layer_norm(hidden, shape, *norm, eps).to(self.dtype)
        return functional.rms_norm(hidden, shape, norm[0], eps).to(self.dtype)

    def _mlp(self, hidden: Tensor, block: _Block) -> Tensor:
        inner = functional.linear(hidden, *block.mlp_in)
        if self.spec.mlp == "gelu_tanh":
            return functional.linear(functional.gelu(inner, approximate="tanh"), *block.mlp_out)
        gate, values = inner.chunk(2, dim=-1)
        return functional.linear(functional.silu(gate) * values, *block.mlp_out)

    def _rotation(self) -> tuple[Tensor, Tensor, Tensor]:
        """Tables [window, 1, channels] such that a head turns as `x * cos + x[partners] * sin`."""
        rotary = self.spec.rotary
        channel, pairs = np.arange(rotary.channels), len(rotary.frequencies)
        pair = channel // 2 if rotary.interleaved else channel % pairs
        partners = channel ^ 1 if rotary.interleaved else (channel + pairs) % rotary.channels
        angles = rotary.angles(self.window)[:, None, pair]
        return (
            self._tensor(np.cos(angles), torch.float32),
            self._tensor(np.sin(angles) * np.where(channel < partners, -1, 1), torch.float32),
            self._tensor(partners, torch.int64),
        )

    def _block(self, block: Block) -> _Block:
        return _Block(
            attention_norm=self._affine(block.attention_norm, torch.float32),
            qkv=self._affine(block.qkv, self.dtype),
            attention_out=self._affine(block.attention_out, self.dtype),
            mlp_norm=None if block.mlp_norm is None else self._affine(block.mlp_norm, torch.float32),
            mlp_in=self._affine(block.mlp_in, self.dtype),
            mlp_out=self._affine(block.mlp_out, self.dtype),
        )

    def _affine(self, affine: Affine, dtype: torch.dtype) -> _Affine:
        bias = None if affine.bias is None else self._tensor(affine.bias, dtype)
        return self._tensor(affine.weight, dtype), bias

    def _tensor(self, array: Array, dtype: torch.dtype) -> Tensor:
        if array.dtype == ml_dtypes.bfloat16:
            tensor = torch.from_numpy(array.view(np.int16)).view(torch.bfloat16)
        else:
            tensor = torch.from_numpy(array)
        return tensor.to(self.device, dtype, copy=True, memory_format=torch.contiguous_format)
