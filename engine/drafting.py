"""Decides how many guessed tokens ride along in a step, from what guesses have earned and cost on this machine.

A guess never chooses a token. It only has the logits after it computed early, and those are used if the sampler
then picks that same token. So the output is what it would have been, greedy or sampled.
"""

import math
import statistics
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from .job import Job
from .proposer import Guess, NgramProposer
from .sampler import GREEDY_BELOW

# Fitted to greedy completions of Python, and then learnt on. The constant, `Guess.evidence`, and the temperature.
_FIRST_WEIGHTS = (-3.9, 1.1, 2.9, 0.5, 0.3, 0.5, -0.5)
_LEARNING_RATE = 0.01
_STEP_SAVED = 0.85  # less than one, since the token might have been a later draft's

_FIRST_COSTS = ((2, 1.2), (8, 2.4))  # tokens in a step, and its time as a multiple of a one-token step's
_FIRST_COSTS_WEIGHT = 0.5
_KEPT = 0.99  # of a measurement's weight, at each step. So a machine that was busy is tried again.
_MAX_RATIO = 30.0
_SINGLE_EVERY = 32


@dataclass(frozen=True)
class Draft:
    guesses: tuple[Guess, ...] = ()
    length: int = 0  # how many of them are worth checking; the others are only learnt from

    @property
    def tokens(self) -> list[int]:
        return [guess.token for guess in self.guesses[: self.length]]


class AcceptanceModel:
    """A logistic model of whether a guess is right. It holds no tokens, so all owners can share it."""

    def __init__(self) -> None:
        self._weights = np.array(_FIRST_WEIGHTS)

    def chance(self, guess: Guess, temperature: float) -> float:
        return 0.5 + 0.5 * math.tanh(float(self._weights @ (1, *guess.evidence, temperature)) / 2)

    def learn(self, guess: Guess, temperature: float, was_right: bool) -> None:
        error = was_right - self.chance(guess, temperature)
        self._weights += _LEARNING_RATE * error * np.array((1, *guess.evidence, temperature))


class StepCostModel:
    """A line through the times of steps with several tokens. One-token steps lie off it: a GPU replays those."""

    def __init__(self) -> None:
        self._singles_s: deque[float] = deque(maxlen=9)
        self._first = _FIRST_COSTS_WEIGHT * sum(np.outer((1, count), (1, count, cost)) for count, cost in _FIRST_COSTS)
        self._measured = np.zeros((2, 3))  # the normal equations
        self._since_single = 0

    @property
    def needs_single(self) -> bool:
        """Everything is measured against one-token steps, and drafts that always pay would leave none."""
        return self._since_single >= (_SINGLE_EVERY if self._singles_s else 1)

    def record(self, tokens: int, elapsed_s: float) -> None:
        self._measured *= _KEPT
        self._since_single = 0 if tokens == 1 else self._since_single + 1
        if tokens == 1:
            self._singles_s.append(elapsed_s)
        elif self._singles_s:
            ratio = min(elapsed_s / max(statistics.median(self._singles_s), 1e-9), _MAX_RATIO)
            self._measured += np.outer((1, tokens), (1, tokens, ratio))

    def line(self) -> tuple[float, float]:
        """In one-token steps: the fixed part, and that of each token."""
        equations = self._first + self._measured
        fixed, each = np.linalg.solve(equations[:, :2], equations[:, 2])
        return (float(fixed), float(each)) if each > 0 else (float(equations[0, 2] / equations[0, 0]), 0.0)


class Drafter:
    def __init__(self, max_tokens: int) -> None:
        self._max_tokens = max_tokens
        self._acceptance, self._costs = AcceptanceModel(), StepCostModel()

    def draft(self, job: Job, proposer: NgramProposer, fed: int) -> Draft:
        """What to add to a step that has `fed` tokens in any case."""
        if fed == 1 and self._costs.needs_single:
            return Draft()
        text, forced, temperature = proposer.text(job.tokens), job.forced, _temperature(job)
        fixed, each = self._costs.line()
        gain = 0.0 if fed > 1 else min(0.0, 1 - fixed - each)
        guesses: list[Guess] = []
        chance, best_gain, length = 1.0, 0.0, 0
        while len(guesses) < min(self._max_tokens, job.tokens_left - 1):
            if (guess := proposer.guess(text, job.allowed(forced))) is None:
                break
            guesses.append(guess)
            chance *= self._acceptance.chance(guess, temperature)
            spelt = job.vocabulary.text(guess.token)
            # Most suggestions are cut at a line's end, and must not wait for the checking of what follows it.
            if _STEP_SAVED * chance <= each or not spelt or b"\n" in spelt[len(forced) :]:
                break
            gain += _STEP_SAVED * chance - each
            if gain > best_gain:
                best_gain, length = gain, len(guesses)
            text, forced = np.append(text, guess.token), forced[len(spelt) :]
        return Draft(tuple(guesses), length)

    def timed(self, tokens: int, elapsed_s: float) -> None:
        """Of a step with one feed. A prompt's chunk says little about steps that are as short as a draft."""
        if tokens <= self._max_tokens + 1:
            self._costs.record(tokens, elapsed_s)

    def judge(self, job: Job, draft: Draft, chosen: Sequence[int]) -> None:
        for guess, token in zip(draft.guesses, chosen, strict=False):
            self._acceptance.learn(guess, _temperature(job), guess.token == token)
            if guess.token != token:
                break


def _temperature(job: Job) -> float:
    return 0.0 if job.sampling.temperature < GREEDY_BELOW else job.sampling.temperature
