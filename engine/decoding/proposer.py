"""The n-gram proposer guesses the next token by finding the last few tokens elsewhere in nearby text."""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from ...models.tokens.vocabulary import Ids

_LONGEST_MATCH = 8
_WEIGHT_PER_TOKEN = 4.0  # a match's vote is multiplied by this for each token that it matches
_SUGGESTED_WEIGHT = 3.0  # and by this, if the match is in an earlier suggestion
_HALF_WEIGHT_TOKENS = 100  # a match this far from the cursor gets half a vote
_MAX_SEARCHED_TOKENS = 4096
_GAP = [-1] * _LONGEST_MATCH  # separates texts, so that no match spans two


class DraftToken(NamedTuple):
    token: int
    evidence: tuple[float, ...]  # the features from which `AcceptanceModel` predicts acceptance


class NgramProposer:
    """Proposes draft tokens for one job."""

    def __init__(self, following: Sequence[int], suggested: Iterable[Sequence[int]]) -> None:
        """`following` is `Prompt.following`, and `suggested` holds the file's earlier suggestions."""
        earlier = [token for tokens in suggested for token in (*tokens, *_GAP)]
        self._others = np.array([*_GAP, *following, *_GAP, *earlier], np.intp)
        self._suggested = np.arange(self._others.size) >= self._others.size - len(earlier)
        self._distances = np.arange(self._others.size) * ~self._suggested

    def text(self, tokens: Sequence[int]) -> Ids:
        """Returns all the text to search. It ends with `tokens`, so the caller can append a guess and guess again."""
        return np.concatenate([self._others, np.array(tokens[-_MAX_SEARCHED_TOKENS:], np.intp)])

    def propose(self, text: Ids, allowed: Ids | None) -> DraftToken | None:
        """Lets each earlier match of the end of `text` vote for the token after it. Token healing sets `allowed`."""
        is_candidate = text[:-1] == text[-1] if allowed is None else np.isin(text[1:], allowed, kind="table")
        places = np.flatnonzero(is_candidate & (text[1:] >= 0)) + 1
        if not places.size:
            return None
        back = np.arange(1, _LONGEST_MATCH + 1)
        agrees = (text[places[:, None] - back] == text[-back]) & (text[-back] >= 0)
        lengths = agrees.cumprod(axis=1).sum(axis=1)
        is_other, index = places < self._others.size, np.minimum(places, self._others.size - 1)
        is_suggested = is_other & self._suggested[index]
        distances = np.where(is_other, self._distances[index], text.size - places)
        weights = _WEIGHT_PER_TOKEN**lengths * _SUGGESTED_WEIGHT**is_suggested / (1 + distances / _HALF_WEIGHT_TOKENS)
        tokens, candidates = np.unique(text[places], return_inverse=True)
        votes = np.bincount(candidates, weights)
        best = votes.argmax()
        voters = candidates == best
        evidence = (
            math.log1p(lengths[voters].max()),
            votes[best] / votes.sum(),
            math.log(voters.sum()),
            is_suggested[voters].any(),
            allowed is not None,
        )
        return DraftToken(int(tokens[best]), tuple(map(float, evidence)))
