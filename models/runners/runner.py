"""The one operation that the engine asks of a model."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

Logits = NDArray[np.float32]

MAX_SLOTS = 16
CPU_CHUNK_TOKENS = 64
GPU_CHUNK_TOKENS = 256
DRAFT_TOKENS = 12


@dataclass(frozen=True)
class Feed:
    """New tokens for one cache slot. Writing at `start` discards whatever the slot held from there on."""

    slot: int
    start: int
    tokens: Sequence[int]
    outputs: int = 1  # logits are computed for this many of the last tokens; 0 only fills the cache

    @property
    def end(self) -> int:
        return self.start + len(self.tokens)


class Runner(Protocol):
    """Holds the weights, and keys and values in numbered slots. One thread at a time may use it."""

    vocab_size: int
    window: int  # positions in a slot
    slots: int
    bytes_per_token: int  # what one cached position costs
    chunk_tokens: int  # the longest feed worth running between two looks for cancelled work
    draft_tokens: int  # the most guesses to check in a step; 0 if taking one back would cost the cache

    def step(self, feeds: Sequence[Feed]) -> list[Logits]:
        """Runs feeds for distinct slots, and gives each its [outputs, vocab] logits to keep."""

    def copy(self, source: int, target: int, length: int) -> None:
        """Makes `target` begin with the first `length` positions of `source`."""

    def release(self, slot: int) -> None:
        """Forgets all that a slot holds, non-finite values included."""
