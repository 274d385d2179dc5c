"""Runs quantised weights on the CPU, with one call to our C kernels for each step."""

import logging
import math
import weakref
from collections.abc import Callable, Sequence
from functools import partial
from itertools import accumulate

import numpy as np

from ...errors import ModelError
from ...footprint import within_main_memory
from ...spec import Array, Spec
from ..runner import (
    CPU_CHUNK_TOKENS,
    DRAFT_TOKENS,
    PAGE_TOKENS,
    Feed,
    Logits,
    PageMove,
    WeightsLostError,
    pages_for,
    pool_pages,
    split_logits,
)
from .layout import Model, whole_tiles
from .library import instruction_sets, load_kernels
from .mapped_file import MappedFile

_log = logging.getLogger(__name__)

_MAX_ATTEMPTS = 5  # at one step, while its weights file keeps changing


class NativeRunner:
    def __init__(
        self,
        spec: Spec,
        weights: MappedFile,
        window: int,
        threads: int,
        cache_bytes: int,
        rebuild: Callable[[], MappedFile],
    ) -> None:
        """`rebuild` gives the same weights again, if their file is damaged while it is in use."""
        self.vocab_size, self.window = spec.vocab_size, window
        self.chunk_tokens, self.draft_tokens = CPU_CHUNK_TOKENS, DRAFT_TOKENS
        page_shape = (spec.layers, spec.kv_heads, 2, whole_tiles(spec.head_size), PAGE_TOKENS)
        page_bytes = math.prod(page_shape) * np.dtype(np.float16).itemsize
        model = Model.from_buffer_copy(weights.model.data)
        if model.has_key_bias:  # `kernels/attention.h` explains the layout of a page.
            page_bytes += 2 * model.rotary_pairs * PAGE_TOKENS * np.dtype(np.float32).itemsize
        self.bytes_per_token = page_bytes // PAGE_TOKENS
        self.pages = pool_pages(within_main_memory(cache_bytes), self.bytes_per_token, window)
        self._cache = np.zeros((self.pages, page_bytes), np.uint8)  # The system supplies memory as it is written.
        self._frequencies = np.array(spec.rotary.frequencies if spec.rotary else (), np.float32)
        self._weights, self._rebuild = weights, rebuild
        self._kernels = load_kernels(instruction_sets()[0])
        if not (pool := self._kernels.create_pool(threads)):
            raise MemoryError
        self._pool = pool
        weakref.finalize(self, self._kernels.destroy_pool, pool).atexit = False  # At exit, a step may be under way.

    def step(self, feeds: Sequence[Feed]) -> list[Logits]:
        logits = np.empty((sum(feed.outputs for feed in feeds), whole_tiles(self.vocab_size)), np.float32)
        # A step writes only its own positions, so a second attempt replaces all that the first one cached.
        for _ in range(_MAX_ATTEMPTS):
            if self._attempt(feeds, logits):
                return split_logits(logits[:, : self.vocab_size], feeds)
        raise WeightsLostError("Another program keeps changing the converted weights. Use another --weights-cache.")

    def copy(self, source: int, target: int) -> None:
        self._cache[target] = self._cache[source]

    def move(self, move: PageMove) -> None:
        source = self._checked(move.source_pages, move.source_start, move.length)
        target = self._checked(move.pages, move.start, move.length)
        model = (array.ctypes.data for array in (self._weights.model, self._cache, self._frequencies))
        ranges = (source.ctypes.data, move.source_start, target.ctypes.data, move.start)
        if not self._kernels.move_tokens(self._pool, *model, *ranges, move.length):
            raise MemoryError

    def forget(self, pages: Sequence[int]) -> None:
        """Does nothing, since the pool is one block of memory."""

    def _attempt(self, feeds: Sequence[Feed], logits: Logits) -> bool:
        """Returns false, after restoring the weights if need be, if their file changed before the step ended."""
        weights = self._weights
        if weights.read_safely(partial(self._forward, feeds, logits)):
            return True
        if not weights.verify():  # A file that was only deleted is still sound.
            _log.warning("The converted weights in %s were damaged while in use. Rebuilding them.", weights.path)
            try:
                self._weights = self._rebuild()
            except (ModelError, FloatingPointError) as error:
                raise WeightsLostError(f"{weights.path} is damaged, and cannot be rebuilt: {error}") from error
        return False

    def _forward(self, feeds: Sequence[Feed], logits: Logits) -> None:
        tokens = [token for feed in feeds for token in feed.tokens]
        if not 0 <= min(tokens) <= max(tokens) < self.vocab_size:
            raise ValueError("a token is outside the vocabulary")
        self._run(*self._described(feeds), self._weights.embedded(tokens).astype(np.float32), logits)

    def _described(self, feeds: Sequence[Feed]) -> tuple[Array, Array]:
        """Returns the `Feed` structs of `kernels/decoder.h`, and their pages."""
        if not all(0 <= feed.outputs <= len(feed.tokens) for feed in feeds):
            raise ValueError("a feed asks for more outputs than it has tokens")
        pages = [self._checked(feed.pages, feed.start, len(feed.tokens)) for feed in feeds]
        firsts = accumulate(map(len, pages[:-1]), initial=0)
        structs = [(feed.start, len(feed.tokens), feed.outputs, at) for feed, at in zip(feeds, firsts, strict=True)]
        return np.array(structs, np.int32), np.concatenate(pages)

    def _checked(self, pages: Sequence[int], start: int, length: int) -> Array:
        """Gives the pages as far as these positions. The C code checks no bounds."""
        used = pages[: pages_for(start + length)]
        if start < 0 or len(used) < pages_for(start + length):
            raise ValueError("a feed does not fit its pages")
        if not 0 <= min(used, default=0) <= max(used, default=0) < self.pages:
            raise ValueError("a page is outside the pool")
        return np.array(used, np.int32)

    def _run(self, feeds: Array, pages: Array, embedded: Array, logits: Logits) -> None:
        model = (array.ctypes.data for array in (self._weights.data, self._weights.model, self._cache))
        batch = (array.ctypes.data for array in (feeds, pages, embedded, logits))
        if not self._kernels.run_step(self._pool, *model, len(feeds), *batch):
            raise MemoryError
