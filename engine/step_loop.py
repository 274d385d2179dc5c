"""Runs the scheduler's batches on the model, and recovers from the steps that fail."""

import logging
from time import perf_counter
from typing import cast

import numpy as np

from ..models.runners.runner import DeviceFaultError, Logits, MovingRunner, Runner, WeightsLostError
from .backend import EngineError, OutOfMemoryError
from .cache.prefix_cache import PrefixCache
from .decoding.drafting import Drafter
from .running_job import RunningJob
from .scheduler import MAX_RUNNING, Batch, Entry, MoveStep, Scheduler

_log = logging.getLogger(__name__)

_OOM_RETRY_TOKENS = 16  # running out of memory again within this many tokens counts as the retry failing


class StepLoop:
    def __init__(self, runner: Runner, cache_bytes: int, max_running: int = MAX_RUNNING) -> None:
        self._runner, self._drafter = runner, Drafter(runner.draft_tokens)
        self.cache = PrefixCache(runner, cache_bytes)
        self.scheduler = Scheduler(self.cache, self._drafter, runner.chunk_tokens, max_running)

    def step(self) -> None:
        """Runs at most one forward step. Only `DeviceFaultError` and `WeightsLostError` are passed on."""
        batch = self.scheduler.next_batch()
        if isinstance(batch, MoveStep):
            self._move(batch)
        elif batch.entries and (results := self._run(batch)) is not None:
            for entry, logits in zip(batch.entries, results, strict=True):
                self._record(entry, logits)
        self.scheduler.release_finished()

    def _run(self, batch: Batch) -> list[Logits] | None:
        began = perf_counter()
        try:
            for copy in batch.copies:
                self._runner.copy(*copy)
            results = self._runner.step(batch.feeds)
        except (DeviceFaultError, WeightsLostError):
            raise
        except Exception as error:
            self._recover([entry.run for entry in batch.entries], error)
            return None
        self.scheduler.record_time(batch, perf_counter() - began)
        return results

    def _move(self, step: MoveStep) -> None:
        try:
            if step.copy is not None:
                self._runner.copy(*step.copy)
            cast(MovingRunner, self._runner).move(step.move)
        except Exception as error:
            self._recover([step.run], error)
        else:
            step.run.record_move(step.move)

    def _record(self, entry: Entry, logits: Logits) -> None:
        run, feed, draft = entry
        if np.isfinite(logits).all():
            run.record(feed, draft.tokens, logits)
            self._drafter.learn(run.job, draft, run.job.tokens[feed.end - draft.length :])
            return
        self.scheduler.discard(run)
        if draft.length:  # a draft token may have caused the overflow, so the job starts over without drafts
            run.job.may_draft = False
        else:
            run.job.fail(EngineError("The model's output is not finite. Restart the server with --dtype float32."))

    def _recover(self, runs: list[RunningJob], error: Exception) -> None:
        """Fails the batch's jobs, or retries them if memory ran out. The largest gets only one retry."""
        # The likeliest cause of running out of memory is a prefill chunk, or else the longest sequence.
        blamed = max(runs, key=lambda run: (run.pending > 1, len(run.job.tokens))).job
        for run in runs:
            self.scheduler.discard(run)
        if not isinstance(error, MemoryError):
            _log.error("A forward step failed", exc_info=error)
            for run in runs:
                run.job.fail(EngineError(f"The model failed to run ({type(error).__name__}). See the server's log."))
            return
        _log.warning("A step ran out of memory. If that recurs, lower --cache-mib or --context.")
        self._runner.forget(self.cache.evict_idle())
        if len(blamed.tokens) <= blamed.oom_retry_until:
            blamed.fail(OutOfMemoryError("The server ran out of memory. Try again, or send a shorter prompt."))
        blamed.oom_retry_until = len(blamed.tokens) + _OOM_RETRY_TOKENS
