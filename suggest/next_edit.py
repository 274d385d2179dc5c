"""Has a next-edit model rewrite the region around the cursor. Its control tokens tell which format it reads."""

import asyncio
from collections.abc import Callable
from contextlib import aclosing, suppress
from dataclasses import dataclass

from ..engine.backend import Priority, Sampling
from ..masking.requests import masked_region_request, restored_region
from ..models.prompts.infill import ControlIds
from ..models.prompts.prompt import Prompt
from ..models.prompts.prompt_format import PromptFormat
from ..models.tokens.tokenizer import Part
from ..protocol import PastEdit, RegionRequest
from ..text import with_line_feeds
from .request import CompletionModel

_MAX_PROMPT_TOKENS = 2048  # A CPU is too slow to prefill more.
_ADDED_TOKENS = 128  # how much longer than the region its rewrite may be
_CURSOR = "<|user_cursor|>"
_MARKERS = ("<<<<<<<", "=======", ">>>>>>>", "<|", "|>", "<[fim-", "<[end", "<filename>", "</s>", "NO_EDITS")


@dataclass(frozen=True)
class EditFormat:
    needs: tuple[str, ...]  # the control tokens that identify the format
    lay_out: Callable[[ControlIds, RegionRequest], list[Part]]
    ends: tuple[str, ...]  # control tokens
    end_text: str

    def prompt(self, model: PromptFormat, request: RegionRequest) -> tuple[Prompt, int] | None:
        """Gives the prompt and the most tokens for the reply, or None if even the bare region does not fit."""
        copy = model.checked(model.tokenizer.encode(request.region, is_start=False))
        max_tokens = len(copy) + _ADDED_TOKENS
        while True:
            ids = [*model.start_ids, *model.tokenizer.encode_template(self.lay_out(model.control_ids, request))]
            if len(ids) <= min(_MAX_PROMPT_TOKENS, model.window - max_tokens):
                stop_ids = model.stop_ids_with(self.ends)
                # Most of the reply copies the region, so the region is its draft.
                prompt = Prompt(model.checked(ids), len(ids), stop_ids, stop_text=self.end_text, following=copy)
                return prompt, max_tokens
            if not (request.prefix or request.suffix or len(request.history) > 1):
                return None
            request = _with_less_context(request)


async def rewrite_region(request: RegionRequest, model: CompletionModel) -> str | None:
    """Gives None if the model proposes no change, or its reply is cut short, leaks markers or changes a secret."""
    masked = await asyncio.to_thread(masked_region_request, request, (), model.owner)
    return restored_region(masked, await _rewritten(masked.message, model))


async def _rewritten(request: RegionRequest, model: CompletionModel) -> str | None:
    layout = choose_edit_format(model.prompt_format.control_ids)
    if layout is None or _has_markers(request):
        return None
    if (fitted := await asyncio.to_thread(layout.prompt, model.prompt_format, request)) is None:
        return None
    prompt, max_tokens = fitted
    reply, pieces = "", model.backend.generate(prompt, Sampling(max_tokens=max_tokens, priority=Priority.CHAT))
    with suppress(TimeoutError):
        async with asyncio.timeout(model.deadline_s), aclosing(pieces):
            async for piece in pieces:
                reply += piece.text
                if piece.finish is not None and piece.finish.reason == "stop":
                    return _without_markers(request, with_line_feeds(reply))
    return None


def choose_edit_format(ids: ControlIds) -> EditFormat | None:
    return next((layout for layout in _FORMATS if all(name in ids for name in layout.needs)), None)


def _without_markers(request: RegionRequest, reply: str) -> str | None:
    """Gives the region as the model would have it, or None if its reply leaks a part of the format."""
    text = reply.replace(_CURSOR, "", _CURSOR not in request.region)
    return None if any(text.count(marker) > request.region.count(marker) for marker in _MARKERS) else text


def _has_markers(request: RegionRequest) -> bool:
    """Tells whether the user's own text would be read as part of a format, as a merge conflict would."""
    return any(marker in request.region for marker in ("<<<<<<< ", "\n=======\n", ">>>>>>> ", _CURSOR, "</s>"))


def _with_less_context(request: RegionRequest) -> RegionRequest:
    above, below = request.prefix.splitlines(keepends=True), request.suffix.splitlines(keepends=True)
    prefix, suffix = "".join(above[(len(above) + 1) // 2 :]), "".join(below[: len(below) // 2])
    history = request.history[len(request.history) // 2 :]
    return request.model_copy(update={"prefix": prefix, "suffix": suffix, "history": history})


def _sweep(ids: ControlIds, request: RegionRequest) -> list[Part]:
    path = _one_line(request.path)
    blocks = [
        *(f"{_one_line(diff.path)}.diff\noriginal:\n{diff.before}updated:\n{diff.after}" for diff in request.history),
        f"original/{path}\n{request.original}",
        f"current/{path}\n{request.region}",
        f"updated/{path}\n",
    ]
    return [part for block in blocks for part in (ids["<|file_sep|>"], block)]


def _zeta2(ids: ControlIds, request: RegionRequest) -> list[Part]:
    history = "".join(map(_unified, request.history))
    marked = request.region[: request.cursor] + _CURSOR + request.region[request.cursor :]
    own = f"<filename>{_one_line(request.path)}\n{request.prefix}<<<<<<< CURRENT\n{marked}=======\n"
    return [
        *(ids["<[fim-suffix]>"], f"\n{request.suffix}"),
        *(ids["<[fim-prefix]>"], f"<filename>edit_history\n{history}\n{own}", ids["<[fim-middle]>"]),
    ]


def _unified(diff: PastEdit) -> str:
    old, new = diff.before.split("\n")[:-1], diff.after.split("\n")[:-1]
    path = _one_line(diff.path)
    heading = f"--- a/{path}\n+++ b/{path}\n@@ -{diff.row + 1},{len(old)} +{diff.row + 1},{len(new)} @@\n"
    return heading + "".join([*(f"-{line}\n" for line in old), *(f"+{line}\n" for line in new)])


def _one_line(path: str) -> str:
    return " ".join(path.splitlines())


_FORMATS = (
    EditFormat(("<[fim-suffix]>", "<[fim-prefix]>", "<[fim-middle]>"), _zeta2, (), ">>>>>>> UPDATED"),
    EditFormat(("<|file_sep|>",), _sweep, ("<|file_sep|>", "<|endoftext|>"), "</s>"),
)
