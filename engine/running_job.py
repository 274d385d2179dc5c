"""Tracks a job while it holds pages: what to feed the model next, and what to do with the logits."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from ..models.runners.runner import Feed, Logits, PageMove
from .cache.moves import MIN_MOVED_TOKENS, Move, find_moves
from .cache.sequence import CachedSequence, PageCopy
from .decoding.proposer import NgramProposer
from .job import Job


@dataclass(eq=False)
class RunningJob:
    job: Job
    sequence: CachedSequence

    @property
    def pending(self) -> int:
        """Counts the job's tokens that have not been computed."""
        return len(self.job.tokens) - self.sequence.length

    @property
    def to_read(self) -> int:
        """Counts the pending tokens as far as the next move."""
        return self.pending if (move := self._next_move) is None else move.start - self.sequence.length

    @cached_property
    def _moves(self) -> list[Move]:
        return list(find_moves(self.job.prompt.ids, self.sequence.length, self.sequence.root.cached_recent()))

    @property
    def _next_move(self) -> Move | None:
        left = (move.after(self.sequence.length) for move in self._moves)
        return next((move for move in left if move.length >= MIN_MOVED_TOKENS), None)

    @cached_property
    def proposer(self) -> NgramProposer:
        """Builds the proposer on first use. A sequence has one owner, so no draft comes from another owner's text."""
        prompt = self.job.prompt
        following = prompt.following if prompt.unseen is None else prompt.unseen.tolist()
        return NgramProposer(following, self.sequence.suggested)

    def advance(self) -> None:
        """Takes what the cache holds, and generates from remembered logits for as long as there are any."""
        job, sequence = self.job, self.sequence
        while not job.is_over:
            if not job.is_scoring:
                sequence.extend(job.tokens)
            if job.cached_tokens is None:
                job.cached_tokens = sequence.length
            if self.pending or (logits := sequence.logits) is None:
                return
            job.advance(logits)

    def reserve_move(self) -> tuple[PageMove, PageCopy | None] | None:
        """Gives the move that begins where the job has got to, if there is one. Each is tried only once."""
        while (move := self._next_move) is not None and move.start == self.sequence.length:
            self._moves = [later for later in self._moves if later.start >= move.end]
            if (reserved := self.sequence.reserve_move(move)) is not None:
                return reserved
        return None

    def record_move(self, move: PageMove) -> None:
        self.sequence.append(self.job.tokens[move.start : move.start + move.length], None)
        self.job.cached_tokens = (self.job.cached_tokens or 0) + move.length

    def next_feed(self, count: int, draft: Sequence[int]) -> tuple[Feed, PageCopy | None]:
        """Reserves pages for `count` pending tokens and a draft. The copy must be made before the feed is run."""
        start = self.sequence.length
        outputs = count if self.job.is_scoring else int(count == self.pending)
        pages, copy = self.sequence.reserve(count + len(draft))
        return Feed(pages, start, [*self.job.tokens[start : start + count], *draft], outputs + len(draft)), copy

    def record(self, feed: Feed, draft: Sequence[int], logits: Logits) -> None:
        """Applies the logits of a feed that ends with `draft`. The cache keeps only the accepted draft tokens."""
        job, own = self.job, logits[: len(logits) - len(draft)]
        count = len(feed.tokens) - len(draft)
        last = own[-1] if count == self.pending else None
        self.sequence.append(feed.tokens[:count], last)
        if job.is_scoring:
            job.score_prompt(feed.start, own)
        if last is not None and not job.is_over:
            job.advance(last)
        for token, row in zip(draft, logits[len(own) :], strict=True):
            if job.is_over or job.tokens[-1] != token:
                break
            self.sequence.append([token], row)
            job.advance(row)
