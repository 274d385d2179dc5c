"""The scheduler turns waiting and running jobs into the next batch, by priority and fairly among owners.

It handles tokens and page numbers only, and never runs the model. Only one thread may use it.
"""

from collections import Counter
from dataclasses import dataclass
from typing import NamedTuple

from ..models.runners.runner import PAGE_TOKENS, Feed, PageMove, pages_for
from .backend import Priority
from .cache.prefix_cache import PrefixCache
from .cache.radix_tree import Root, walk
from .cache.sequence import CachedSequence, PageCopy
from .decoding.drafting import Draft, Drafter
from .job import Job
from .running_job import RunningJob
from .speed import PrefillSpeed

MAX_RUNNING = 16  # jobs in one batch; the docs and the metrics call these places slots
STARVATION_STEPS = 128  # a job that has not run for this many steps is starving, and is boosted to inline priority
BOOST_TOKENS = 16  # how many tokens a boost lasts
_MAX_CONSIDERED = 256  # waiting jobs considered for admission in one step
# The time to aim at for a background chunk. The next keystroke waits for it, but shorter ones cost more for each token.
BACKGROUND_STEP_S = 0.06
_MIN_CHUNK_TOKENS = 16  # below this, reading the weights is most of a step
FAIR_EVERY = 8  # one step in this many first prefills the prompt that has waited longest, whatever its priority


class Entry(NamedTuple):
    run: RunningJob
    feed: Feed  # it ends with the draft's tokens
    draft: Draft


@dataclass(frozen=True)
class Batch:
    copies: list[PageCopy]  # to be made in this order, before the step
    entries: list[Entry]

    @property
    def feeds(self) -> list[Feed]:
        return [entry.feed for entry in self.entries]


class MoveStep(NamedTuple):
    """Takes a step to itself, because the pages of a batch might evict the move's source."""

    run: RunningJob
    move: PageMove
    copy: PageCopy | None  # to be made first


