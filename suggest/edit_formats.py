"""The prompts and replies of the next-edit models.

Zeta 1 and Sweep v2 have Sweep's control tokens, and Zeta 2.1 has Zeta 2's, so only their names tell them apart.
"""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import accumulate

from ..errors import UsageError
from ..models.prompts.infill import ControlIds
from ..models.tokens.tokenizer import Part
from ..protocol import PastEdit, RegionRequest

CURSOR = "<|user_cursor|>"

_SEED_TOKENS = ("<[fim-suffix]>", "<[fim-prefix]>", "<[fim-middle]>")
_SEED_END = "<[end▁of▁sentence]>"
_ZETA1_START, _ZETA1_END = "<|editable_region_start|>", "<|editable_region_end|>"
_ZETA1_CURSOR = "<|user_cursor_is_here|>"
_ZETA1_INSTRUCTION = (  # The model was trained with these very words.
    "You are a code completion assistant and your task is to analyze user edits and then rewrite an excerpt that the "
    "user provides, suggesting the appropriate edits within the excerpt, taking into account the cursor location."
)
_BLOCK_MARKER = re.compile(r"<\|marker_(\d{1,4})\|>")
_MIN_BLOCK_LINES, _MAX_BLOCK_LINES = 6, 16
# A number that a letter follows is a size, as in `zeta-7b` and `zeta-2-4bit`.
_ZETA_NAME = re.compile(r"(?<![a-z])zeta(?![a-z])(?:[-_ :]?v?(\d)(?:[-._ ](\d))?(?![a-z\d]|\.\d+b))?")
# A version after the size is only the file's, as in `sweep-next-edit-1.5b.q8_0.v2.gguf`.
_LATER_SWEEP_NAME = re.compile(r"sweep[-_ a-z]*v([2-9])")
_CURE = "Use Sweep 0.5B or 1.5B, or Zeta 1, 2 or 2.1. If this model has the format of one of them, set --edit-format."


@dataclass(frozen=True)
class EditFormat:
    needs: tuple[str, ...]  # the control tokens that the model must have
    lay_out: Callable[[ControlIds, RegionRequest], list[Part]]
    ends: tuple[str, ...]  # control tokens
    end_text: str
    read: Callable[[str, str], str | None] = lambda region, reply: reply  # It gives the whole new region.


def named_format(names: Iterable[str]) -> str:
    """Gives the format of the first name that is a next-edit model's: "zeta" if it has no version, and "" if none is.

    Raises if that is a model whose format we lack, although its control tokens would pass.
    """
    for name in names:
        own = name.lower().rpartition("/")[2]
        if found := _LATER_SWEEP_NAME.search(own):
            raise _refusal(name, f"Sweep v{found[1]}")
        if "sweep" in own:
            return "sweep"
        if re.search(r"(?<![a-z])instinct(?![a-z])", own):
            raise _refusal(name, "Instinct")
        if found := _ZETA_NAME.search(own):
            version = ".".join(filter(None, found.groups())).removesuffix(".0")
            if version and f"zeta{version}" not in FORMATS:
                raise _refusal(name, f"Zeta {version}")
            return f"zeta{version}"
    return ""


def is_edit_model(name: str) -> bool:
    """Tells by the name, also for a model whose format we lack."""
    try:
        return bool(named_format([name]))
    except UsageError:
        return True


def _refusal(name: str, model: str) -> UsageError:
    return UsageError(f"The --edit-model {name} is {model}, whose format Foretype does not write. {_CURE}")


def choose_edit_format(ids: ControlIds, named: str = "") -> EditFormat | None:
    """Gives the named format, or else the usual one for these control tokens. None means that the model lacks them."""
    names = {"": ("zeta2", "sweep"), "zeta": ("zeta2", "zeta1")}.get(named, (named,))
    return next((FORMATS[name] for name in names if all(token in ids for token in FORMATS[name].needs)), None)


def _sweep(ids: ControlIds, request: RegionRequest) -> list[Part]:
    path = _one_line(request.path)
    blocks = [
        *(f"{_one_line(diff.path)}.diff\noriginal:\n{diff.before}updated:\n{diff.after}" for diff in request.history),
        f"original/{path}\n{request.original}",
        f"current/{path}\n{request.region}",
        f"updated/{path}\n",
    ]
    return [part for block in blocks for part in (ids["<|file_sep|>"], block)]


