"""Finds the few outlier channels of each MLP that make a text's first token an attention sink.

They reach thousands where others stay near one, so quantising their weights disturbs that token, and through it every
later one. Any token shows them if it comes first, so we run a few lone tokens, whose attention is just their own value.
"""

import numpy as np
from numpy.typing import NDArray

from ...numpy_layers import activated, normed, product
from ...quantized import Quantized
from ...spec import Array, Block, Spec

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
        inputs = normed(spec, hidden, block.attention_norm)
        values = product(inputs, block.qkv).reshape(_TOKENS, -1, spec.head_size)[:, -spec.kv_heads :]
        attended = values.repeat(spec.heads // spec.kv_heads, axis=1).reshape(_TOKENS, -1)
        hidden = hidden + product(attended, block.attention_out)
        if block.mlp_norm is not None:
            inputs = normed(spec, hidden, block.mlp_norm)
        inner = activated(spec, product(inputs, block.mlp_in))
        self._hidden = hidden + product(inner, block.mlp_out)
        if isinstance(down, Quantized):
            return np.empty(0, np.int64)

        shares = (np.abs(inner) / np.linalg.norm(hidden, axis=1, keepdims=True)).mean(axis=0)
        largest = np.argsort(-shares)[:_MAX_CHANNELS]
        written = shares[largest] * np.linalg.norm(down[:, largest].astype(np.float32), axis=0)
        return np.sort(largest[written > _MIN_SHARE])
