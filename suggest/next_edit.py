"""Has a next-edit model rewrite the region around the cursor."""

import asyncio
from contextlib import aclosing, suppress

from ..engine.backend import Priority, Sampling
from ..masking.requests import masked_region_request, restored_region
from ..models.prompts.edit_formats import Diff, Region, choose_edit_format, has_markers, rewritten
from ..protocol import RegionRequest
from ..text import with_line_feeds
from .request import CompletionModel


async def rewrite_region(body: RegionRequest, model: CompletionModel) -> str | None:
    """Gives None if the model proposes no change, or its reply is cut short, leaks markers or changes a secret."""
    masked = await asyncio.to_thread(masked_region_request, body, (), model.owner)
    return restored_region(masked, await _rewritten(masked.message, model))


async def _rewritten(body: RegionRequest, model: CompletionModel) -> str | None:
    history = [Diff(_one_line(diff.path), diff.row, diff.before, diff.after) for diff in body.history]
    region = Region(_one_line(body.path), body.prefix, body.region, body.suffix, body.original, body.cursor, history)
    layout = choose_edit_format(model.prompt_format.control_ids)
    if layout is None or has_markers(region):
        return None
    if (fitted := await asyncio.to_thread(layout.prompt, model.prompt_format, region)) is None:
        return None
    prompt, max_tokens = fitted
    reply, pieces = "", model.backend.generate(prompt, Sampling(max_tokens=max_tokens, priority=Priority.CHAT))
    with suppress(TimeoutError):
        async with asyncio.timeout(model.deadline_s), aclosing(pieces):
            async for piece in pieces:
                reply += piece.text
                if piece.finish is not None and piece.finish.reason == "stop":
                    return rewritten(region, with_line_feeds(reply))
    return None


def _one_line(path: str) -> str:
    return " ".join(path.splitlines())
