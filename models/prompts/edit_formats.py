"""Lays out the prompts of next-edit models, which rewrite the region around the cursor. Control tokens tell which."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from ..tokens.tokenizer import Part
from .infill import ControlIds
from .prompt import Prompt
from .prompt_format import PromptFormat

_MAX_PROMPT_TOKENS = 2048  # A CPU is too slow to prefill more.
_ADDED_TOKENS = 128  # how much longer than the region its rewrite may be
_CURSOR = "<|user_cursor|>"
_MARKERS = ("<<<<<<<", "=======", ">>>>>>>", "<|", "|>", "<[fim-", "<[end", "<filename>", "</s>", "NO_EDITS")


@dataclass(frozen=True)
class Diff:
    path: str
    row: int
    before: str  # Each text here is whole lines, with their line ends.
    after: str


@dataclass(frozen=True)
class Region:
    path: str
    prefix: str
    text: str
    suffix: str
    original: str  # `text` before the latest edit
    cursor: int  # an offset into `text`
    history: Sequence[Diff]  # the newest last


@dataclass(frozen=True)
class EditFormat:
    needs: tuple[str, ...]  # the control tokens that identify the format
    lay_out: Callable[[ControlIds, Region], list[Part]]
    ends: tuple[str, ...]  # control tokens
    end_text: str

    def prompt(self, model: PromptFormat, region: Region) -> tuple[Prompt, int] | None:
        """Gives the prompt and the most tokens for the reply, or None if even the bare region does not fit."""
        copy = model.checked(model.tokenizer.encode(region.text, is_start=False))
        max_tokens = len(copy) + _ADDED_TOKENS
        while True:
            ids = [*model.start_ids, *model.tokenizer.encode_template(self.lay_out(model.control_ids, region))]
            if len(ids) <= min(_MAX_PROMPT_TOKENS, model.window - max_tokens):
                stop_ids = model.stop_ids_with(self.ends)
                # Most of the reply copies the region, so the region is its draft.
                prompt = Prompt(model.checked(ids), len(ids), stop_ids, stop_text=self.end_text, following=copy)
                return prompt, max_tokens
            if not (region.prefix or region.suffix or len(region.history) > 1):
                return None
            region = _with_less_context(region)


def choose_edit_format(ids: ControlIds) -> EditFormat | None:
    return next((layout for layout in _FORMATS if all(name in ids for name in layout.needs)), None)


def rewritten(region: Region, reply: str) -> str | None:
    """Gives the region as the model would have it, or None if its reply leaks a part of the format."""
    text = reply.replace(_CURSOR, "", _CURSOR not in region.text)
    return None if any(text.count(marker) > region.text.count(marker) for marker in _MARKERS) else text


def has_markers(region: Region) -> bool:
    """Tells whether the user's own text would be read as part of a format, as a merge conflict would."""
    return any(marker in region.text for marker in ("<<<<<<< ", "\n=======\n", ">>>>>>> ", _CURSOR, "</s>"))


def _with_less_context(region: Region) -> Region:
    above, below = region.prefix.splitlines(keepends=True), region.suffix.splitlines(keepends=True)
    prefix, suffix = "".join(above[(len(above) + 1) // 2 :]), "".join(below[: len(below) // 2])
    return replace(region, prefix=prefix, suffix=suffix, history=region.history[len(region.history) // 2 :])


def _sweep(ids: ControlIds, region: Region) -> list[Part]:
    blocks = [
        *(f"{diff.path}.diff\noriginal:\n{diff.before}updated:\n{diff.after}" for diff in region.history),
        f"original/{region.path}\n{region.original}",
        f"current/{region.path}\n{region.text}",
        f"updated/{region.path}\n",
    ]
    return [part for block in blocks for part in (ids["<|file_sep|>"], block)]


def _zeta2(ids: ControlIds, region: Region) -> list[Part]:
    history = "".join(map(_unified, region.history))
    marked = region.text[: region.cursor] + _CURSOR + region.text[region.cursor :]
    own = f"<filename>{region.path}\n{region.prefix}<<<<<<< CURRENT\n{marked}=======\n"
    return [
        *(ids["<[fim-suffix]>"], f"\n{region.suffix}"),
        *(ids["<[fim-prefix]>"], f"<filename>edit_history\n{history}\n{own}", ids["<[fim-middle]>"]),
    ]


def _unified(diff: Diff) -> str:
    old, new = diff.before.split("\n")[:-1], diff.after.split("\n")[:-1]
    heading = f"--- a/{diff.path}\n+++ b/{diff.path}\n@@ -{diff.row + 1},{len(old)} +{diff.row + 1},{len(new)} @@\n"
    return heading + "".join([*(f"-{line}\n" for line in old), *(f"+{line}\n" for line in new)])


_FORMATS = (
    EditFormat(("<[fim-suffix]>", "<[fim-prefix]>", "<[fim-middle]>"), _zeta2, (), ">>>>>>> UPDATED"),
    EditFormat(("<|file_sep|>",), _sweep, ("<|file_sep|>", "<|endoftext|>"), "</s>"),
)