def _zeta1(ids: ControlIds, request: RegionRequest) -> list[Part]:
    edits = "\n\n".join(f"User edited {_one_line(diff.path)}:\n```diff\n{_hunk(diff)}\n```" for diff in request.history)
    region = f"{_ZETA1_START}\n{_with_cursor(request, _ZETA1_CURSOR)}{_ZETA1_END}\n"
    excerpt = f"```{_one_line(request.path)}\n{request.prefix}{region}{request.suffix}```"
    sections = (f"Instruction:\n{_ZETA1_INSTRUCTION}", f"User Edits:\n\n{edits}", f"User Excerpt:\n\n{excerpt}")
    return ["".join(f"### {section}\n\n" for section in sections) + "### Response:\n"]


def _read_zeta1(region: str, reply: str) -> str | None:
    """The model may repeat the start of the excerpt before the region."""
    _, start, text = reply.partition(f"{_ZETA1_START}\n")
    return text.replace(_ZETA1_CURSOR, "", 1) if start else None


def _zeta2(ids: ControlIds, request: RegionRequest) -> list[Part]:
    return _seed_prompt(ids, request, f"<<<<<<< CURRENT\n{_with_cursor(request, CURSOR)}=======\n")


def _zeta2_1(ids: ControlIds, request: RegionRequest) -> list[Part]:
    """Numbered markers divide the region into blocks. The last stands before the region's last line end."""
    inserts = [(offset, f"<|marker_{number}|>") for number, offset in enumerate(_block_offsets(request.region), 1)]
    cursor = min(request.cursor, inserts[-1][0])
    inserts.insert(max(1, sum(offset < cursor for offset, _ in inserts)), (cursor, CURSOR))
    marked = request.region
    for offset, marker in reversed(inserts):
        marked = marked[:offset] + marker + marked[offset:]
    return _seed_prompt(ids, request, marked)


def _read_zeta2_1(region: str, reply: str) -> str | None:
    """The reply replaces the blocks between its first marker and its last. One marker twice means no change."""
    offsets, pieces = _block_offsets(region), _BLOCK_MARKER.split(reply)
    numbers = list(map(int, pieces[1::2]))
    if not numbers or not 1 <= numbers[0] < numbers[-1] <= len(offsets):
        return None
    return region[: offsets[numbers[0] - 1]] + "".join(pieces[2:-1:2]) + region[offsets[numbers[-1] - 1] :]


def _block_offsets(region: str) -> list[int]:
    """A block begins after a blank line if it can, and never with a blank line or a closing bracket."""
    text = region.removesuffix("\n")
    lines, rows = text.split("\n"), [0]
    for row, line in enumerate(lines):
        size = row - rows[-1]
        is_after_gap = min(size, len(lines) - row) >= _MIN_BLOCK_LINES and not lines[row - 1].strip()
        if (is_after_gap or size >= _MAX_BLOCK_LINES) and line.strip()[:1] not in ("", ")", "]", "}"):
            rows.append(row)
    starts = [0, *accumulate(len(line) + 1 for line in lines)]
    return [*(starts[row] for row in rows), len(text)]


def _seed_prompt(ids: ControlIds, request: RegionRequest, region: str) -> list[Part]:
    suffix, prefix, middle = (ids[token] for token in _SEED_TOKENS)
    history = "".join(map(_unified, request.history))
    own = f"<filename>{_one_line(request.path)}\n{request.prefix}{region}"
    return [suffix, f"\n{request.suffix}", prefix, f"<filename>edit_history\n{history}\n{own}", middle]


def _with_cursor(request: RegionRequest, marker: str) -> str:
    return request.region[: request.cursor] + marker + request.region[request.cursor :]


def _unified(diff: PastEdit) -> str:
    path = _one_line(diff.path)
    return f"--- a/{path}\n+++ b/{path}\n{_hunk(diff)}"


def _hunk(diff: PastEdit) -> str:
    old, new = diff.before.split("\n")[:-1], diff.after.split("\n")[:-1]
    heading = f"@@ -{diff.row + 1},{len(old)} +{diff.row + 1},{len(new)} @@\n"
    return heading + "".join([*(f"-{line}\n" for line in old), *(f"+{line}\n" for line in new)])


def _one_line(path: str) -> str:
    return " ".join(path.splitlines())


FORMATS = {
    "sweep": EditFormat(("<|file_sep|>",), _sweep, ("<|file_sep|>", "<|endoftext|>"), "</s>"),
    "zeta1": EditFormat((), _zeta1, ("<|endoftext|>",), _ZETA1_END, _read_zeta1),
    "zeta2": EditFormat(_SEED_TOKENS, _zeta2, (_SEED_END,), ">>>>>>> UPDATED"),
    "zeta2.1": EditFormat(_SEED_TOKENS, _zeta2_1, (_SEED_END,), _SEED_END, _read_zeta2_1),
}
