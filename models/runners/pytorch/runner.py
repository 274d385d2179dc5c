"""Runs our torch decoder: in half precision on a GPU, or in float32 as the reference."""

import logging
from collections import Counter, defaultdict
from collections.abc import Sequence

import torch
from torch import Tensor

from ...errors import first_line
from ...footprint import within_main_memory
from ..runner import CPU_CHUNK_TOKENS, DRAFT_TOKENS, GPU_CHUNK_TOKENS, Feed, Logits, pages_for, pool_pages, split_logits
from .cuda_graphs import Capture, RecordedSteps
from .decoder import Decoder
from .errors import typed_errors
from .in_place_attention import MAX_TOKENS, InPlaceAttention
from .paged_attention import GATHERED_SPAN, PagedDecoder, Shape, output_rows

_log = logging.getLogger(__name__)

# How far a trial may differ from the plain step, as a share of the largest logit. Half-precision kernels round a
# little differently for each shape, but a stale token, position or key is off by the size of the logits themselves.
_TOLERANCE = 0.05
_GRAPHS_OFF = "CUDA graphs are off (%s). Decoding will be slower."


class TorchRunner:
    def __init__(
        self, decoder: Decoder, cache_bytes: int, capture: Capture | None = None, *, in_place: bool = False
    ) -> None:
        """With `capture`, steps run as CUDA graphs, and with `in_place`, they gather no long context.

        Each is used only if a trial matches the plain step, and needs all the layers to be on one device.
        """
        spec = decoder.spec
        self.vocab_size, self.window = spec.vocab_size, decoder.window
        self.bytes_per_token = spec.cache_values * decoder.dtype.itemsize
        for device, layers in Counter(decoder.devices).items():
            if device.type == "cuda":  # leave half of what is free for activations and graphs
                cache_bytes = min(cache_bytes, torch.cuda.mem_get_info(device)[0] // 2 * spec.layers // layers)
            else:
                cache_bytes = within_main_memory(cache_bytes)
        self.pages = pool_pages(cache_bytes, self.bytes_per_token, self.window)
        self.chunk_tokens = CPU_CHUNK_TOKENS if decoder.devices[0].type == "cpu" else GPU_CHUNK_TOKENS
        self.draft_tokens = DRAFT_TOKENS
        self._decoder, self._paged = decoder, PagedDecoder(decoder, self.pages)
        self._recorded = None if capture is None else self._if_correct(RecordedSteps(self._paged, capture))
        if in_place and self.window > 2 * GATHERED_SPAN and any(map(decoder.has_plain_attention, range(spec.layers))):
            self._try_in_place()

    @property
    def replays(self) -> bool:
        return self._recorded is not None

    @property
    def attends_in_place(self) -> bool:
        return self._paged.in_place is not None

    @torch.no_grad()
    @typed_errors()
    def step(self, feeds: Sequence[Feed]) -> list[Logits]:
        self._paged.clear_new_pages(feeds)
        # Single tokens and drafts share one batch. Each prompt chunk has its own, or they would be padded to its size.
        batches: defaultdict[int | None, list[int]] = defaultdict(list)
        for at, feed in enumerate(feeds):
            batches[None if len(feed.tokens) <= MAX_TOKENS else at].append(at)
        results: dict[int, Logits] = {}
        for indices in batches.values():
            batch = [feeds[at] for at in indices]
            results |= zip(indices, split_logits(self._logits(batch).cpu().numpy(), batch), strict=True)
        return [results[at] for at in range(len(feeds))]

    @typed_errors()
    def copy(self, source: int, target: int) -> None:
        self._paged.copy(source, target)

    def forget(self, pages: Sequence[int]) -> None:
        """Does nothing, since the pool is one block of memory."""

    def _logits(self, feeds: Sequence[Feed]) -> Tensor:
        if self._recorded is not None:
            try:
                return self._decoder.logits(self._recorded.hidden(feeds))
            except RuntimeError as error:  # the graph for a new shape is recorded when it is first needed
                _log.warning(_GRAPHS_OFF, first_line(error))
                self._recorded = None
        return self._eager(feeds)

    def _eager(self, feeds: Sequence[Feed]) -> Tensor:
        shape = Shape.of(feeds)
        hidden = self._paged.hidden(self._paged.inputs(feeds, shape), shape, output_rows(feeds, shape))
        return self._decoder.logits(hidden)

    @torch.no_grad()
    def _try_in_place(self) -> None:
        """The trial has one feed and then two, so that both kernels are compiled before a user waits for one."""
        _log.info("Compiling the attention kernel")
        tokens = [at * at % self.vocab_size for at in range(GATHERED_SPAN + 8)]
        pages = range(pages_for(len(tokens)), 0, -1)
        last = Feed(pages, GATHERED_SPAN + 5, tokens[-3:], outputs=3)
        batches = [last], [Feed([0], 0, tokens[:2]), last]
        self._eager([Feed(pages, 0, tokens)])
        gathered = torch.cat([self._eager(batch) for batch in batches])
        self._paged.in_place = InPlaceAttention(self.pages)
        try:
            found = [self._eager(batch) for batch in batches]  # This compiles, which is best kept out of a capture.
            if self._recorded is not None:
                found = [self._decoder.logits(self._recorded.hidden(batch)) for batch in batches]
            if _agrees(torch.cat(found), gathered):
                return
            fault = "its result is wrong"
        except Exception as error:  # The compiler needs Triton and a C compiler, and fails in many ways without them.
            fault = first_line(error)
        _log.warning("The attention kernel is off (%s). Decoding after a long prompt will be slower.", fault)
        self._paged.in_place = None
        if self._recorded is not None:
            self._recorded.forget_spans_over(GATHERED_SPAN)

    @torch.no_grad()
    def _if_correct(self, recorded: RecordedSteps) -> RecordedSteps | None:
        """Returns `recorded` if it matches the eager step. Varying the position exposes inputs frozen at capture."""
        tokens = [self.vocab_size * part // 8 for part in range(1, 8)]
        cuts = [(0, 1), (1, 2), (2, 4), (4, 7)]
        try:
            hidden = [recorded.hidden([Feed([0], start, tokens[start:end], end - start)]) for start, end in cuts]
            replayed = self._decoder.logits(torch.cat(hidden))
            eager = self._eager([Feed([0], 0, tokens, outputs=len(tokens))])
            if _agrees(replayed, eager):
                return recorded
            fault = "a replay differs from the eager step"
        except RuntimeError as error:
            fault = first_line(error)
        _log.warning(_GRAPHS_OFF, fault)
        return None


def _agrees(logits: Tensor, expected: Tensor) -> bool:
    return bool((logits - expected).abs().max() <= _TOLERANCE * expected.abs().max())
