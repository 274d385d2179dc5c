"""Samples the next token from a row of logits, and computes log-probabilities before any penalty or temperature."""

from collections import Counter
from collections.abc import Collection, Iterable

import numpy as np
from numpy.typing import NDArray

from ...models.runners.runner import Logits
from ...models.tokens.vocabulary import Ids, Vocabulary
from ..backend import Sampling, Score

GREEDY_BELOW = 0.001
_LIKELY_NUCLEUS = 256  # sorting this many usually finds top_p's cut, for a fiftieth of a full sort's cost
_DISCOUNT_PER_BYTE = 4.0  # in logits; on real code, this finds the true token most often

_Row = NDArray[np.floating]


class Sampler:
    def __init__(self, sampling: Sampling, prompt: Iterable[int]) -> None:
        self._sampling = sampling
        self._seen = set(prompt) if sampling.repetition_penalty != 1 else set()
        self._written: Counter[int] = Counter()
        seed = None if sampling.seed is None else [sampling.seed % 2**64, sampling.choice]
        self._random = np.random.default_rng(seed)

    def choose(self, logits: Logits, allowed: Ids | None = None, banned: Collection[int] = ()) -> int:
        """Samples a token without changing `logits`, which the prefix cache keeps for later requests."""
        scores = self._penalised(logits, banned)
        if allowed is None:
            return self._draw(scores)
        return int(allowed[self._draw(scores[allowed])])

    def record(self, token: int, *, is_output: bool) -> None:
        self._seen.add(token)
        if is_output:
            self._written[token] += 1

    def _penalised(self, logits: Logits, banned: Collection[int]) -> _Row:
        sampling = self._sampling
        by_count = sampling.presence_penalty or sampling.frequency_penalty
        if sampling.repetition_penalty == 1 and not by_count and not banned:
            return logits
        scores = logits.astype(np.float64)
        if sampling.repetition_penalty != 1:
            seen = list(self._seen)
            penalty = min(max(sampling.repetition_penalty, 1e-100), 1e100)  # the results stay finite
            scores[seen] *= np.where(scores[seen] > 0, 1 / penalty, penalty)
        if by_count:
            counts = np.array(list(self._written.values()))
            scores[list(self._written)] -= sampling.presence_penalty + sampling.frequency_penalty * counts
        scores[list(banned)] = -np.inf
        return scores

    def _draw(self, scores: _Row) -> int:
        sampling = self._sampling
        if sampling.temperature < GREEDY_BELOW:
            return int(scores.argmax())
        tokens = largest(scores, sampling.top_k) if sampling.top_k else np.arange(scores.size)
        weights = np.exp((scores[tokens] - scores.max()) / sampling.temperature)
        if sampling.top_p < 1:
            nucleus = _nucleus(weights, sampling.top_p)
            tokens, weights = tokens[nucleus], weights[nucleus]
        totals = weights.cumsum(dtype=np.float64)
        return int(tokens[totals.searchsorted(self._random.random() * totals[-1], side="right")])


def largest(values: _Row, count: int) -> Ids:
    """Returns the indices of the `count` largest values, largest first."""
    indices = np.argpartition(-values, count)[:count] if count < values.size else np.arange(values.size)
    return indices[np.lexsort((indices, -values[indices]))]


def _nucleus(weights: _Row, top_p: float) -> Ids:
    """Returns the fewest tokens whose probabilities add up to `top_p`."""
    needed = top_p * weights.sum(dtype=np.float64)
    tokens = largest(weights, _LIKELY_NUCLEUS)
    if weights[tokens].sum(dtype=np.float64) < needed:
        tokens = largest(weights, weights.size)
    return tokens[: weights[tokens].cumsum(dtype=np.float64).searchsorted(needed) + 1]


def discounted(vocabulary: Vocabulary, logits: Logits, forced: bytes) -> Logits:
    """Lowers each token that stops short of the forced bytes, since the next token would still have to match them.

    After ` conf` was typed, ` con` may be likelier than ` config`. But ` con` is seldom followed by `f`.
    """
    lowered = logits.copy()
    for end in range(1, len(forced)):
        tokens = vocabulary.spelling(forced[:end])
        lowered[tokens[tokens < logits.size]] -= _DISCOUNT_PER_BYTE * (len(forced) - end)
    return lowered


def log_total(logits: Logits, tokens: Ids) -> float:
    """Gives the logarithm of the tokens' summed weights."""
    values = logits[tokens[tokens < logits.size]]
    return float(values.max() + np.log(np.exp(values - values.max()).sum(dtype=np.float64)))


def score(
    vocabulary: Vocabulary, logits: Logits, token: int, likeliest: int, typed: bytes = b"", log_share: float = 0.0
) -> Score:
    """Scores a token. After `pri` was `typed`, `print` is scored as `nt`, among the tokens that extend `pri`.

    `log_share` is the log-probability that the choice was among those tokens at all.
    """
    rivals = vocabulary.extending(typed) if typed else np.arange(logits.size)
    rivals = rivals[rivals < logits.size]
    total = log_total(logits, rivals) - log_share
    table: dict[str, float] = {}
    for rival in rivals[largest(logits[rivals], likeliest)].tolist():
        table.setdefault(vocabulary.label(rival, len(typed)), float(logits[rival]) - total)
    label = vocabulary.label(token, len(typed))
    table[label] = float(logits[token]) - total
    return Score(label, vocabulary.text(token)[len(typed) :], table[label], table)


def unscored(vocabulary: Vocabulary, token: int) -> Score:
    return Score(vocabulary.label(token), vocabulary.text(token), None, None)
