"""Runs the torch decoder over a paged KV cache, for a batch that is padded to a rectangle."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from ..runner import PAGE_TOKENS, Feed, pages_for
from .decoder import Decoder
from .in_place_attention import MAX_FEEDS, MAX_TOKENS, InPlaceAttention

GATHERED_SPAN = 256  # Gathering this many positions costs little, so they are never attended to in place.


class Shape(NamedTuple):
    """The size of a padded batch."""

    feeds: int
    tokens: int  # in each feed
    span: int  # cached positions that each feed attends to

    @classmethod
    def of(cls, feeds: Sequence[Feed]) -> "Shape":
        return cls(len(feeds), max(len(feed.tokens) for feed in feeds), max(feed.end for feed in feeds))


class PagedDecoder:
    """Each layer's cache has one row for each position of each page, and two more rows for padding.

    Padding tokens write to the last row. Padding positions read the one before it, which stays zero, because a stale
    NaN under the mask would still spoil the result.

    Attention gathers a copy of each feed's context. For a few tokens after a long context, that copy would be most of
    the work, so `in_place` takes over if it is set.
    """

    def __init__(self, decoder: Decoder, pages: int) -> None:
        self.decoder, self._zero_row = decoder, pages * PAGE_TOKENS
        shape = (self._zero_row + 2, 2, decoder.spec.kv_heads, decoder.spec.head_size)
        self.cache = [_zeros(shape, device, decoder.dtype) for device in decoder.devices]
        self.in_place: InPlaceAttention | None = None

    def copy(self, source: int, target: int) -> None:
        for layer in self.cache:
            pages = layer[: self._zero_row].unflatten(0, (-1, PAGE_TOKENS))
            pages[target] = pages[source]

    def clear_new_pages(self, feeds: Sequence[Feed]) -> None:
        """Attention in place reads the whole of a feed's last page, whose earlier use may have left a NaN."""
        for feed in feeds if self.in_place else ():
            if (last := pages_for(feed.end) - 1) * PAGE_TOKENS >= feed.start:
                first_row = feed.pages[last] * PAGE_TOKENS
                torch._foreach_zero_([layer[first_row : first_row + PAGE_TOKENS] for layer in self.cache])

    def inputs(self, feeds: Sequence[Feed], shape: Shape) -> Tensor:
        """Packs each feed's tokens, their positions, the cache rows that they write, and the rows that they read."""
        tokens, positions = np.zeros((2, shape.feeds, shape.tokens), np.int64)
        writes = np.full_like(tokens, self._zero_row + 1)
        reads = np.full((shape.feeds, shape.span), self._zero_row, np.int64)
        for at, feed in enumerate(feeds):
            count = len(feed.tokens)
            rows = (np.array(feed.pages)[:, None] * PAGE_TOKENS + np.arange(PAGE_TOKENS)).ravel()[: feed.end]
            tokens[at, :count], positions[at, :count] = feed.tokens, range(feed.start, feed.end)
            writes[at, :count], reads[at, : feed.end] = rows[feed.start :], rows
        return torch.from_numpy(np.concatenate([tokens, positions, writes, reads], axis=1))

    def hidden(self, inputs: Tensor, shape: Shape, wanted: Tensor | None = None) -> Tensor:
        """Returns the last layer's output for the `wanted` rows, or for all `shape.feeds * shape.tokens` of them."""
        decoder, parts = self.decoder, [shape.tokens] * 3 + [shape.span]
        on_device = {device: inputs.to(device).split(parts, dim=1) for device in set(decoder.devices)}
        masks = {device: decoder.mask(positions, shape.span) for device, (_, positions, _, _) in on_device.items()}
        tokens, positions, _, rows = on_device[decoder.devices[0]]
        is_decoding = shape.feeds <= MAX_FEEDS and shape.tokens <= MAX_TOKENS and shape.span > GATHERED_SPAN
        in_place = None
        if self.in_place is not None and is_decoding:
            in_place = self.in_place.for_step(positions, rows[:, ::PAGE_TOKENS] // PAGE_TOKENS)

        def attend_to_pages(layer: int, queries: Tensor, keys_values: Tensor) -> Tensor:
            cache, (_, _, writes, reads) = self.cache[layer], on_device[decoder.devices[layer]]
            cache[writes] = keys_values.unflatten(0, writes.shape)
            if in_place is not None and decoder.has_plain_attention(layer):
                return in_place(queries.unflatten(0, writes.shape), cache)
            context = cache[reads].permute(0, 2, 3, 1, 4)  # [feeds, 2, kv_heads, span, size]
            return decoder.attend(layer, queries.unflatten(0, writes.shape), context, masks[decoder.devices[layer]])

        return decoder.hidden(tokens.flatten(), positions.flatten(), attend_to_pages, wanted)


def output_rows(feeds: Sequence[Feed], shape: Shape) -> Tensor:
    """Lists the rows of a padded batch that need logits."""
    ends = ((at * shape.tokens + len(feed.tokens), feed.outputs) for at, feed in enumerate(feeds))
    return torch.tensor([row for end, outputs in ends for row in range(end - outputs, end)], dtype=torch.int64)


def _zeros(shape: tuple[int, ...], device: torch.device, dtype: torch.dtype) -> Tensor:
    if device.type != "cpu":
        return torch.zeros(shape, device=device, dtype=dtype)
    # numpy's zeros take up memory only where they are written.
    return torch.from_numpy(np.zeros(math.prod(shape) * dtype.itemsize, np.uint8)).view(dtype).view(shape)
