"""Runs quantised weights on the CPU, with one call to our C kernels for each step."""

import math
import weakref
from collections.abc import Sequence

import numpy as np

from ...footprint import within_main_memory
from ...spec import Array, Spec
from ..runner import CPU_CHUNK_TOKENS, DRAFT_TOKENS, PAGE_TOKENS, Feed, Logits, pages_for, pool_pages, split_logits
from .converted import Converted
from .layout import whole_tiles
from .library import instruction_sets, load_kernels


class NativeRunner:
    def __init__(self, spec: Spec, converted: Converted, window: int, threads: int, cache_bytes: int) -> None:
        self.vocab_size, self.window = spec.vocab_size, window
        self.chunk_tokens, self.draft_tokens = CPU_CHUNK_TOKENS, DRAFT_TOKENS
        page_shape = (spec.layers, spec.kv_heads, 2, whole_tiles(spec.head_size), PAGE_TOKENS)
        page_bytes = math.prod(page_shape) * np.dtype(np.float16).itemsize
        self.bytes_per_token = page_bytes // PAGE_TOKENS
        self.pages = pool_pages(within_main_memory(cache_bytes), self.bytes_per_token, window)
        self._cache = np.zeros((self.pages, page_bytes), np.uint8)  # The system supplies memory as it is written.
        self._converted = converted
        self._kernels = load_kernels(instruction_sets()[0])
        if not (pool := self._kernels.create_pool(threads)):
            raise MemoryError
        self._pool = pool
        weakref.finalize(self, self._kernels.destroy_pool, pool).atexit = False  # At exit, a step may be under way.

    def step(self, feeds: Sequence[Feed]) -> list[Logits]:
        embedded = self._converted.embedding[[token for feed in feeds for token in feed.tokens]].astype(np.float32)
        logits = np.empty((sum(feed.outputs for feed in feeds), whole_tiles(self.vocab_size)), np.float32)
        self._run(*self._described(feeds), embedded, logits)
        return split_logits(logits[:, : self.vocab_size], feeds)

    def copy(self, source: int, target: int) -> None:
        self._cache[target] = self._cache[source]

    def forget(self, pages: Sequence[int]) -> None:
        """Does nothing, since the pool is one block of memory."""

    def _described(self, feeds: Sequence[Feed]) -> tuple[Array, Array]:
        """Returns the `Feed` structs of `kernels/decoder.h`, and their pages. The C code checks no bounds."""
        structs: list[tuple[int, int, int, int]] = []
        pages: list[int] = []
        for feed in feeds:
            if feed.start < 0 or not 0 <= feed.outputs <= len(feed.tokens) or len(feed.pages) < pages_for(feed.end):
                raise ValueError("a feed does not fit its pages")
            structs.append((feed.start, len(feed.tokens), feed.outputs, len(pages)))
            pages += feed.pages[: pages_for(feed.end)]
        if not 0 <= min(pages) <= max(pages) < self.pages:
            raise ValueError("a page is outside the pool")
        return np.array(structs, np.int32), np.array(pages, np.int32)

    def _run(self, feeds: Array, pages: Array, embedded: Array, logits: Logits) -> None:
        model = (array.ctypes.data for array in (self._converted.file, self._converted.model, self._cache))
        batch = (array.ctypes.data for array in (feeds, pages, embedded, logits))
        if not self._kernels.run_step(self._pool, *model, len(feeds), *batch):
            raise MemoryError
