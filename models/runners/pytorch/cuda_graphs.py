"""Captures steps as CUDA graphs, which needs steps whose shapes and addresses never change."""

import gc
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial

import torch
from torch import Tensor

from ..runner import Feed
from .paged_attention import PagedDecoder, Shape, output_rows

Step = Callable[[], Tensor]
Capture = Callable[[Step], Step]
"""Captures a step, which it may run several times to do so, and returns a function that replays it."""

_SHORTEST_SPAN = 256
_CAPTURING = threading.Lock()  # a capture begins by synchronising the device, which would spoil another under way


@contextmanager
def without_garbage_collection() -> Iterator[None]:
    """Collects beforehand instead, since freeing an older graph during a capture would spoil that capture."""
    was_enabled = gc.isenabled()
    gc.collect()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


class CudaGraphs:
    """Implements `Capture`. Its graphs share scratch memory, so read one's result before replaying another."""

    def __init__(self, device: torch.device) -> None:
        self._device = device
        self._pool = torch.cuda.graph_pool_handle()
        self._stream = torch.cuda.Stream(device)

    def __call__(self, step: Step) -> Step:
        # The current device is a setting of each thread, so it is named at every use.
        with _CAPTURING, without_garbage_collection(), torch.cuda.device(self._device):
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


class RecordedSteps:
    """Pads each batch up to one of a few shapes (buckets), and records a graph when it first meets a shape.

    A graph reads its tokens and pages from a tensor, so it serves any sequences.
    """

    def __init__(self, paged: PagedDecoder, capture: Capture) -> None:
        self._paged, self._capture = paged, capture
        self._graphs: dict[Shape, tuple[Tensor, Step]] = {}

    def forget_spans_over(self, span: int) -> None:
        self._graphs = {shape: graph for shape, graph in self._graphs.items() if shape.span <= span}

    def hidden(self, feeds: Sequence[Feed]) -> Tensor:
        """Returns the last layer's output for the tokens that need logits."""
        decoder, exact = self._paged.decoder, Shape.of(feeds)
        span = min(max(_SHORTEST_SPAN, _power_above(exact.span, 2)), decoder.window)
        shape = Shape(_power_above(exact.feeds, 2), _power_above(exact.tokens, 4 if exact.tokens < 64 else 2), span)
        inputs = self._paged.inputs(feeds, shape)
        if shape not in self._graphs:
            static = inputs.to(decoder.devices[0], copy=True)
            self._graphs[shape] = static, self._capture(partial(self._paged.hidden, static, shape))
        static, replay = self._graphs[shape]
        static.copy_(inputs)
        return replay()[output_rows(feeds, shape)]


def _power_above(size: int, base: int) -> int:
    power = 1
    while power < size:
        power *= base
    return power
