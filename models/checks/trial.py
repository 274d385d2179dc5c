"""Settles what no tensor's shape shows, by scoring a short text with each candidate.

CodeGen's config does not say how its attention weights are packed. And a lone head count fits the same matrices
whatever its value. Read wrongly, a model predicts the text far worse.
"""

import copy
import logging
import math
from collections.abc import Iterator, Sequence

import numpy as np

from ..checkpoints.config import Config
from ..checkpoints.folder import FolderCheckpoint
from ..errors import ConfigError
from ..families import Family
from ..numpy_layers import activated, attended, normed, product
from ..quantized import Floats
from ..spec import Spec
from .shapes import HEADS, KV_HEADS, stated

_log = logging.getLogger(__name__)

# Names recur in it, and only attention can predict those.
TEXT = '''import os
import sys


def read_lines(path):
    """Return the lines of the file."""
    if not os.path.exists(path):
        raise ValueError("no such file: %s" % path)
    with open(path, "r") as file:
        return file.readlines()


def write_lines(path, lines):
    """Write the lines to the file."""
    if not os.path.exists(path):
        raise ValueError("no such file: %s" % path)
    with open(path, "w") as file:
        return file.writelines(lines)
'''

_MIN_TOKENS, _MAX_TOKENS = 16, 192
# Losses are in nats for each token. Guessing blindly costs the logarithm of the vocabulary's size.
_FLUENT_SHARE = 0.25  # of that cost. No misread model does this well, so no other candidate need be tried.
_LEARNT_SHARE = 0.9  # Untrained weights do no better than this, however they are read.
_CLEAR_GAIN = 0.2


def settle_by_trial(
    checkpoint: FolderCheckpoint, family: Family, spec: Spec, guesses: Sequence[Config], ids: Sequence[int]
) -> Config:
    """Returns the best of the guesses, or the first if the text cannot tell them apart, as with untrained weights.

    Raises if the model clearly needs another value than its config states.
    """
    chosen = guesses[0] if guesses else {}
    ids = [id_ for id_ in ids if id_ < spec.vocab_size][: min(_MAX_TOKENS, spec.max_positions)]
    head_counts = list(_other_head_counts(checkpoint, family, spec))
    if len(ids) < _MIN_TOKENS or not (guesses or head_counts):
        return chosen
    _log.info("Trying the model on a short text. Later starts will skip this.")
    blind = math.log(spec.vocab_size)
    losses = _losses(checkpoint, family, chosen, ids)
    for rivals in (guesses[1:], head_counts):
        best, best_losses = chosen, losses
        for rival in rivals:
            if best_losses.mean() < _FLUENT_SHARE * blind:
                break
            scored = _losses(checkpoint, family, {**chosen, **rival}, ids)
            if scored.mean() < best_losses.mean():
                best, best_losses = rival, scored
        if best is chosen:
            continue
        gains = losses - best_losses
        errors = gains.mean() / (gains.std() / math.sqrt(len(gains)) + 1e-9)  # how many standard errors the gain is
        has_learnt, is_clear = best_losses.mean() < _LEARNT_SHARE * blind, gains.mean() > _CLEAR_GAIN
        if best.keys() & checkpoint.config.keys():
            if has_learnt and is_clear and errors > 3:
                raise _refusal(checkpoint, best)
        elif (has_learnt and errors > 1) or (is_clear and errors > 5):
            chosen, losses = best, best_losses
    return chosen


def _refusal(checkpoint: FolderCheckpoint, better: Config) -> ConfigError:
    endings = ("qkv_proj.weight", "W_pack.weight", "q_proj.weight")
    tensor = min(name for name in checkpoint.shapes if name.endswith(endings))
    fault = f"{tensor} and its like predict a sample text far better with {stated(better, better)}"
    return ConfigError(checkpoint.folder, f"it gives {stated(checkpoint.config, better)}, but {fault}")


def _other_head_counts(checkpoint: FolderCheckpoint, family: Family, spec: Spec) -> Iterator[Config]:
    """Yields nothing if a second field has to agree with the count, since the shapes then show a mistake."""
    config = checkpoint.config
    if any(map(config.get, KV_HEADS)) or any(name.endswith("q_norm.weight") for name in checkpoint.shapes):
        return
    field = next(field for field in HEADS if field in config)
    counts = range(max(1, spec.heads // 4), 4 * spec.heads + 1)
    for count in sorted(counts, key=lambda count: abs(math.log(count / spec.heads)))[1:]:
        try:
            other = family.spec({**config, field: count})
        except ValueError:
            continue
        if other and other.heads * other.head_size == spec.heads * spec.head_size and other.head_size % 2 == 0:
            yield {field: count}


@np.errstate(all="ignore")
def _losses(checkpoint: FolderCheckpoint, family: Family, changes: Config, ids: Sequence[int]) -> Floats:
    """Gives the loss of each token but the first. It holds one layer at a time, so any model fits."""
    variant = copy.copy(checkpoint)
    variant.config = {**checkpoint.config, **changes}
    spec = family.spec(variant.config)
    assert spec is not None
    weights = family.weights(spec, variant)
    hidden = weights.embedding()[list(ids[:-1])].astype(np.float32)
    for layer in range(spec.layers):
        block = weights.block(layer)
        inputs = normed(spec, hidden, block.attention_norm)
        hidden = hidden + product(attended(spec, product(inputs, block.qkv)), block.attention_out)
        if block.mlp_norm is not None:
            inputs = normed(spec, hidden, block.mlp_norm)
        hidden = hidden + product(activated(spec, product(inputs, block.mlp_in)), block.mlp_out)
        del block
    logits = product(normed(spec, hidden, weights.final_norm()), weights.head())
    logits -= logits.max(axis=1, keepdims=True)
    return np.asarray(np.log(np.exp(logits).sum(axis=1)) - logits[np.arange(len(logits)), ids[1:]])
