"""Tracks a job while it holds a cache slot: what to feed the model next, and what to do with the logits."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from ..models.runners.runner import Feed, Logits
from .cache import Slot
from .job import Job
from .proposer import NgramProposer


@dataclass(eq=False)
class RunningJob:
    job: Job
    slot: Slot
    valid: int  # how many of the job's tokens the slot holds

    @property
    def pending(self) -> int:
        return len(self.job.tokens) - self.valid

    @cached_property
    def proposer(self) -> NgramProposer:
        """Builds the proposer on first use. A slot has one owner, so no draft comes from another owner's text."""
        return NgramProposer(self.job.prompt.following, self.slot.suggested)

    def advance(self) -> None:
        """Generates tokens from the slot's cached logits for as long as there are any, with no forward step."""
        while not self.pending and not self.job.is_over and (logits := self.slot.logits.get(self.valid)) is not None:
            self._choose(logits)

    def next_feed(self, max_tokens: int) -> Feed:
        tokens = self.job.tokens
        start = min(self.valid, len(tokens) - 1)  # a cached token is fed again if its logits are forgotten
        end = min(len(tokens), start + max_tokens)
        outputs = end - start if self.job.is_scoring else int(end == len(tokens))
        return Feed(self.slot.index, start, tokens[start:end], outputs)

    def record(self, feed: Feed, draft: Sequence[int], logits: Logits) -> None:
        """Applies the logits of `feed` and then of `draft`. The slot keeps only the draft tokens that are accepted."""
        job, own = self.job, logits[: feed.outputs]
        last = own[-1].copy() if feed.end == len(job.tokens) else None
        self.slot.record(feed, last)
        self.slot.written = max(self.slot.written, feed.end + len(draft))
        self.valid = feed.end
        if job.is_scoring:
            job.score_prompt(feed.start, own)
        if last is not None and not job.is_over:
            self._choose(last)
        for token, row in zip(draft, logits[feed.outputs :], strict=True):
            if job.is_over or job.tokens[-1] != token:
                break
            self.slot.record(replace(feed, start=self.valid, tokens=[token]), row.copy())
            self.valid += 1
            self._choose(row)
        self.advance()

    def _choose(self, logits: Logits) -> None:
        self.job.advance(logits)
        if self.slot.tokens[self.valid : self.valid + 1] == self.job.tokens[-1:]:
            self.valid += 1
