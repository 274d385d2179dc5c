"""Decides what each forward step works on. One thread owns all of this."""

import logging
from dataclasses import dataclass

import numpy as np

from ..models.runners.runner import Feed, Logits, Runner
from .backend import EngineError
from .cache import PrefixCache, Slot, shared_length
from .job import Job

_log = logging.getLogger(__name__)


@dataclass(eq=False)
class _Run:
    job: Job
    slot: Slot
    valid: int  # how many of the job's tokens the slot holds

    @property
    def pending(self) -> int:
        return len(self.job.tokens) - self.valid

    def advance(self, logits: Logits | None = None) -> None:
        """Adds a token from fresh logits, then follows the slot's remembered ones as far as they go."""
        if logits is None:
            logits = self._remembered()
        while logits is not None and not self.job.is_over:
            self.job.advance(logits)
            if self.slot.tokens[self.valid : self.valid + 1] == self.job.tokens[-1:]:
                self.valid += 1
            logits = self._remembered()

    def next_feed(self, max_tokens: int) -> Feed:
        tokens = self.job.tokens
        start = min(self.valid, len(tokens) - 1)  # a cached token is fed again if its logits are forgotten
        end = min(len(tokens), start + max_tokens)
        outputs = end - start if self.job.sampling.score_prompt else int(end == len(tokens))
        return Feed(self.slot.index, start, tokens[start:end], outputs)

    def record(self, feed: Feed, logits: Logits) -> None:
        last = logits[-1].copy() if feed.end == len(self.job.tokens) else None
        self.slot.record(feed, last)
        self.valid = feed.end
        if self.job.sampling.score_prompt:
            self.job.score_prompt(feed.start, logits)
        self.advance(last)

    def _remembered(self) -> Logits | None:
        return None if self.pending else self.slot.logits.get(self.valid)


class Scheduler:
    def __init__(self, runner: Runner, cache: PrefixCache) -> None:
        self._runner, self._cache = runner, cache
        self._waiting: list[Job] = []
        self._running: list[_Run] = []

    @property
    def is_idle(self) -> bool:
        return not self._waiting and not self._running

    def add(self, job: Job) -> None:
        self._waiting.append(job)

    def step(self) -> None:
        """At most one forward step: a token for each decoding job, and a chunk of one prompt."""
        self._retire()
        self._admit()
        runs = [run for run in self._running if run.pending <= 1]
        if prefilling := [run for run in self._running if run.pending > 1]:
            runs.append(min(prefilling, key=lambda run: run.pending))
        if runs:
            self._forward(runs)

    def fail_all(self, error: EngineError) -> None:
        for job in [*self._waiting, *(run.job for run in self._running)]:
            job.fail(error)

    def _retire(self) -> None:
        for run in list(self._running):
            if run.job.is_over:
                self._running.remove(run)
                self._cache.release(run.slot)

    def _admit(self) -> None:
        jobs = [*self._waiting, *(run.job for run in self._running)]
        is_needed = any(not job.gives_way and not job.is_over for job in jobs)
        for run in [run for run in self._running if is_needed and run.job.gives_way]:
            self._set_aside(run)
        for job in list(self._waiting):
            if not job.is_over:
                if is_needed and job.gives_way:
                    continue
                if not self._cache.has_room(job.max_length):
                    break
                if any(self._is_about_to_cache(run, job) for run in self._running):
                    continue
                self._start(job)
            self._waiting.remove(job)

    def _set_aside(self, run: _Run) -> None:
        """Its work stays cached, so it goes on from there unless the room is needed."""
        self._running.remove(run)
        self._cache.release(run.slot)
        self._waiting.append(run.job)

    def _is_about_to_cache(self, run: _Run, job: Job) -> bool:
        """Waiting for `run` saves doing the same work twice, as the choices of one request would."""
        is_prefilling = run.valid < len(run.job.prompt.ids)
        return is_prefilling and shared_length(run.job.prompt.ids, job.prompt.ids) > run.valid

    def _start(self, job: Job) -> None:
        try:
            slot = self._cache.acquire(job.tokens, job.max_length)
        except (MemoryError, RuntimeError) as error:  # a slot's memory is taken when first needed
            return job.fail(_step_failure(error))
        # Scoring needs the logits of every position, and the cache remembers only the last few.
        run = _Run(job, slot, 0 if job.sampling.score_prompt else shared_length(slot.tokens, job.tokens))
        if job.cached_tokens is None:
            job.cached_tokens = run.valid
        self._running.append(run)
        run.advance()
        return self._retire()

    def _forward(self, runs: list[_Run]) -> None:
        feeds = [run.next_feed(self._runner.chunk_tokens) for run in runs]
        try:
            results = self._runner.step(feeds)
        except Exception as error:  # each runtime has error types of its own
            failure = _step_failure(error)
            for run in runs:
                self._abort(run, failure)
            return
        for run, feed, logits in zip(runs, feeds, results, strict=True):
            if np.isfinite(logits).all():
                run.record(feed, logits)
            else:
                message = "The model's output is not finite. Restart the server with --dtype float32."
                self._abort(run, EngineError(message))

    def _abort(self, run: _Run, error: EngineError) -> None:
        self._cache.clear(run.slot)  # it may be half written
        run.job.fail(error)


def _step_failure(error: Exception) -> EngineError:
    _log.error("A forward step failed", exc_info=error)
    return EngineError(f"The model failed to run ({type(error).__name__}). The server's log has the details.")
