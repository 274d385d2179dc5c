"""The scheduler batches jobs into forward steps, by priority and fairly among owners. Only one thread may use it."""

import logging
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from time import perf_counter

import numpy as np

from ..models.runners.runner import Feed, Runner
from .backend import EngineError, OutOfMemoryError, Priority
from .cache import PrefixCache, shared_length
from .drafting import Draft, Drafter
from .job import Job
from .running_job import RunningJob

_log = logging.getLogger(__name__)

STARVATION_STEPS = 128  # a job that has not run for this many steps is starving, and is boosted to inline priority
BOOST_TOKENS = 16  # how many tokens a boost lasts
_OOM_RETRY_TOKENS = 16  # running out of memory again within this many tokens counts as the retry failing
_MAX_CONSIDERED = 256  # waiting jobs considered for admission in one step
_INITIAL_TOKEN_S = 0.002  # the assumed prefill time per token, typical of a CPU, until a chunk has been timed
BACKGROUND_STEP_S = 0.12  # the time to aim at for a prefetch's chunk, since the next keystroke waits for it
_MIN_CHUNK_TOKENS = 16  # below this, reading the weights is most of a step
FAIR_EVERY = 8  # one step in this many prefills the prompt that has waited longest, whatever its priority

# Errors are recognised by their messages, because each runtime has exception types of its own.
_NO_MEMORY = re.compile("out of memory|allocate memory|failed to allocate|bad.alloc|ALLOC_FAILED", re.IGNORECASE)
_DEVICE_FAULT = re.compile("CUDA error|device-side assert")  # every later call in this process would fail too


