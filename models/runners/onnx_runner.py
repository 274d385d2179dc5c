"""The tuned CPU runner: quantised weights under ONNX Runtime, with the cache updated in place."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..privacy import silence_libraries
from ..spec import Array, Spec
from .converted import Converted
from .memory import untouched_zeros
from .onnx_layout import cache_names, head_layout, rotary_tables
from .runner import CPU_CHUNK_TOKENS, MAX_SLOTS, Feed, Logits


@dataclass(frozen=True)
class _Slot:
    cache: Array  # [2 * layers, 1, kv_heads, window, padded head size]
    binding: Any


class OnnxRunner:
    def __init__(self, spec: Spec, converted: Converted, window: int, threads: int) -> None:
        self.vocab_size = spec.vocab_size
        self.window = window
        self.slots = MAX_SLOTS  # a slot takes memory only as it is written
        self.chunk_tokens = CPU_CHUNK_TOKENS
        self._cache_names = cache_names(spec)
        self._cache_shape = (2 * spec.layers, 1, spec.kv_heads, window, head_layout(spec).size)
        self.bytes_per_token = 4 * math.prod(self._cache_shape) // window
        self._slots: dict[int, _Slot] = {}
        self._tables = {} if spec.rotary is None else rotary_tables(spec.rotary, window)
        self._slopes = spec.alibi_slopes if spec.rotary is None else None
        self._embedding = converted.embedding
        self._session = _open_session(converted, threads)

    def step(self, feeds: Sequence[Feed]) -> list[Logits]:
        # Each slot is a buffer of its own, and the attention operator takes one buffer.
        return [self._run(feed) for feed in feeds]

    def copy(self, source: int, target: int, length: int) -> None:
        self._slot(target).cache[..., :length, :] = self._slot(source).cache[..., :length, :]

    def release(self, slot: int) -> None:
        self._slots.pop(slot, None)

    def _run(self, feed: Feed) -> Logits:
        binding, count = self._slot(feed.slot).binding, len(feed.tokens)
        inputs: dict[str, Array] = {
            "hidden": self._embedding[None, list(feed.tokens)].astype(np.float32),
            "rows": np.arange(count - feed.outputs, count, dtype=np.int64),
            "last": np.array([feed.end - 1], np.int32),
            "length": np.array(feed.end, np.int32),
        }
        if self._slopes is not None:
            distances = np.arange(feed.end) - np.arange(feed.start, feed.end)[:, None]
            inputs["bias"] = self._slopes[None, :, None, None] * distances.astype(np.float32)
        for name, array in (inputs | self._tables).items():
            binding.bind_input(name, *_address(array))
        logits = np.empty((1, feed.outputs, self.vocab_size), np.float32)
        binding.bind_output("logits", *_address(logits))
        self._session.run_with_iobinding(binding)
        return logits.reshape(feed.outputs, self.vocab_size)

    def _slot(self, index: int) -> _Slot:
        if index not in self._slots:
            memory = untouched_zeros(self.bytes_per_token * self.window)
            cache = memory.view(np.float32).reshape(self._cache_shape)
            binding = self._session.io_binding()
            for name, part in zip(self._cache_names, cache, strict=True):
                binding.bind_input(name, *_address(part))
                binding.bind_output(f"new.{name}", *_address(part))
            self._slots[index] = _Slot(cache, binding)
        return self._slots[index]


def _address(array: Array) -> tuple[str, int, type, tuple[int, ...], int]:
    return "cpu", 0, array.dtype.type, array.shape, array.ctypes.data


def _open_session(converted: Converted, threads: int) -> Any:
    silence_libraries()
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 4  # failures reach us as exceptions
    # Long enough to bridge two operators. Longer spinning takes a core from the reply being written, and
    # from the user's compiler.
    options.add_session_config_entry("session.intra_op.spin_duration_us", "100")
    options.add_session_config_entry("session.model_external_initializers_file_folder_path", str(converted.folder))
    return onnxruntime.InferenceSession(converted.graph, options, providers=["CPUExecutionProvider"])
