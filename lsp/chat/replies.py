"""Reads a chat model's reply: its thinking, its prose and its blocks of code."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from rapidfuzz.distance import Indel

from ...errors import ForetypeError
from ...languages.language import Language
from ...languages.registry import is_known, language_of
from ...syntax.snapshot import Snapshot
from ...syntax.tokens import words

_THINKING = "(?:think|thinking|thought|reasoning)>"
_FENCE = re.compile(r"([ \t]*)(?:[A-Z][^`]*[:.!] ?)?(`{3,}|~{3,})([^`]*)")


class TaskError(ForetypeError):
    """The task cannot be done. The message is for the user, and names the cause and the cure."""


class Block(NamedTuple):
    lead_in: str  # the last sentence before it
    tag: str
    lines: list[str]

    def is_in(self, language: Language) -> bool:
        """Tells whether the block's tag allows that it is a part of a file in this language."""
        names = language.name, *(region.language for region in language.embedded)
        tagged = {language_of(tag, f"a.{tag}").family_name for tag in (self.tag, self.tag.rstrip("0123456789"))}
        return not self.tag or not is_known(language) or any(language_of(name).family_name in tagged for name in names)


def without_thinking(reply: str, selected: str = "") -> str:
    """Some chat templates open the thinking in the prompt, so the reply may have only its end."""
    is_opened = re.match(rf"\s*<{_THINKING}", reply) and not re.match(rf"\s*<{_THINKING}", selected)
    for end in re.finditer(rf"</{_THINKING}(?![\"'])", reply):
        before, after = reply[: end.start()], reply[end.end() :]
        head = before.rpartition("\n")[2]
        is_in_block = before.count("```") % 2 and after.count("```") % 2 and head.strip()
        if is_opened or not (is_in_block or (head + end[0]).strip() in selected):
            return after
    if is_opened:
        raise TaskError("The model never finished thinking, so it gave no answer. Ask again, or select less code.")
    return reply


def blocks_in(reply: str, language: Language) -> Iterator[Block]:
    lines, row, lead_in = re.sub(r"(?<=[^`\s])(`{3,})\s*\Z", r"\n\1", reply).split("\n"), 0, ""
    while row < len(lines):
        if fence := _FENCE.fullmatch(lines[row]):
            tag = re.split(r"[^\w+#-]", fence[3].strip().lower())[0]
            block = Block(lead_in, tag, [line.removeprefix(fence[1]) for line in lines[row + 1 :]])
            length = _length(block, fence[2], language)
            if code := trimmed(block.lines[:length]):
                yield block._replace(lines=code)
            row, lead_in = row + length + 1, ""
        elif lines[row].strip():
            lead_in = re.split(r"(?<=\w\w[.!?]) (?=\S)", lines[row])[-1]
        row += 1


def _length(block: Block, fence: str, language: Language) -> int:
    """Counts the lines before the block's closing fence. A fence in one of its strings or inner blocks is not that."""
    fences = [(row, line.rstrip()) for row, line in enumerate(block.lines) if line.startswith(fence)]
    closers = [row for row, line in fences if not line.strip(fence[0])]
    if not block.is_in(language):
        return min(closers, default=len(block.lines))
    if language.has_fences:  # Two more fences, of which the first has no tag, show that this one opens an inner block.
        later = [row for row, _ in fences]
        closers = [row for at, row in enumerate(later) if row in closers and not _opens(later[at + 1 :], closers)]
    states = Snapshot(language, block.lines[: max(closers, default=0)]).lexer_states
    for row in closers:
        literal = states[row].literal
        if literal is None or literal.is_optional_closer:
            return row
    return min(closers, default=len(block.lines))


def _opens(later_fences: list[int], untagged: list[int]) -> bool:
    return len(later_fences) > 1 and later_fences[0] in untagged


def trimmed(lines: Sequence[str]) -> list[str]:
    """Gives the lines without the blank ones at either end."""
    written = [row for row, line in enumerate(lines) if line.strip()]
    return list(lines[written[0] : written[-1] + 1]) if written else []


def likeness(first: Sequence[str], second: Sequence[str]) -> float:
    """Gives the share of their words and marks that two runs of lines have in common, in the same order."""
    return Indel.normalized_similarity(words(first), words(second))
