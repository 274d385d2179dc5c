"""Takes the code out of a chat model's reply, and gives it the indentation of the lines that it replaces."""

import os
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import pairwise

from ...languages.registry import language_of

_THOUGHTS = re.compile(r"\A\s*<think>.*?</think>", re.DOTALL)
# A block ends at a fence that is indented as its first is, so one inside a docstring does not end it.
_CODE_BLOCK = re.compile(r"(?ms)^([ \t]*)(`{3,}|~{3,})([^\n`]*)\n(.*?)(?:^\1\2[ \t]*$|\2?\s*\Z)")
_STEPS = ("\t", "  ", "   ", "    ")


def code_in(reply: str, language: str = "", old: Sequence[str] = ()) -> list[str]:
    """Gives the lines of the longest block in the file's language that is not the old code, or else the whole reply."""

    def rank(block: re.Match[str]) -> tuple[bool, bool, int]:
        tag = block[3].strip()
        is_ours = not tag or language_of(tag, f"a.{tag}").family_name == language_of(language).family_name
        return is_ours, block[4].split() != " ".join(old).split(), len(block[4])

    reply = _THOUGHTS.sub("", reply)
    block = max(_CODE_BLOCK.finditer(reply), key=rank, default=None)
    return re.sub(r"\A\s*\n", "", (block[4] if block else reply).rstrip()).split("\n")


def dedented(lines: Sequence[str]) -> list[str]:
    margin = _margin(lines)
    return [line.removeprefix(margin) for line in lines]


def indented_like(new: Sequence[str], old: Sequence[str], file: Sequence[str]) -> list[str]:
    """Gives the new lines the margin of the old ones, and the file's tabs or spaces."""
    margin, lines = _margin(old), dedented(new)
    theirs, ours = _step(lines), _step(file)
    if theirs and ours and theirs not in (ours, _step(old)):
        lines = list(_with_step(lines, theirs, ours))
    unindented: set[str] = set()
    if not margin and not _indent(lines[0]):  # A string or comment in column 0 hid the margin, and stays there.
        margin, unindented = _indent(old[0]), {line for line in old if not _indent(line)}
    blanks = next((line for line in old if not line.strip()), "")
    return [line if line in unindented else margin + line if line.strip() else blanks for line in lines]


def _with_step(lines: Sequence[str], theirs: str, ours: str) -> Iterator[str]:
    """A line that is over one step deeper than the last lines up with something, so it only moves as the last did."""
    levels = 0
    for line in lines:
        own = len(_indent(line)) // len(theirs)
        levels = own if line.strip() and own <= levels + 1 else levels
        yield line.replace(theirs * levels, ours * levels, 1) if line.startswith(theirs * levels) else line


def _margin(lines: Sequence[str]) -> str:
    return os.path.commonprefix([_indent(line) for line in lines if line.strip()])  # noqa: RUF071


def _step(lines: Sequence[str]) -> str | None:
    """Gives the indentation that a line most often adds to that of the line above."""
    indents = [_indent(line) for line in lines if line.strip()]
    steps = Counter(below.removeprefix(above) for above, below in pairwise(indents) if below.startswith(above))
    return next((step for step, _ in steps.most_common() if step in _STEPS), None)


def _indent(line: str) -> str:
    return line[: len(line) - len(line.lstrip(" \t"))]
