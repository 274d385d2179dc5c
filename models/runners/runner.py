"""Defines the interface between the engine and a model: a forward step over numbered KV cache slots."""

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
    """A feed is one slot's new tokens in a forward step. It discards whatever the slot held from `start` on."""

    slot: int
    start: int
    tokens: Sequence[int]
    outputs: int = 1  # logits are computed for this many of the last tokens; 0 only fills the cache

    @property
    def end(self) -> int:
        return self.start + len(self.tokens)


class Runner(Protocol):
    """A runner holds the weights and a KV cache of numbered slots, one sequence each. It is not thread-safe."""

    vocab_size: int
    window: int  # positions in a slot
    slots: int
    bytes_per_token: int  # what one cached position costs
    chunk_tokens: int  # the prefill chunk size; cancellation is noticed only between chunks
    draft_tokens: int  # the most draft tokens to verify in a step; 0 if the cache cannot roll back a rejected one

    def step(self, feeds: Sequence[Feed]) -> list[Logits]:
        """Runs feeds for distinct slots. Returns logits [outputs, vocab] for each, which the caller may keep."""

    def copy(self, source: int, target: int, length: int) -> None:
        """Makes `target` begin with the first `length` positions of `source`."""

    def release(self, slot: int) -> None:
        """Forgets all that a slot holds, non-finite values included."""