class Scheduler:
    def __init__(self, runner: Runner, cache: PrefixCache) -> None:
        self._runner, self._cache = runner, cache
        self._waiting: list[Job] = []
        self._running: list[RunningJob] = []
        self._steps = 0
        self._drafter = Drafter(runner.draft_tokens)
        self.token_s = _INITIAL_TOKEN_S  # a moving average of the prefill time per token
        self._boost: tuple[Job, int] | None = None  # the boosted job, and the length at which its boost ends

    @property
    def is_idle(self) -> bool:
        return not self._waiting and not self._running

    def add(self, job: Job) -> None:
        job.arrived_step = job.served_step = self._steps
        self._waiting.append(job)

    def step(self) -> None:
        """Runs at most one forward step: a token for each decoding job, and a prefill chunk of one prompt."""
        self._steps += 1
        self._retire()
        self._boost_starving()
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
            run.slot.keep_suggestion(run.job.tokens, len(run.job.prompt.ids))
            self._leave(run)

    def _boost_starving(self) -> None:
        """Boosts a starving job to inline priority. Only one is boosted at a time, or chats could take every slot."""
        if self._boost is not None:
            job, length = self._boost
            if not job.is_over and len(job.tokens) < length:
                return
            job.priority, self._boost = job.sampling.priority, None
        overdue = (job for job in self._jobs() if job.priority and self._steps - job.served_step > STARVATION_STEPS)
        if (first := min(overdue, key=lambda job: job.served_step, default=None)) is not None:
            first.priority, self._boost = Priority.INLINE, (first, len(first.tokens) + BOOST_TOKENS)

    def _admit(self) -> None:
        is_needed = any(job.priority < Priority.BACKGROUND for job in self._jobs())
        for run in [run for run in self._running if is_needed and run.job.priority == Priority.BACKGROUND]:
            self._preempt(run)
        # Within a priority, owners are admitted round-robin, so that one's many choices do not delay another.
        turns, places = self._slots_held(), {}
        for job in sorted(self._waiting, key=lambda job: (job.priority, job.arrived_step)):
            places[job] = job.priority, turns[job.sampling.owner], job.arrived_step
            turns[job.sampling.owner] += 1
        for job in sorted(places, key=places.__getitem__)[:_MAX_CONSIDERED]:
            if is_needed and job.priority == Priority.BACKGROUND:
                break
            if any(self._is_about_to_cache(run, job) for run in self._running):
                continue
            if self._make_room(job):
                self._waiting.remove(job)
                self._start(job)
            elif job.priority == job.sampling.priority or not any(run.job.priority for run in self._running):
                # Later jobs wait too. We go on only past a boosted job, since a real completion could preempt a chat.
                break

    def _slots_held(self) -> Counter[str]:
        return Counter(run.job.sampling.owner for run in self._running)

    def _make_room(self, job: Job) -> bool:
        """Frees a slot for `job` by preempting others, and returns whether it fits now.

        A victim has a lower priority than `job` was submitted with, or the same priority and an owner who holds at
        least two more slots. So a starving chat that was boosted still cannot preempt a completion.
        """
        while not self._cache.has_room(job.max_length):
            held = self._slots_held()
            ranks = {
                run: (run.job.priority, held[run.job.sampling.owner], run.job.arrived_step) for run in self._running
            }
            last = max(ranks, key=ranks.__getitem__)
            if ranks[last][:2] <= (job.sampling.priority, held[job.sampling.owner] + 1):
                return False
            self._preempt(last)
        return True

    def _is_about_to_cache(self, run: RunningJob, job: Job) -> bool:
        """Says whether `run` is prefilling a prefix of `job`'s prompt, so that `job` can wait and then reuse it."""
        theirs, ours, length = run.job.prompt.ids, job.prompt.ids, run.valid + 1
        if length > len(theirs) or run.job.sampling.owner != job.sampling.owner or run.job.priority > job.priority:
            return False
        return ours is theirs or (
            ours[run.valid : length] == theirs[run.valid : length] and ours[:length] == theirs[:length]
        )

    def _next_prefill(self) -> list[RunningJob]:
        """Picks at most one job to prefill. A chunk is slow, so it usually yields to more urgent jobs that decode."""
        prefilling = [run for run in self._running if run.pending > 1]
        if self._steps % FAIR_EVERY == 0:
            return sorted(prefilling, key=lambda run: run.job.served_step)[:1]
        first = min((run.job.priority for run in self._running), default=None)
        return sorted((run for run in prefilling if run.job.priority == first), key=lambda run: run.pending)[:1]

    def _start(self, job: Job) -> None:
        try:
            slot = self._cache.acquire(job.tokens, job.max_length, job.sampling.owner, job.sampling.is_short_window)
        except (MemoryError, RuntimeError) as error:  # a slot's memory is taken when first needed
            return self._recover([job], error)
        run = RunningJob(job, slot, 0 if job.is_scoring else shared_length(slot.tokens, job.tokens))
        if job.cached_tokens is None:
            job.cached_tokens = run.valid
        self._running.append(run)
        run.advance()
        return self._leave(run) if job.is_over else None

    def _leave(self, run: RunningJob) -> None:
        self._running.remove(run)
        self._cache.release(run.slot)

    def _preempt(self, run: RunningJob) -> None:
        """Moves a job back to the queue. Its KV cache stays, so it resumes where it was unless that is evicted."""
        self._leave(run)
        self._waiting.append(run.job)

    def _forward(self, runs: list[RunningJob]) -> None:
        feeds = [run.next_feed(self._chunk_tokens(run)) for run in runs]
        draft, began = self._draft(runs, feeds[0]), perf_counter()
        drafted = replace(feeds[0], tokens=[*feeds[0].tokens, *draft.tokens], outputs=feeds[0].outputs + draft.length)
        try:
            results = self._runner.step([drafted, *feeds[1:]])
        except Exception as error:
            if _is_fatal(error):
                raise
            for run in runs:
                self._discard(run)
            # Put the likeliest cause of running out of memory last: a prefill chunk, or else the longest sequence.
            runs.sort(key=lambda run: (run.pending > 1, len(run.job.tokens)))
            return self._recover([run.job for run in runs], error)
        if len(runs) == 1:
            self._record_time(runs[0], drafted, perf_counter() - began)
        for run, feed, logits in zip(runs, feeds, results, strict=True):
            run.job.served_step = self._steps
            if np.isfinite(logits).all():
                run.record(feed, draft.tokens, logits)
                self._drafter.learn(run.job, draft, run.job.tokens[feed.end :])
            elif draft.length:  # a draft token may have caused the overflow, so start over without drafts
                self._discard(run)
                run.job.may_draft = False
                self._waiting.append(run.job)
            else:
                self._discard(run)
                run.job.fail(EngineError("The model's output is not finite. Restart the server with --dtype float32."))
        return None

    def _chunk_tokens(self, run: RunningJob) -> int:
        if run.job.priority != Priority.BACKGROUND:
            return self._runner.chunk_tokens
        return min(self._runner.chunk_tokens, max(_MIN_CHUNK_TOKENS, int(BACKGROUND_STEP_S / self.token_s)))

    def _record_time(self, run: RunningJob, feed: Feed, elapsed_s: float) -> None:
        if feed.outputs:
            self._drafter.record_time(len(feed.tokens), elapsed_s)
        if len(feed.tokens) >= self._chunk_tokens(run):
            self.token_s = (self.token_s + elapsed_s / len(feed.tokens)) / 2

    def _draft(self, runs: list[RunningJob], feed: Feed) -> Draft:
        """Drafts only for a job that is alone in the step: drafts pay by using idle compute, which a batch uses up."""
        run, *others = runs
        if others or not (self._runner.draft_tokens and run.job.may_draft) or feed.end < len(run.job.tokens):
            return Draft()
        return self._drafter.draft(run.job, run.proposer, len(feed.tokens))

    def _discard(self, run: RunningJob) -> None:
        self._cache.clear(run.slot)  # it may be half written
        self._leave(run)

    def _recover(self, jobs: Sequence[Job], error: Exception) -> None:
        """Fails the jobs, or retries them if memory ran out. The last is the largest, and gets only one retry."""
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
        self._waiting[:0] = jobs
        blamed = jobs[-1]
        if len(blamed.tokens) <= blamed.oom_retry_until:
            blamed.fail(OutOfMemoryError("The server ran out of memory. Try again, or send a shorter prompt."))
        blamed.oom_retry_until = len(blamed.tokens) + _OOM_RETRY_TOKENS


def _is_out_of_memory(error: Exception) -> bool:
    return isinstance(error, MemoryError) or bool(_NO_MEMORY.search(str(error)))


def _is_fatal(error: Exception) -> bool:
    return bool(_DEVICE_FAULT.search(str(error))) and not _is_out_of_memory(error)
