"""Runs our torch decoder over a preallocated KV cache: in half precision on a GPU, or float32 as the reference."""

import logging
import math
from collections import Counter
from collections.abc import Sequence
from itertools import accumulate

import torch
from torch import Tensor

from ...errors import first_line
from ..memory import untouched_zeros
from ..runner import CPU_CHUNK_TOKENS, DRAFT_TOKENS, GPU_CHUNK_TOKENS, MAX_SLOTS, Feed, Logits
from .cuda_graphs import Capture, StaticDecodeSteps
from .decoder import Decoder, attend

_log = logging.getLogger(__name__)

# How far a replay may differ from the eager step, as a share of the largest logit. Half-precision kernels round a
# little differently for each shape, but a stale token, position or key is off by the size of the logits themselves.
_REPLAY_TOLERANCE = 0.05
_GRAPHS_OFF = "CUDA graphs are off (%s). Decoding will be slower."


class TorchRunner:
    def __init__(self, decoder: Decoder, cache_bytes: int, capture: Capture | None = None) -> None:
        """With `capture`, decode steps run as CUDA graphs, provided that a trial matches the eager step."""
        spec = decoder.spec
        self.vocab_size = spec.vocab_size
        self.window = decoder.window
        self.bytes_per_token = spec.cache_values * decoder.dtype.itemsize
        for device, layers in Counter(decoder.devices).items():
            if device.type == "cuda":  # leave half of what is free for activations and graphs
                cache_bytes = min(cache_bytes, torch.cuda.mem_get_info(device)[0] // 2 * spec.layers // layers)
        self.slots = max(1, min(MAX_SLOTS, cache_bytes // (self.bytes_per_token * self.window)))
        self.chunk_tokens = CPU_CHUNK_TOKENS if decoder.devices[0].type == "cpu" else GPU_CHUNK_TOKENS
        self.draft_tokens = DRAFT_TOKENS
        self._decoder = decoder
        shape = (self.slots, 2, spec.kv_heads, self.window + 1, spec.head_size)
        self._cache = [_zeros(shape, device, decoder.dtype) for device in decoder.devices]
        self._written = [0] * self.slots
        self._static = None if capture is None else self._if_correct(StaticDecodeSteps(decoder, self._cache, capture))

    @property
    def replays(self) -> bool:
        return self._static is not None

    @torch.no_grad()
    def step(self, feeds: Sequence[Feed]) -> list[Logits]:
        for feed in feeds:
            self._written[feed.slot] = max(self._written[feed.slot], feed.end)
        logits = None
        if self._static is not None and all(len(feed.tokens) == feed.outputs == 1 for feed in feeds):
            try:
                logits = self._static.run(feeds)
            except RuntimeError as error:  # the graph for a new slot or span is captured when it is first needed
                _log.warning(_GRAPHS_OFF, first_line(error))
                self._static = None
        if logits is None:
            logits = self._eager(feeds)
        # Copies, so that keeping one feed's logits does not keep the whole batch's.
        return [part.numpy().copy() for part in logits.cpu().split([feed.outputs for feed in feeds])]

    def copy(self, source: int, target: int, length: int) -> None:
        self._written[target] = max(self._written[target], length)
        for layer in self._cache:
            layer[target, ..., :length, :] = layer[source, ..., :length, :]

    def release(self, slot: int) -> None:
        # Zero the slot: a static step reads past its length under a mask, and a masked NaN is still a NaN.
        for layer in self._cache:
            layer[slot, ..., : self._written[slot], :] = 0
        self._written[slot] = 0

    def _eager(self, feeds: Sequence[Feed]) -> Tensor:
        """Runs a step without CUDA graphs. The feeds are packed into one batch, and each attends over its own slot."""
        decoder = self._decoder
        lengths = [len(feed.tokens) for feed in feeds]
        tokens = self._indices([token for feed in feeds for token in feed.tokens])
        positions = self._indices([at for feed in feeds for at in range(feed.start, feed.end)])
        feed_positions = list(zip(feeds, positions.split(lengths), strict=True))
        masks = {
            device: [decoder.mask(own[None].to(device), feed.end) for feed, own in feed_positions]
            for device in set(decoder.devices)
        }

        def attend_by_slot(layer: int, queries: Tensor, keys_values: Tensor) -> Tensor:
            attended = []
            parts = zip(feeds, masks[queries.device], queries.split(lengths), keys_values.split(lengths), strict=True)
            for feed, mask, own_queries, new in parts:
                cache = self._cache[layer][feed.slot, ..., : feed.end, :]  # [2, kv_heads, positions, size]
                cache[..., feed.start :, :] = new.permute(1, 2, 0, 3)
                attended.append(attend(own_queries[None], cache[None], mask))
            return torch.cat(attended)

        ends = zip(feeds, accumulate(lengths), strict=True)
        rows = [row for feed, end in ends for row in range(end - feed.outputs, end)]
        return decoder.logits(decoder.hidden(tokens, positions, attend_by_slot, self._indices(rows)))

    def _indices(self, values: list[int]) -> Tensor:
        return torch.tensor(values, dtype=torch.int64, device=self._decoder.devices[0])

    @torch.no_grad()
    def _if_correct(self, static: StaticDecodeSteps) -> StaticDecodeSteps | None:
        """Returns `static` if it matches the eager step. Varying the position exposes inputs frozen at capture."""
        tokens = [self.vocab_size * part // 5 for part in range(1, 5)]
        slots = range(min(2, self.slots))
        self._written[: len(slots)] = [len(tokens)] * len(slots)
        try:
            alone = [static.run([Feed(0, at, [token])]) for at, token in enumerate(tokens)]
            together = [static.run([Feed(slot, at, [token]) for slot in slots])[-1:] for at, token in enumerate(tokens)]
            replayed = torch.stack([torch.cat(alone), torch.cat(together)])
            eager = self._eager([Feed(0, 0, tokens, outputs=len(tokens))])
            if (replayed - eager).abs().max() <= _REPLAY_TOLERANCE * eager.abs().max():
                return static
            fault = "a replay differs from the eager step"
        except RuntimeError as error:
            fault = first_line(error)
        finally:
            for slot in slots:
                self.release(slot)
        _log.warning(_GRAPHS_OFF, fault)
        return None


def _zeros(shape: tuple[int, ...], device: torch.device, dtype: torch.dtype) -> Tensor:
    if device.type != "cpu":
        return torch.zeros(shape, device=device, dtype=dtype)
    return torch.from_numpy(untouched_zeros(math.prod(shape) * dtype.itemsize)).view(dtype).view(shape)
