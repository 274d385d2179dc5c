"""Speculative decoding: chooses each draft's length from the acceptance rate and step times measured on this machine.

A draft token (a guess) is never output directly. The logits after it are computed early, and are used only if the
sampler then picks that same token. So drafting does not change the output, whether greedy or sampled.
"""

import math
import statistics
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..job import Job
from .proposer import DraftToken, NgramProposer
from .sampler import GREEDY_BELOW

# Weights for a bias, `DraftToken.evidence` and the temperature. They were fitted on Python, and keep learning online.
_INITIAL_WEIGHTS = (-3.9, 1.1, 2.9, 0.5, 0.3, 0.5, -0.5)
_LEARNING_RATE = 0.01
_STEP_SAVED = 0.85  # steps saved by an accepted token: under one, since a later draft might have supplied it

_PRIOR_COSTS = ((2, 1.2), (8, 2.4))  # tokens in a step, and its time as a multiple of a one-token step's
_PRIOR_COSTS_WEIGHT = 0.5
_COST_DECAY = 0.99  # applied to old timings at each step, so that drafting resumes after the machine was busy
_MAX_RATIO = 30.0
_SINGLE_EVERY = 32  # the most steps between two timings of a one-token step


@dataclass(frozen=True)
class Draft:
    guesses: tuple[DraftToken, ...] = ()
    length: int = 0  # how many guesses the model verifies; the rest only train `AcceptanceModel`

    @property
    def tokens(self) -> list[int]:
        return [guess.token for guess in self.guesses[: self.length]]


class AcceptanceModel:
    """Predicts by logistic regression whether a guess is accepted. It holds no tokens, so all owners can share it."""

    def __init__(self) -> None:
        self._weights = np.array(_INITIAL_WEIGHTS)

    def chance(self, guess: DraftToken, temperature: float) -> float:
        return 0.5 + 0.5 * math.tanh(float(self._weights @ (1, *guess.evidence, temperature)) / 2)

    def learn(self, guess: DraftToken, temperature: float, was_right: bool) -> None:
        error = was_right - self.chance(guess, temperature)
        self._weights += _LEARNING_RATE * error * np.array((1, *guess.evidence, temperature))


class StepCostModel:
    """Fits a line to step time against token count. Its times are relative to a one-token step's."""

    def __init__(self) -> None:
        self._singles_s: deque[float] = deque(maxlen=9)
        self._prior = _PRIOR_COSTS_WEIGHT * sum(np.outer((1, count), (1, count, cost)) for count, cost in _PRIOR_COSTS)
        self._measured = np.zeros((2, 3))  # the normal equations
        self._since_single = 0

    @property
    def needs_baseline(self) -> bool:
        """Says whether to skip drafting once, to time the one-token step that all other costs are relative to."""
        return self._since_single >= (_SINGLE_EVERY if self._singles_s else 1)

    def record(self, tokens: int, elapsed_s: float) -> None:
        self._measured *= _COST_DECAY
        self._since_single = 0 if tokens == 1 else self._since_single + 1
        if tokens == 1:
            self._singles_s.append(elapsed_s)
        elif self._singles_s:
            ratio = min(elapsed_s / max(statistics.median(self._singles_s), 1e-9), _MAX_RATIO)
            self._measured += np.outer((1, tokens), (1, tokens, ratio))

    def line(self) -> tuple[float, float]:
        """Returns a step's fixed cost and its cost per token, both as multiples of a one-token step's time."""
        equations = self._prior + self._measured
        fixed, each = np.linalg.solve(equations[:, :2], equations[:, 2])
        return (float(fixed), float(each)) if each > 0 else (float(equations[0, 2] / equations[0, 0]), 0.0)


class Drafter:
    def __init__(self, max_tokens: int) -> None:
        self._max_tokens = max_tokens
        self._acceptance, self._costs = AcceptanceModel(), StepCostModel()

    def draft(self, job: Job, proposer: NgramProposer, fed: int, jobs: int) -> Draft:
        """Returns the draft with the best expected gain, for a step in which `jobs` jobs already feed `fed` tokens."""
        if not self._max_tokens or (fed == 1 and self._costs.needs_baseline):
            return Draft()
        text, forced, temperature = proposer.text(job.tokens), job.forced, _temperature(job)
        fixed, each = self._costs.line()
        # An accepted token saves its job's share of a later step, which is smaller in a batch.
        saved = _STEP_SAVED * (1 if jobs == 1 else min(1, fixed / jobs + each))
        gain = 0.0 if fed > 1 else min(0.0, 1 - fixed - each)
        guesses: list[DraftToken] = []
        chance, best_gain, length = 1.0, 0.0, 0
        while len(guesses) < min(self._max_tokens, job.tokens_left - 1):
            if (guess := proposer.propose(text, job.allowed(forced))) is None:
                break
            guesses.append(guess)
            chance *= self._acceptance.chance(guess, temperature)
            spelt = job.vocabulary.text(guess.token)
            # Stop at a newline: most suggestions are cut there, so verifying further would only delay them.
            if saved * chance <= each or not spelt or b"\n" in spelt[len(forced) :]:
                break
            gain += saved * chance - each
            if gain > best_gain:
                best_gain, length = gain, len(guesses)
            text, forced = np.append(text, guess.token), forced[len(spelt) :]
        return Draft(tuple(guesses), length)

    def record_time(self, tokens: int, elapsed_s: float) -> None:
        """Records the time of a one-feed step. Prefill chunks are ignored, as they say little about short steps."""
        if tokens <= self._max_tokens + 1:
            self._costs.record(tokens, elapsed_s)

    def learn(self, job: Job, draft: Draft, chosen: Sequence[int]) -> None:
        for guess, token in zip(draft.guesses, chosen, strict=False):
            self._acceptance.learn(guess, _temperature(job), guess.token == token)
            if guess.token != token:
                break


def _temperature(job: Job) -> float:
    return 0.0 if job.sampling.temperature < GREEDY_BELOW else job.sampling.temperature
