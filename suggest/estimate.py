"""Turns the model's probability for a start into the chance that the user was going to type exactly that.

It is a logistic model. docs/benchmarks.md says how its weights were fitted, and which other signs were tried.
"""

import math
import re
from functools import cached_property

from .cursor.cursor import Cursor

_SLOPE = 0.62  # Above one half, a model is surer than it should be.
_BIAS = -0.17
_IF_REPEATED = (
    0.62  # The start, with the word before it, stands elsewhere in the file or in code that the search found.
)
_IF_LINE_IS_BLANK = -1.0  # The user has yet to show what kind of line this is.

_BEFORE_CHARS, _AFTER_CHARS, _LEAD_CHARS = 8000, 4000, 100
_LAST_WORDS = re.compile(r"\w*\W*\w*\Z")


class Estimator:
    def __init__(self, cursor: Cursor, retrieved: str, shift: float) -> None:
        """`shift` is the user's own correction, in log-odds."""
        self._cursor, self._retrieved = cursor, retrieved
        self._bias = _BIAS + shift + (0 if cursor.head.strip() else _IF_LINE_IS_BLANK)

    def __call__(self, text: str, probability: float) -> float:
        if probability <= 0:
            return 0.0
        log_odds = math.log(probability / max(1 - probability, 1e-6))
        last_line = (self._lead + text).strip().rpartition("\n")[2].strip()
        log_odds = min(log_odds, _SLOPE * log_odds) + self._bias + _IF_REPEATED * (last_line in self._elsewhere)
        odds = math.exp(log_odds)
        return odds / (1 + odds)

    @cached_property
    def _lead(self) -> str:
        return str(_LAST_WORDS.findall(self._cursor.head[-_LEAD_CHARS:])[0])

    @cached_property
    def _elsewhere(self) -> str:
        cursor = self._cursor
        above = cursor.prefix[-_BEFORE_CHARS : len(cursor.prefix) - len(cursor.head)]
        return "\n".join([above, cursor.suffix[:_AFTER_CHARS], self._retrieved])
