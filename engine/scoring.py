"""Log-probabilities as the model gave them, before any penalty or temperature."""

import numpy as np

from ..models.runners.runner import Logits
from ..models.tokens.vocabulary import Vocabulary
from .backend import Score
from .sampler import largest


def score(vocabulary: Vocabulary, logits: Logits, token: int, likeliest: int, typed: bytes = b"") -> Score:
    """A token whose start was already `typed` counts as the rest of it, among the tokens that begin so."""
    rivals = vocabulary.extending(typed) if typed else np.arange(logits.size)
    rivals = rivals[rivals < logits.size]
    values = logits[rivals]
    log_total = float(values.max() + np.log(np.exp(values - values.max()).sum(dtype=np.float64)))
    table: dict[str, float] = {}
    for rival in rivals[largest(values, likeliest)].tolist():
        table.setdefault(vocabulary.label(rival, len(typed)), float(logits[rival]) - log_total)
    label = vocabulary.label(token, len(typed))
    table[label] = float(logits[token]) - log_total
    return Score(label, vocabulary.text(token)[len(typed) :], table[label], table)


def unscored(vocabulary: Vocabulary, token: int) -> Score:
    return Score(vocabulary.label(token), vocabulary.text(token), None, None)
