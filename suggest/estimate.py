"""Turns the model's probability for a start into the chance that the user was going to type exactly that.

It is a logistic model. docs/benchmarks.md says how its weights were fitted, and which other signs were tried.
"""

import math

from .cursor.cursor import Cursor

_SLOPE = 0.87  # Above one half, a model is surer than it should be.
_BIAS = -0.13
_IF_LINE_IS_NEW = -0.42  # The user has yet to show what kind of line this is.
_NEW_LINE_CHARS = 2
_IF_LINE_IS_COPIED = -0.53  # A line that the search found is favoured both in the prompt and by the n-gram bias.
_HEAD_CHARS = 300
_CERTAIN = 1 - 1e-6


class Estimator:
    def __init__(self, cursor: Cursor, retrieved: str, shift: float) -> None:
        """`shift` is the user's own correction, in log-odds."""
        self._head, self._retrieved = cursor.head[-_HEAD_CHARS:], retrieved
        self._bias = _BIAS + shift + _IF_LINE_IS_NEW * (len(cursor.head.strip()) <= _NEW_LINE_CHARS)

    def __call__(self, text: str, probability: float) -> float:
        if probability <= 0:
            return 0.0
        log_odds, last_line = _log_odds(probability), (self._head + text).strip().rpartition("\n")[2].strip()
        is_copied = bool(last_line) and last_line in self._retrieved
        return _probability(min(log_odds, _SLOPE * log_odds) + self._bias + _IF_LINE_IS_COPIED * is_copied)

    def least_probability(self, confidence: float) -> float:
        """Gives the model's probability below which no text can reach this confidence."""
        needed = _log_odds(confidence) - self._bias
        return _probability(max(needed, needed / _SLOPE))


def _log_odds(probability: float) -> float:
    return math.log(probability / (1 - min(probability, _CERTAIN)))


def _probability(log_odds: float) -> float:
    odds = math.exp(log_odds)
    return odds / (1 + odds)
