"""Has a next-edit model rewrite the region around the cursor."""

import asyncio
from contextlib import aclosing, suppress

from ..engine.backend import Priority, Sampling
from ..masking.requests import masked_region_request, restored_region
from ..models.prompts.prompt import Prompt
from ..models.prompts.prompt_format import PromptFormat
from ..protocol import RegionRequest
from ..text import with_line_feeds
from .edit_formats import CURSOR, EditFormat, choose_edit_format
from .request import CompletionModel

_MAX_PROMPT_TOKENS = 2048  # A CPU is too slow to prefill more.
_ADDED_TOKENS = 128  # how much longer than the region its rewrite may be
_MARKERS = ("<<<<<<<", "=======", ">>>>>>>", "<|", "|>", "<[fim-", "<[end", "<filename>", "</s>", "NO_EDITS")
_REFUSED = ("<<<<<<< ", "\n=======\n", ">>>>>>> ", "<|user_cursor", "<|marker_", "<|editable_region_", "</s>")


async def rewrite_region(request: RegionRequest, model: CompletionModel) -> str | None:
    """Gives None if the model proposes no change, or its reply is cut short, leaks markers or changes a secret."""
    masked = await asyncio.to_thread(masked_region_request, request, (), model.owner)
    return restored_region(masked, await _rewritten(masked.message, model))


async def _rewritten(request: RegionRequest, model: CompletionModel) -> str | None:
    layout = choose_edit_format(model.prompt_format.control_ids, model.edit_format)
    if layout is None or _has_markers(request):
        return None
    if (fitted := await asyncio.to_thread(_prompt, layout, model.prompt_format, request)) is None:
        return None
    prompt, max_tokens = fitted
    reply, pieces = "", model.backend.generate(prompt, Sampling(max_tokens=max_tokens, priority=Priority.CHAT))
    with suppress(TimeoutError):
        async with asyncio.timeout(model.deadline_s), aclosing(pieces):
            async for piece in pieces:
                reply += piece.text
                if piece.finish is not None and piece.finish.reason == "stop":
                    text = layout.read(request.region, with_line_feeds(reply))
                    return None if text is None else _without_markers(request, text)
    return None


def _prompt(layout: EditFormat, model: PromptFormat, request: RegionRequest) -> tuple[Prompt, int] | None:
    """Gives the prompt and the most tokens for the reply, or None if even the bare region does not fit."""
    copy = model.checked(model.tokenizer.encode(request.region, is_start=False))
    max_tokens = len(copy) + _ADDED_TOKENS
    while True:
        ids = [*model.start_ids, *model.tokenizer.encode_template(layout.lay_out(model.control_ids, request))]
        if len(ids) <= min(_MAX_PROMPT_TOKENS, model.window - max_tokens):
            stop_ids = model.stop_ids_with(layout.ends)
            # Most of the reply copies the region, so the region is its draft.
            prompt = Prompt(model.checked(ids), len(ids), stop_ids, stop_text=layout.end_text, following=copy)
            return prompt, max_tokens
        if not (request.prefix or request.suffix or len(request.history) > 1):
            return None
        request = _with_less_context(request)


def _without_markers(request: RegionRequest, reply: str) -> str | None:
    """Gives the region as the model would have it, or None if its reply leaks a part of the format."""
    text = reply.replace(CURSOR, "", CURSOR not in request.region)
    return None if any(text.count(marker) > request.region.count(marker) for marker in _MARKERS) else text


def _has_markers(request: RegionRequest) -> bool:
    """Tells whether the user's own text would be read as part of a format, as a merge conflict would."""
    return any(marker in request.region for marker in _REFUSED)


def _with_less_context(request: RegionRequest) -> RegionRequest:
    above, below = request.prefix.splitlines(keepends=True), request.suffix.splitlines(keepends=True)
    prefix, suffix = "".join(above[(len(above) + 1) // 2 :]), "".join(below[: len(below) // 2])
    history = request.history[len(request.history) // 2 :]
    return request.model_copy(update={"prefix": prefix, "suffix": suffix, "history": history})
