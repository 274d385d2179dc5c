"""Finds the few outlier channels of each MLP that make a text's first token an attention sink.

They reach thousands where others stay near one, so quantising their weights disturbs that token, and through it every
later one. Any token shows them if it comes first, so we run a few lone tokens, whose attention is just their own value.
"""

import numpy as np
from numpy.typing import NDArray

from ...quantized import Floats, Quantized, float_rows
from ...spec import Affine, Array, Block, Matrix, Spec

_TOKENS = 16
_MAX_CHANNELS = 16
_MIN_SHARE = 0.05  # an outlier's least contribution, as a share of the residual stream's norm


class OutlierFinder:
    """Runs sample tokens through the model block by block, so call `channels` on the blocks in order."""

    def __init__(self, spec: Spec, embedding: Array) -> None:
        self._spec = spec
        self._hidden = embedding[np.linspace(0, len(embedding) - 1, _TOKENS, dtype=int)].astype(np.float32)

    @np.errstate(all="ignore")  # damaged weights are reported where they are converted
    def channels(self, block: Block) -> NDArray[np.int64]:
        """Returns the outlier channels among the inputs of `block.mlp_out`."""
        spec, hidden, down = self._spec, self._hidden, block.mlp_out.weight
        normed = self._normed(hidden, block.attention_norm)
        values = _product(normed, block.qkv).reshape(_TOKENS, -1, spec.head_size)[:, -spec.kv_heads :]
        attended = values.repeat(spec.heads // spec.kv_heads, axis=1).reshape(_TOKENS, -1)
        hidden = hidden + _product(attended, block.attention_out)
        if block.mlp_norm is not None:
            normed = self._normed(hidden, block.mlp_norm)
        inner = self._activated(_product(normed, block.mlp_in))
        self._hidden = hidden + _product(inner, block.mlp_out)
        if isinstance(down, Quantized):
            return np.empty(0, np.int64)

        shares = (np.abs(inner) / np.linalg.norm(hidden, axis=1, keepdims=True)).mean(axis=0)
        largest = np.argsort(-shares)[:_MAX_CHANNELS]
        written = shares[largest] * np.linalg.norm(down[:, largest].astype(np.float32), axis=0)
        return np.sort(largest[written > _MIN_SHARE])

    def _normed(self, hidden: Floats, norm: Affine[Array]) -> Floats:
        if self._spec.norm == "layer":
            hidden = hidden - hidden.mean(axis=1, keepdims=True)
        unit = hidden / np.sqrt((hidden**2).mean(axis=1, keepdims=True) + self._spec.norm_eps)
        return _biased(unit * norm.weight.astype(np.float32), norm.bias)

    def _activated(self, inner: Floats) -> Floats:
        """Applies the MLP's activation. GELU is approximated by a sigmoid, to within 0.03."""
        if self._spec.mlp == "gelu_tanh":
            return np.asarray(inner / (1 + np.exp(-1.702 * inner)))
        gate, values = np.split(inner, 2, axis=1)
        return np.asarray(gate / (1 + np.exp(-gate)) * values)


def _product(inputs: Floats, linear: Affine[Matrix]) -> Floats:
    if isinstance(linear.weight, Quantized):
        return _biased(inputs @ linear.weight.to_floats().T, linear.bias)
    return _biased(np.concatenate([inputs @ rows.T for _, rows in float_rows(linear.weight)], axis=1), linear.bias)


def _biased(values: Floats, bias: Array | None) -> Floats:
    return values if bias is None else values + bias.astype(np.float32)
