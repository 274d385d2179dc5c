"""The tuned CPU runner runs quantised weights under ONNX Runtime, and updates the KV cache in place."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from ...spec import Array, Spec
from ...telemetry import disable_telemetry
from ..memory import IS_LAZY, LazyArray
from ..runner import CPU_CHUNK_TOKENS, DRAFT_TOKENS, MAX_SLOTS, Feed, Logits
from .converted import Converted
from .layout import cache_names, head_layout, rotary_tables


class OnnxRunner:
    def __init__(self, spec: Spec, converted: Converted, window: int, threads: int, cache_bytes: int) -> None:
        self.vocab_size = spec.vocab_size
        self.window = window
        self.chunk_tokens, self.draft_tokens = CPU_CHUNK_TOKENS, DRAFT_TOKENS
        slot_shape = (spec.kv_heads, window, head_layout(spec).size)
        self.bytes_per_token = 8 * spec.layers * math.prod(slot_shape) // window
        affordable = max(1, cache_bytes // (self.bytes_per_token * window))
        self.slots = MAX_SLOTS if IS_LAZY else min(MAX_SLOTS, affordable)
        self._caches = {name: LazyArray((self.slots, *slot_shape)) for name in cache_names(spec)}
        self._bindings: dict[range, Any] = {}
        self._tables = {} if spec.rotary is None else rotary_tables(spec.rotary, window)
        self._slopes = spec.alibi_slopes if spec.rotary is None else None
        self._embedding = converted.embedding
        self._session = _open_session(converted, threads)

    def step(self, feeds: Sequence[Feed]) -> list[Logits]:
        # The attention operator takes a batch only if each of its rows adds one token.
        batch = [feed for feed in feeds if len(feed.tokens) == feed.outputs == 1]
        logits: dict[int, Logits] = {}
        for group in filter(None, [batch, *([feed] for feed in feeds if feed not in batch)]):
            logits |= zip((feed.slot for feed in group), self._run(group), strict=True)
        return [logits[feed.slot] for feed in feeds]

    def copy(self, source: int, target: int, length: int) -> None:
        for cache in self._caches.values():
            cache.array[target, :, :length] = cache.array[source, :, :length]

    def release(self, slot: int) -> None:
        for cache in self._caches.values():
            cache.release(slot)

    def _run(self, feeds: Sequence[Feed]) -> Logits:
        """Runs the graph once, and returns logits of the shape [feeds, outputs, vocab]."""
        slots = [feed.slot for feed in feeds]
        lanes = range(min(slots), max(slots) + 1)
        binding, inputs = self._binding(lanes), self._inputs(feeds, lanes)
        for name, array in inputs.items():
            binding.bind_input(name, *_address(array))
        logits = np.empty((len(feeds), feeds[0].outputs, self.vocab_size), np.float32)
        binding.bind_output("logits", *_address(logits.reshape(-1, self.vocab_size)))
        # The graph takes a contiguous range of slots, so feeding slots 0 and 2 also runs slot 1 as padding. A padding
        # slot attends over one position only, and overwrites it. We save that position and put it back.
        padding = [slot for slot in lanes if slot not in slots]
        kept = [(cache.array, cache.array[padding, :, 0]) for cache in self._caches.values()] if padding else []
        try:
            self._session.run_with_iobinding(binding)
        finally:
            for array, first in kept:
                array[padding, :, 0] = first
        return logits

    def _inputs(self, feeds: Sequence[Feed], lanes: range) -> dict[str, Array]:
        """Builds the inputs that the docstring of `graph.py` describes."""
        count, length = len(feeds[0].tokens), max(feed.end for feed in feeds)
        tokens = [token for feed in feeds for token in feed.tokens]
        own_lanes = np.array([feed.slot - lanes.start for feed in feeds], np.int64)
        sources, last = np.zeros(len(lanes), np.int64), np.zeros(len(lanes), np.int32)
        sources[own_lanes], last[own_lanes] = range(len(feeds)), [feed.end - 1 for feed in feeds]
        inputs: dict[str, Array] = {
            "hidden": self._embedding[tokens].astype(np.float32),
            "wanted": np.arange(len(tokens) - len(feeds) * feeds[0].outputs, len(tokens), dtype=np.int64),
            "sources": sources[:, None] * count + np.arange(count),
            "lanes": own_lanes,
            "last": last,
            "length": np.array(length, np.int32),
        }
        if self._slopes is not None:
            positions = last[:, None] + np.arange(1 - count, 1)  # [lanes, tokens]
            distances = (np.arange(length) - positions[:, None, :, None]).astype(np.float32)
            inputs["bias"] = self._slopes[:, None, None] * distances
        return inputs

    def _binding(self, lanes: range) -> Any:
        if lanes not in self._bindings:
            binding = self._session.io_binding()
            for name, cache in self._caches.items():
                address = _address(cache.array[lanes.start : lanes.stop])
                binding.bind_input(name, *address)
                binding.bind_output(f"new.{name}", *address)
            for name, table in self._tables.items():
                binding.bind_input(name, *_address(table))
            self._bindings[lanes] = binding
        return self._bindings[lanes]


def _address(array: Array) -> tuple[str, int, type, tuple[int, ...], int]:
    return "cpu", 0, array.dtype.type, array.shape, array.ctypes.data


def _open_session(converted: Converted, threads: int) -> Any:
    disable_telemetry()
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 4  # failures reach us as exceptions
    # Idle threads spin only long enough to span the gap between two operators. Longer spinning takes a core from
    # the thread that sends the reply, and from the user's compiler.
    options.add_session_config_entry("session.intra_op.spin_duration_us", "100")
    options.add_session_config_entry("session.model_external_initializers_file_folder_path", str(converted.folder))
    return onnxruntime.InferenceSession(converted.graph, options, providers=["CPUExecutionProvider"])
