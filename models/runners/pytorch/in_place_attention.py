"""Attends to a sequence's pages where they lie in the pool, with torch's FlexAttention. Each page is one of its blocks.

The kernel is compiled for each shape, which takes seconds. So it gets only two shapes, and both are compiled at start.
"""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional
from torch.nn.attention.flex_attention import BlockMask, FlexKernelOptions, flex_attention

from ..runner import PAGE_TOKENS

MAX_FEEDS = 16
MAX_TOKENS = 16  # in a feed
_QUERY_BLOCK = 256  # A GPU kernel needs one block to hold the tokens of all the query heads that share a KV head.

Attention = Callable[[Tensor, Tensor], Tensor]
"""Maps queries [feeds, tokens, heads, size] and a layer's cache to [feeds * tokens, heads * size]."""


class InPlaceAttention:
    def __init__(self, pages: int) -> None:
        self._pages = pages
        # Without isolation, a few changes of model would use up torch's limit on the shapes of one function.
        self._kernel: Callable[..., Tensor] = torch.compile(  # type: ignore[call-overload]
            _attend, dynamic=False, fullgraph=True, isolate_recompiles=True
        )

    def for_step(self, positions: Tensor, tables: Tensor) -> Attention:
        """Takes the tokens' positions [feeds, tokens], and each feed's pages in order. Padding is `pages` there."""
        (feeds, tokens), pages = positions.shape, self._pages
        spare_feeds = 0 if feeds == 1 else MAX_FEEDS - feeds
        positions = functional.pad(positions, (0, MAX_TOKENS - tokens, 0, spare_feeds))
        positions = positions.clone(memory_format=torch.contiguous_format)  # Other strides would be compiled again.
        tables = functional.pad(tables, (0, pages - tables.shape[1], 0, spare_feeds), value=pages)
        # Each page's first position in each feed. A feed sees none of a page that is not its own.
        firsts = torch.arange(0, pages * PAGE_TOKENS, PAGE_TOKENS, device=tables.device).expand_as(tables)
        starts = tables.new_full((len(tables), pages + 1), pages * PAGE_TOKENS).scatter_(1, tables, firsts)
        counts = (tables < pages).sum(dim=1, dtype=torch.int32)[:, None, None]
        blocks = tables.clamp(max=pages - 1).int()[:, None, None]

        def attend(queries: Tensor, cache: Tensor) -> Tensor:
            padded = queries.new_zeros((len(tables), queries.shape[2], MAX_TOKENS, queries.shape[3]))
            padded[:feeds, :, :tokens] = queries.transpose(1, 2)
            # Query heads that share a KV head are passed as extra tokens. Torch's fastest kernel takes no group of 7.
            grouped = padded.view(len(tables), cache.shape[2], -1, queries.shape[3])
            attended = self._kernel(grouped, cache[: pages * PAGE_TOKENS], positions, starts, counts, blocks)
            return attended.reshape(padded.shape)[:feeds, :, :tokens].transpose(1, 2).reshape(feeds * tokens, -1)

        return attend


def _attend(
    queries: Tensor, cache: Tensor, positions: Tensor, starts: Tensor, counts: Tensor, blocks: Tensor
) -> Tensor:
    def is_visible(feed: Tensor, _head: Tensor, token: Tensor, row: Tensor) -> Tensor:
        return starts[feed, row // PAGE_TOKENS] + row % PAGE_TOKENS <= positions[feed, token % MAX_TOKENS]

    mask = BlockMask.from_kv_blocks(
        counts,
        blocks,
        BLOCK_SIZE=(_QUERY_BLOCK, PAGE_TOKENS),
        mask_mod=is_visible,
        seq_lengths=(queries.shape[2], len(cache)),
        compute_q_blocks=False,
    )
    keys, values = cache.permute(1, 2, 0, 3)[:, None]
    tiles: FlexKernelOptions = {"BLOCK_N": PAGE_TOKENS}  # A GPU kernel's own tiles would be larger than a page.
    return flex_attention(queries, keys, values, block_mask=mask, kernel_options=tiles)