class Scheduler:
    def __init__(self, cache: PrefixCache, drafter: Drafter, chunk_tokens: int, max_running: int = MAX_RUNNING) -> None:
        self._cache, self._drafter = cache, drafter
        self._chunk_tokens, self._max_running = chunk_tokens, max_running
        self._waiting: list[Job] = []
        self.running: list[RunningJob] = []
        self._steps = 0
        self.speed = PrefillSpeed()
        self._boost: tuple[Job, int] | None = None  # the boosted job, and the length at which its boost ends

    @property
    def is_idle(self) -> bool:
        return not self._waiting and not self.running

    @property
    def jobs(self) -> list[Job]:
        return [*self._waiting, *(run.job for run in self.running)]

    def add(self, job: Job) -> None:
        job.arrived_step = job.served_step = self._steps
        self._waiting.append(job)

    def next_batch(self) -> Batch | MoveStep:
        """Gives a token and a draft to each job that is decoding, and shares one chunk's tokens among the prompts."""
        self._steps += 1
        for run in self.running:
            run.advance()
        self.release_finished()
        self._boost_starving()
        self._admit()
        for run in self.running:
            if (reserved := run.reserve_move()) is not None:
                return MoveStep(run, *reserved)
        counts = {run: 1 for run in self.running if run.pending == 1} | self._prefill_counts()
        batch = Batch([], [])
        for run, count in counts.items():
            draft = Draft()
            if count == run.pending and run.job.may_draft:
                draft = self._drafter.draft(run.job, run.proposer, sum(counts.values()), len(counts))
            feed, copy = run.next_feed(count, draft.tokens)
            batch.copies.extend([copy] if copy else [])
            batch.entries.append(Entry(run, feed, draft))
            run.job.served_step = self._steps
        return batch

    def release_finished(self) -> None:
        self._waiting = [job for job in self._waiting if not job.is_over]
        for run in [run for run in self.running if run.job.is_over]:
            self._leave(run)

    def discard(self, run: RunningJob) -> None:
        """Frees the pages of a job whose step failed. Unless the job is then failed, it starts over."""
        self.running.remove(run)
        run.sequence.discard()
        self._waiting.append(run.job)

    def record_time(self, batch: Batch, elapsed_s: float) -> None:
        tokens = sum(len(feed.tokens) for feed in batch.feeds)
        if len(batch.entries) == 1 and batch.feeds[0].outputs:
            self._drafter.record_time(tokens, elapsed_s)
        if tokens >= self._budget(batch.entries[0].run.job):
            self.speed.record(elapsed_s / tokens)

    def _prefill_counts(self) -> dict[RunningJob, int]:
        """Shares the budget among the prompts, shortest first. They usually yield to more urgent jobs that decode."""
        prefilling = [run for run in self.running if run.pending > 1]
        first = min((run.job.priority for run in self.running), default=None)
        order = sorted((run for run in prefilling if run.job.priority == first), key=lambda run: run.pending)
        if prefilling and self._steps % FAIR_EVERY == 0:
            order.insert(0, min(prefilling, key=lambda run: run.job.served_step))
        counts: dict[RunningJob, int] = {}
        for run in dict.fromkeys(order):
            left = self._budget(run.job) - sum(counts.values())
            # A prompt that ends in this step is not held up by the start of a long one.
            if left <= 0 or (counts and run.pending > left):
                break
            counts[run] = min(run.to_read, left)
        return counts

    def _budget(self, job: Job) -> int:
        if job.priority != Priority.BACKGROUND:
            return self._chunk_tokens
        return min(self._chunk_tokens, max(_MIN_CHUNK_TOKENS, int(BACKGROUND_STEP_S / self.speed.token_s)))

    def _boost_starving(self) -> None:
        """Boosts a starving job to inline priority. Only one is boosted at a time, or chats could take every slot."""
        if self._boost is not None:
            job, length = self._boost
            if not job.is_over and len(job.tokens) < length:
                return
            job.priority, self._boost = job.sampling.priority, None
        overdue = (job for job in self.jobs if job.priority and self._steps - job.served_step > STARVATION_STEPS)
        if (first := min(overdue, key=lambda job: job.served_step, default=None)) is not None:
            first.priority, self._boost = Priority.INLINE, (first, len(first.tokens) + BOOST_TOKENS)

    def _admit(self) -> None:
        is_needed = any(job.priority < Priority.BACKGROUND for job in self.jobs)
        for run in [run for run in self.running if is_needed and run.job.priority == Priority.BACKGROUND]:
            self._preempt(run)
        # Within a priority, owners are admitted round-robin, so that one's many choices do not delay another.
        turns, places = self._slots_held(), {}
        for job in sorted(self._waiting, key=lambda job: (job.priority, job.arrived_step)):
            places[job] = job.priority, turns[job.sampling.owner], job.arrived_step
            turns[job.sampling.owner] += 1
        for job in sorted(places, key=places.__getitem__)[:_MAX_CONSIDERED]:
            if is_needed and job.priority == Priority.BACKGROUND:
                break
            if any(self._is_about_to_cache(run, job) for run in self.running):
                continue
            if self._make_room(job):
                self._start(job)
            elif job.priority == job.sampling.priority or not any(run.job.priority for run in self.running):
                # Later jobs wait too. We go on only past a boosted job, since a real completion could preempt a chat.
                break

    def _slots_held(self) -> Counter[str]:
        return Counter(run.job.sampling.owner for run in self.running)

    def _make_room(self, job: Job) -> bool:
        """Frees a slot and pages for `job` by preempting others, and returns whether it fits now.

        A victim has a lower priority than `job` was submitted with, or the same priority and an owner who holds at
        least two more slots. So a starving chat that was boosted still cannot preempt a completion.
        """
        while self.running and (len(self.running) >= self._max_running or not self._has_pages_for(job)):
            held = self._slots_held()
            ranks = {
                run: (run.job.priority, held[run.job.sampling.owner], run.job.arrived_step) for run in self.running
            }
            last = max(ranks, key=ranks.__getitem__)
            if ranks[last][:2] <= (job.sampling.priority, held[job.sampling.owner] + 1):
                return False
            self._preempt(last)
        return True

    def _root(self, job: Job) -> Root:
        return self._cache.root(job.sampling.owner, job.prompt.may_move)

    def _has_pages_for(self, job: Job) -> bool:
        """Says whether `job` and all running jobs could reach their greatest length. A shared page counts once."""
        found = walk(self._root(job), [] if job.is_scoring else job.tokens)
        held = {run.job: run.sequence.full_nodes for run in self.running}
        held[job] = [node for node, count in found if count == PAGE_TOKENS]
        to_write = sum(pages_for(holder.max_length) - len(nodes) for holder, nodes in held.items())
        return len(set().union(*held.values())) + to_write <= self._cache.capacity

    def _is_about_to_cache(self, run: RunningJob, job: Job) -> bool:
        """Says whether `run` is prefilling a prefix of `job`'s prompt, so that `job` can wait and then reuse it."""
        theirs, ours, length = run.job.prompt.ids, job.prompt.ids, run.sequence.length + 1
        if length > len(theirs) or run.sequence.root is not self._root(job) or run.job.priority > job.priority:
            return False
        return ours is theirs or (
            ours[length - 1 : length] == theirs[length - 1 : length] and ours[:length] == theirs[:length]
        )

    def _start(self, job: Job) -> None:
        self._waiting.remove(job)
        run = RunningJob(job, CachedSequence(self._cache, self._root(job), len(job.prompt.ids)))
        self.running.append(run)
        run.advance()
        if job.is_over:
            self._leave(run)

    def _leave(self, run: RunningJob) -> None:
        self.running.remove(run)
        if run.job.is_over:
            run.sequence.keep_suggestion(run.job.tokens)
        if run.job.prompt.may_move and self._cache.can_move:
            run.sequence.root.add_recent(run.job.prompt.ids[: run.sequence.length])
        run.sequence.release()

    def _preempt(self, run: RunningJob) -> None:
        """Moves a job back to the queue. Its pages stay cached, so it resumes where it was unless they are evicted."""
        self._leave(run)
        self._waiting.append(run.job)
