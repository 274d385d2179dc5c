"""Defines the interface between the engine and a model: a forward step over a KV cache of numbered pages."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

Logits = NDArray[np.float32]

PAGE_TOKENS = 16
CPU_CHUNK_TOKENS = 64
GPU_CHUNK_TOKENS = 256
DRAFT_TOKENS = 12
LOGITS_SHARE = 1 / 8  # of --cache-mib is for remembered logits, and the rest is for pages


class DeviceFaultError(Exception):
    """The GPU has failed, and every later step in this process would fail too."""


class WeightsLostError(Exception):
    """The file that held the weights was damaged while in use, and could not be rebuilt."""


@dataclass(frozen=True)
class Feed:
    """A feed is one sequence's new tokens in a forward step. They are written to its pages from position `start` on."""

    pages: Sequence[int]  # position `n` is in `pages[n // PAGE_TOKENS]`
    start: int
    tokens: Sequence[int]
    outputs: int = 1  # logits are computed for this many of the last tokens; 0 only fills the cache

    @property
    def end(self) -> int:
        return self.start + len(self.tokens)


class Runner(Protocol):
    """A runner holds the weights and a pool of pages, and knows nothing of who uses them. It is not thread-safe."""

    vocab_size: int
    window: int  # the most positions in a sequence
    pages: int  # in the pool
    bytes_per_token: int  # what one cached position costs
    chunk_tokens: int  # prompt tokens in one step; cancellation is noticed only between steps
    draft_tokens: int  # the most draft tokens in a feed; 0 if the cache cannot roll back a rejected one

    def step(self, feeds: Sequence[Feed]) -> list[Logits]:
        """Returns logits [outputs, vocab] for each feed. Feeds may share the pages that none of them writes.

        It raises `MemoryError` if the step does not fit. `DeviceFaultError` and `WeightsLostError` are final.
        """

    def copy(self, source: int, target: int) -> None:
        """Copies one page to another."""

    def forget(self, pages: Sequence[int]) -> None:
        """Gives back the memory of these free pages, if each page has memory of its own."""


class PageMove(NamedTuple):
    """Describes `length` cached tokens that are wanted at other positions of another sequence."""

    source_pages: Sequence[int]  # as in `Feed`
    source_start: int
    pages: Sequence[int]
    start: int
    length: int


class MovingRunner(Protocol):
    """Only the runner for a CPU has this method too, since prefill is slow there."""

    def move(self, move: PageMove) -> None:
        """Copies the tokens' keys and values, and rotates the keys to their new positions."""


def pages_for(tokens: int) -> int:
    return -(-tokens // PAGE_TOKENS)


def pool_pages(cache_bytes: int, bytes_per_token: int, window: int) -> int:
    """Counts the pages that a budget pays for. One whole window always fits."""
    return max(pages_for(window), int(cache_bytes * (1 - LOGITS_SHARE)) // (bytes_per_token * PAGE_TOKENS))


def split_logits(logits: Logits, feeds: Sequence[Feed]) -> list[Logits]:
    return [logits[start:end] for start, end in pairwise(accumulate((feed.outputs for feed in feeds), initial=0))]
