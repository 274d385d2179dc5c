"""Raises the logits of the tokens that follow the same last few tokens in text that the prompt had no room for.

This lets a model copy from the code below the cursor and from other files, at no cost in prefill. The method is known
as shallow fusion with an n-gram model. docs/benchmarks.md says how the weights were fitted.
"""

from collections.abc import Sequence

import numpy as np

from ...models.runners.runner import Logits
from ...models.tokens.vocabulary import Ids, Vocabulary

_LONGEST_MATCH = 5  # tokens
_WEIGHT_PER_TOKEN = 5.0  # A match's vote is multiplied by this for each token that it matches after the first.
_ABSTENTIONS = 10.0  # These votes go to no token, so that a few short matches count for little.
_MAX_BIAS = 3.7  # for a token that has all the votes


class NgramBias:
    """Tokens that differ only in letter case or white space count as the same, so `.Name` can vote for ` name`."""

    def __init__(self, vocabulary: Vocabulary, unseen: Ids, vocab_size: int) -> None:
        self._folded = vocabulary.folded(vocab_size)
        self._text = np.concatenate([np.full(_LONGEST_MATCH, -1), self._folded[unseen]])

    def applied(self, logits: Logits, tokens: Sequence[int]) -> Logits:
        """Gives new logits for the token after `tokens`. The given ones stay as they are, for the prefix cache."""
        last = self._folded[list(reversed(tokens[-_LONGEST_MATCH:]))]
        places = np.flatnonzero(self._text[:-1] == last[0]) + 1
        if not places.size:
            return logits
        agrees = self._text[places[:, None] - np.arange(1, last.size + 1)] == last
        votes = _WEIGHT_PER_TOKEN ** (agrees.cumprod(axis=1).sum(axis=1) - 1)
        bias = np.bincount(self._text[places], votes * _MAX_BIAS / (votes.sum() + _ABSTENTIONS), self._folded.size)
        return logits + bias.astype(np.float32)[self._folded]
