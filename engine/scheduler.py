"""Decides what each forward step works on. One thread owns all of this."""

import logging
import re
from collections import Counter
from collections.abc import Sequence

import numpy as np

from ..models.runners.runner import Runner
from .backend import EngineError, OutOfMemoryError, Priority
from .cache import PrefixCache, shared_length
from .job import Job
from .run import Run

_log = logging.getLogger(__name__)

PATIENCE_STEPS = 128  # a job that has had none of this many moves up one priority
FAIR_EVERY = 8  # one step in this many reads the prompt that has waited longest, whatever its priority

# Each runtime has error types of its own.
_NO_MEMORY = re.compile("out of memory|allocate memory|failed to allocate|bad.alloc|ALLOC_FAILED", re.IGNORECASE)
_DEVICE_FAULT = re.compile("CUDA error|device-side assert")  # every later call in this process would fail too


class Scheduler:
    def __init__(self, runner: Runner, cache: PrefixCache) -> None:
        self._runner, self._cache = runner, cache
        self._waiting: list[Job] = []
        self._running: list[Run] = []
        self._steps = 0

    @property
    def is_idle(self) -> bool:
        return not self._waiting and not self._running

    def add(self, job: Job) -> None:
        job.arrived_step = job.served_step = self._steps
        self._waiting.append(job)

    def step(self) -> None:
        """At most one forward step: a token for each decoding job, and a chunk of one prompt."""
        self._steps += 1
        self._retire()
        self._promote()
        self._admit()
        if runs := [run for run in self._running if run.pending <= 1] + self._next_prefill():
            self._forward(runs)

    def fail_all(self, error: EngineError) -> None:
        for job in self._jobs():
            job.fail(error)

    def _jobs(self) -> list[Job]:
        return [*self._waiting, *(run.job for run in self._running)]

    def _retire(self) -> None:
        self._waiting = [job for job in self._waiting if not job.is_over]
        for run in [run for run in self._running if run.job.is_over]:
            self._leave(run)

    def _promote(self) -> None:
        for job in self._jobs():
            if job.priority and self._steps - job.served_step > PATIENCE_STEPS:
                job.priority, job.served_step = Priority(job.priority - 1), self._steps

    def _admit(self) -> None:
        is_needed = any(job.priority < Priority.SPECULATIVE for job in self._jobs())
        for run in [run for run in self._running if is_needed and run.job.priority == Priority.SPECULATIVE]:
            self._set_aside(run)
        # Owners take turns, so that one's many choices do not hold another's request up.
        turns, places = Counter(run.job.sampling.owner for run in self._running), {}
        for job in self._waiting:
            places[job] = job.priority, turns[job.sampling.owner], job.arrived_step
            turns[job.sampling.owner] += 1
        for job in sorted(places, key=places.__getitem__):
            if is_needed and job.priority == Priority.SPECULATIVE:
                break
            if any(self._is_about_to_cache(run, job) for run in self._running):
                continue
            if not self._make_room(job):
                break
            self._waiting.remove(job)
            self._start(job)

    def _make_room(self, job: Job) -> bool:
        while not self._cache.has_room(job.max_length):
            last = max(self._running, key=lambda run: (run.job.priority, run.job.arrived_step))
            if last.job.priority <= job.priority:
                return False
            self._set_aside(last)
        return True

    def _is_about_to_cache(self, run: Run, job: Job) -> bool:
        """Waiting for `run` saves doing the same work twice, as the choices of one request would."""
        other = run.job
        if run.valid >= len(other.prompt.ids) or other.sampling.owner != job.sampling.owner:
            return False
        return other.priority <= job.priority and shared_length(other.prompt.ids, job.prompt.ids) > run.valid

    def _next_prefill(self) -> list[Run]:
        """A chunk takes as long as many tokens, so it also gives way to more urgent jobs that are decoding."""
        prefilling = [run for run in self._running if run.pending > 1]
        if self._steps % FAIR_EVERY == 0:
            return sorted(prefilling, key=lambda run: run.job.served_step)[:1]
        first = min((run.job.priority for run in self._running), default=None)
        return sorted((run for run in prefilling if run.job.priority == first), key=lambda run: run.pending)[:1]

    def _start(self, job: Job) -> None:
        try:
            slot = self._cache.acquire(job.tokens, job.max_length, job.sampling.owner)
        except (MemoryError, RuntimeError) as error:  # a slot's memory is taken when first needed
            return self._recover([job], error)
        run = Run(job, slot, 0 if job.is_scoring else shared_length(slot.tokens, job.tokens))
        if job.cached_tokens is None:
            job.cached_tokens = run.valid
        self._running.append(run)
        run.advance()
        return self._leave(run) if job.is_over else None

    def _leave(self, run: Run) -> None:
        self._running.remove(run)
        self._cache.release(run.slot)

    def _set_aside(self, run: Run) -> None:
        """Its work stays cached, so it goes on from there unless the room is needed."""
        self._leave(run)
        self._waiting.insert(0, run.job)

    def _forward(self, runs: list[Run]) -> None:
        feeds = [run.next_feed(self._runner.chunk_tokens) for run in runs]
        try:
            results = self._runner.step(feeds)
        except Exception as error:
            if _is_fatal(error):
                raise
            for run in runs:
                self._discard(run)
            return self._recover([run.job for run in runs], error)
        for run, feed, logits in zip(runs, feeds, results, strict=True):
            run.job.served_step = self._steps
            if np.isfinite(logits).all():
                run.record(feed, logits)
            else:
                self._discard(run)
                run.job.fail(EngineError("The model's output is not finite. Restart the server with --dtype float32."))
        return None

    def _discard(self, run: Run) -> None:
        self._cache.clear(run.slot)  # it may be half written
        self._leave(run)

    def _recover(self, jobs: Sequence[Job], error: Exception) -> None:
        """Out of memory, each job gets one more try, with all that the cache can spare."""
        if _is_fatal(error):
            self._waiting += jobs  # to be failed with all the others
            raise error
        if not _is_out_of_memory(error):
            _log.error("A forward step failed", exc_info=error)
            for job in jobs:
                job.fail(EngineError(f"The model failed to run ({type(error).__name__}). See the server's log."))
            return
        _log.warning("A step ran out of memory. If that recurs, lower --cache-mib or --context.")
        self._cache.evict_idle()
        for job in jobs:
            if job.has_run_out:
                job.fail(OutOfMemoryError("The server ran out of memory. Try again, or send a shorter prompt."))
            else:
                job.has_run_out = True
                self._waiting.insert(0, job)


def _is_out_of_memory(error: Exception) -> bool:
    return isinstance(error, MemoryError) or bool(_NO_MEMORY.search(str(error)))


def _is_fatal(error: Exception) -> bool:
    return bool(_DEVICE_FAULT.search(str(error))) and not _is_out_of_memory(error)
