"""Works out which lines a reply means in place of the selection. Where that is in doubt, it raises `TaskError`."""

import re
from collections.abc import Sequence
from itertools import pairwise

from ...syntax.lexer import indent_of, is_code
from ...syntax.lexicon import lexicon_of
from ...syntax.snapshot import Snapshot
from ...syntax.tokens import words
from .indentation import dedented, indented_like, margin_of
from .losses import elision, without_surroundings
from .replies import Block, TaskError, blocks_in, likeness, trimmed, without_thinking

_ALIKE = 0.5
_SENTENCE = re.compile(
    r"\W{0,3}(?:[A-Z][a-z'’]*[,!]?(?: (?:[a-z][a-z'’]*|I|`[^`]+`)\b){2}(?! *[=;(])|[A-Z][a-z ,'’]*[.!?]$)"  # noqa: RUF001
)
_CHATTER = re.compile(r"(?i)\W*(?:sure|certainly|of course|here|below|sorry|i|i've|i'm|as an|let me know)\b")
_EXAMPLE = re.compile(r"(?i)\b(?:examples?|usage|e\.g|output|prints|(?:use|call|test|try|run)\w* (?:it|this|them))\b")
_NEEDED = re.compile(r"(?i)\b(?:add|also|define|helper|import|need|update)\b")
_AFTER = re.compile(r"(?i)\b(?:after|becomes|corrected|fixed|new|rewritten|to|updated|with)\b")


def rewritten(reply: str, file: Snapshot, rows: range) -> list[str]:
    return _Rewrite(file, rows).lines(reply)


class _Rewrite:
    def __init__(self, file: Snapshot, rows: range) -> None:
        self._file, self._rows, self._language = file, rows, file.language
        self._old = list(file.lines[rows.start : rows.stop])
        self._old_texts = {line.strip() for line in self._old}

    def lines(self, reply: str) -> list[str]:
        blocks = self._answers(without_thinking(reply, "\n".join(self._old)))
        if all(map(self._is_diff, blocks)):
            return self._fitted(self._patched([hunk for block in blocks for hunk in _hunks(block.lines)]), self._rows)
        if len(blocks) == 1:
            return self._fitted(blocks[0].lines, self._rows)
        if pieces := self._pieces(blocks):
            return pieces
        before, after, *others = blocks
        if not others and (_AFTER.search(after.lead_in) or likeness(before.lines, after.lines) >= _ALIKE):
            if words(before.lines) == words(self._old):
                return self._fitted(after.lines, self._rows)
            texts = {line.strip() for line in before.lines}
            is_same_part = self._old[self._row_of(after)].strip() in texts
            if texts <= self._old_texts and is_same_part and not _NEEDED.search(after.lead_in):
                hunk = [f"-{line}" for line in before.lines] + [f"+{line}" for line in after.lines]
                return self._fitted(self._patched([hunk]), self._rows)
        raise TaskError("The reply has several code blocks, and it is not clear where each goes. Ask for one block.")

    def _answers(self, reply: str) -> list[Block]:
        """Gives the blocks that are about the selection, and not examples or commands to run."""
        blocks, bare = list(blocks_in(reply, self._language)), trimmed(reply.split("\n"))
        ours = [block for block in blocks if block.is_in(self._language) or self._is_diff(block)]
        ours = ours or [block for block in blocks if self._is_like_old(block.lines)]
        ours = [block for block in ours if not self._is_prose(block.lines)]
        if not blocks or self._is_unwrapped(bare, ours):
            if not self._is_diff(Block("", "", bare)) and not self._is_bare_answer(bare):
                raise TaskError(f"The reply has no code block. Ask again, for only the code. It began: {_start(bare)}")
            return [Block("", "", bare)]
        if not ours:
            raise TaskError("The reply has no code block in the file's language. Ask again, and name the language.")
        best = max(ours, key=lambda block: likeness(block.lines, self._old))
        answers = [block for block in ours if block is best or not self._is_example(block)]
        return [block for block in answers if not self._is_diff(block)] or answers

    def _is_unwrapped(self, reply: list[str], blocks: list[Block]) -> bool:
        """Tells whether the reply's fences are the new text's own, as in Markdown or in a string."""
        if any(block.tag and block.is_in(self._language) for block in blocks) and self._language.has_fences:
            return False
        best = max((likeness(block.lines, self._old) for block in blocks), default=0)
        if self._language.has_fences and best < _ALIKE:  # There is more text around the blocks than in them.
            in_blocks = sum(len(words(block.lines)) for block in blocks)
            return self._is_like_old(reply) or len(words([line for line in reply if "```" not in line])) > 2 * in_blocks
        return likeness(reply, self._old) > max(best, _ALIKE) and any("```" in line for line in self._old)

    def _is_bare_answer(self, lines: list[str]) -> bool:
        """Tells whether a reply with no fence is known to be code. Some prose parses, such as `Done` in Python."""
        states = Snapshot(self._language, lines).lexer_states
        new = [line for line, state in zip(lines, states, strict=False) if not state.is_in_text]
        new = [line for line in new if line.strip() not in self._old_texts]
        if self._language.kind == "prose" or self._language.tags:
            return self._is_like_old(lines) and not any(map(_CHATTER.match, new[:1] + new[-1:]))
        lexicon = lexicon_of(self._language.name)
        if not lines or any(_SENTENCE.match(line) for line in new if is_code(lexicon, line)):
            return False
        has_marks = any(re.search(r"\w\(|=|[;{}]$", line) for line in lines)
        return has_marks or self._is_like_old(lines) or words(lines)[0] == words(self._old)[0]

    def _is_prose(self, lines: list[str]) -> bool:
        is_in_code = self._language.kind == "code" and not (self._language.tags or self._language.has_markup_text)
        is_sentences = all(_SENTENCE.match(line) and line[0].isalpha() for line in lines if line)
        return (
            is_in_code and is_sentences and not self._is_like_old(lines) and not _SENTENCE.match(self._old[0].strip())
        )

    def _is_like_old(self, lines: Sequence[str]) -> bool:
        return likeness(lines, self._old) >= _ALIKE

    def _is_example(self, block: Block) -> bool:
        has_label = not is_code(lexicon_of(self._language.name), block.lines[0]) and _EXAMPLE.search(block.lines[0])
        return bool(has_label or _EXAMPLE.search(block.lead_in)) and not _NEEDED.search(block.lead_in)

    def _is_diff(self, block: Block) -> bool:
        if self._language.name in ("diff", "patch"):
            return False
        if block.tag in ("diff", "patch", "udiff") or any(re.match(r"@@( .*)?$", line) for line in block.lines):
            return True
        marked = [
            line for line in block.lines if re.match(r"([-+])(?!\1)", line) and line.strip() not in self._old_texts
        ]
        marks = {line[0] for line in marked}
        if self._language.kind != "code":  # There, `-` may begin an item of a list.
            return marks == {"-", "+"}
        is_removed = any(line[0] == "-" and line[1:].strip() in self._old_texts for line in marked)
        return is_removed or ("+" in marks and not any(text.startswith("+") for text in self._old_texts))

    def _patched(self, hunks: list[list[str]]) -> list[str]:
        """Applies a diff to the selection as the model saw it, or as it is, or else to the whole file."""
        for base in (dedented(self._file, self._rows), self._old, list(self._file.lines)):
            for mark_width in (1, 2):  # A model may put a space after each mark.
                if (lines := _applied(hunks, base, mark_width)) is not None:
                    return trimmed(lines)
        raise TaskError("The reply is a diff that does not match the selection. Ask again, for the whole new code.")

    def _pieces(self, blocks: list[Block]) -> list[str] | None:
        """Joins blocks that each rewrite the next part of the selection, if together they cover all of it."""
        old, first, lines = self._old, self._rows.start, []
        for block, (start, stop) in zip(blocks, pairwise([0, *map(self._row_of, blocks[1:]), len(old)]), strict=True):
            part = trimmed(old[start:stop])
            if likeness(block.lines, part) < _ALIKE or _outer_lines(block.lines) < _outer_lines(part):
                return None
            lines += self._fitted(block.lines, range(first + start, first + start + len(part)))
            lines += old[start + len(part) : stop]
        return lines

    def _row_of(self, block: Block) -> int:
        """Finds the line of the selection that is most like the block's first."""
        return max(range(len(self._old)), key=lambda at: likeness([self._old[at]], block.lines[:1]))

    def _fitted(self, new: list[str], rows: range) -> list[str]:
        new = without_surroundings(new, self._file, rows)
        if line := elision(self._language, self._file.lines[rows.start : rows.stop], new):
            raise TaskError(f"The reply leaves code out, at {_start([line])}. Ask for all of it, or select less code.")
        return indented_like(new, self._file, rows)


