"""Captures decode steps as CUDA graphs, which needs steps whose shapes and addresses never change."""

import threading
from collections.abc import Callable, Sequence
from functools import partial

import torch
from torch import Tensor

from ..runner import Feed
from .decoder import Decoder, attend

Step = Callable[[], Tensor]
Capture = Callable[[Step], Step]
"""Captures a step, which it may run several times to do so, and returns a function that replays it."""

_SHORTEST_SPAN = 256
_CAPTURING = threading.Lock()  # a capture begins by synchronising the device, which would spoil another under way


class CudaGraphs:
    """Implements `Capture`. Its graphs share scratch memory, so read one's result before replaying another."""

    def __init__(self, device: torch.device) -> None:
        self._device = device
        self._pool = torch.cuda.graph_pool_handle()
        self._stream = torch.cuda.Stream(device)

    def __call__(self, step: Step) -> Step:
        # The current device is a setting of each thread, so it is named at every use.
        with _CAPTURING, torch.cuda.device(self._device):
            self._stream.wait_stream(torch.cuda.current_stream())
            with torch.cuda.stream(self._stream):
                step()  # kernels set up their workspaces on first use, which a capture forbids
            torch.cuda.current_stream().wait_stream(self._stream)
            graph = torch.cuda.CUDAGraph()
            # Thread-local, because a chat model's engine may be using the GPU meanwhile.
            with torch.cuda.graph(graph, pool=self._pool, stream=self._stream, capture_error_mode="thread_local"):
                result = step()

        def replay() -> Tensor:
            with torch.cuda.device(self._device):
                graph.replay()
            return result

        return replay


class StaticDecodeSteps:
    """Runs decode steps of fixed shape: one slot or all of them, over a length rounded up to a power of two.

    Either way it reads the KV cache through a view, with no copy. A slot with no feed is a padding row:
    it writes to the spare position past the window, and its logits are dropped.
    """

    def __init__(self, decoder: Decoder, cache: Sequence[Tensor], capture: Capture) -> None:
        self._decoder, self._cache, self._capture = decoder, cache, capture
        self._slots = len(cache[0])
        # Rows: each slot's token, its position, and where its key and value go.
        self._inputs = torch.zeros((3, self._slots), dtype=torch.int64, device=decoder.devices[0])
        self._replays: dict[tuple[range, int], Step] = {}

    def run(self, feeds: Sequence[Feed]) -> Tensor:
        """Runs feeds of one token each, and returns logits of the shape [feeds, vocab]."""
        inputs = [(0, 0, self._decoder.window)] * self._slots
        for feed in feeds:
            inputs[feed.slot] = feed.tokens[0], feed.start, feed.start
        self._inputs.copy_(torch.tensor(inputs).T)

        slots = range(feeds[0].slot, feeds[0].slot + 1) if len(feeds) == 1 else range(self._slots)
        span = max(_SHORTEST_SPAN, 1 << max(feed.start for feed in feeds).bit_length())
        key = slots, min(span, self._decoder.window)
        if key not in self._replays:
            self._replays[key] = self._capture(partial(self._step, *key))
        return self._replays[key]()[[slots.index(feed.slot) for feed in feeds]]

    def _step(self, slots: range, span: int) -> Tensor:
        decoder = self._decoder
        tokens, positions, places = self._inputs[:, slots.start : slots.stop]
        mask = decoder.mask(positions[:, None], span)

        def attend_in_place(layer: int, queries: Tensor, keys_values: Tensor) -> Tensor:
            cache = self._cache[layer][slots.start : slots.stop]  # [slots, 2, kv_heads, positions, size]
            new = keys_values[:, :, :, None]
            cache.scatter_(3, places.view(-1, 1, 1, 1, 1).expand_as(new), new)
            return attend(queries[:, None], cache[..., :span, :], mask)

        return decoder.logits(decoder.hidden(tokens, positions, attend_in_place))
