"""A job while it has a cache slot."""

from dataclasses import dataclass

from ..models.runners.runner import Feed, Logits
from .cache import Slot
from .job import Job


@dataclass(eq=False)
class Run:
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
        outputs = end - start if self.job.is_scoring else int(end == len(tokens))
        return Feed(self.slot.index, start, tokens[start:end], outputs)

    def record(self, feed: Feed, logits: Logits) -> None:
        last = logits[-1].copy() if feed.end == len(self.job.tokens) else None
        self.slot.record(feed, last)
        self.valid = feed.end
        if self.job.is_scoring:
            self.job.score_prompt(feed.start, logits)
        self.advance(last)

    def _remembered(self) -> Logits | None:
        return None if self.pending else self.slot.logits.get(self.valid)
