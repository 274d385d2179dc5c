"""Steering masks tokens, as healing does, so that the output begins with a given text and then one of some names."""

import re
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from .vocabulary import Ids, Vocabulary

_NAME_BYTE = re.compile(rb"[\w$\x80-\xff]")
_LONGEST_TOKEN = 64  # A longer one is not needed to spell a text.


@dataclass(frozen=True)
class Steering:
    lead: bytes
    names: tuple[bytes, ...]  # One of these follows `lead`, and then something that cannot be part of a name.

    def after(self, text: bytes) -> "Steering | None":
        """Gives what remains once an allowed token has been written, or None if that has ended the name."""
        written = text[len(self.lead) :]
        names = tuple(name[len(written) :] for name in self.names if name.startswith(written))
        return Steering(self.lead[len(text) :], names) if names and text else None

    def allowed(self, vocabulary: Vocabulary) -> Ids:
        """Gives the tokens that may come next. A vocabulary that lacks some byte may have none."""
        texts = {(self.lead + name)[:_LONGEST_TOKEN] for name in self.names}
        starts = {text[:end] for text in texts for end in range(1, len(text) + 1)}
        going_on = (_going_past(vocabulary, text) for text in texts if len(text) < _LONGEST_TOKEN)
        return np.unique(np.concatenate([*map(vocabulary.spelling, starts), *going_on]))


@lru_cache(1024)
def _going_past(vocabulary: Vocabulary, text: bytes) -> Ids:
    """Gives the tokens that begin with `text`, and go on with something that cannot be part of a name."""
    tokens = vocabulary.extending(text).tolist()
    return np.array([id_ for id_ in tokens if not _NAME_BYTE.match(vocabulary.text(id_), len(text))], np.intp)