def _hunks(diff: list[str]) -> list[list[str]]:
    body = re.sub(r"(?m)^(?:diff .*\n|index .*\n|--- .*\n\+\+\+ .*\n|\\ No newline.*\n?)", "", "\n".join(diff))
    return [trimmed(hunk.split("\n")) for hunk in re.split(r"(?m)^@@.*$", body) if hunk.strip()]


def _applied(hunks: list[list[str]], lines: list[str], mark_width: int) -> list[str] | None:
    """Gives None unless each hunk matches at only one place, exactly but for its margin."""
    for hunk in hunks:
        if any(line[:mark_width].rstrip() not in ("", "-", "+") for line in hunk):
            return None
        before, after = ([line[mark_width:] for line in hunk if line[:1] != mark] for mark in "+-")
        first = next((at for at, line in enumerate(before) if line.strip()), None)
        if first is None:
            return None
        margins = {at: indent_of(line).removesuffix(indent_of(before[first])) for at, line in enumerate(lines[first:])}
        places = [at for at, margin in margins.items() if lines[at : at + len(before)] == _shifted(before, margin)]
        if len(places) != 1:
            return None
        lines = lines[: places[0]] + _shifted(after, margins[places[0]]) + lines[places[0] + len(before) :]
    return lines


def _shifted(lines: list[str], margin: str) -> list[str]:
    return [line and margin + line for line in lines]


def _outer_lines(lines: Sequence[str]) -> int:
    margin = margin_of(lines)
    return sum(indent_of(line) == margin for line in lines if line.strip())


def _start(lines: Sequence[str]) -> str:
    return f'"{" ".join(" ".join(lines).split())[:100]}"'
