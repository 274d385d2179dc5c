"""Finds the pieces of a file that can be hidden, as if the author had not typed them yet."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate
from typing import Literal

from ..syntax.lexer import LexedLine, LexerState, closers_of, indent_of, is_code, is_word, lex
from ..syntax.lexicon import lexicon_of

# A hole hides a whole line, a line from the middle of a word, the inside of brackets, or a short block's body.
# An "added" hole hides a line that was written after some commit, but for its first characters. See `history.py`.
Kind = Literal["line", "word", "brackets", "body", "added"]
KINDS: tuple[Kind, ...] = ("line", "word", "brackets", "body")

_MAX_BODY_LINES = 6
_MAX_LINE_CHARS = 200
_WORD = re.compile(r"[^\W\d]\w{2,}")


@dataclass(frozen=True)
class File:
    name: str  # the path relative to the evaluated folder, with forward slashes
    language: str
    text: str  # with LF line endings


@dataclass(frozen=True)
class Hole:
    """A hole is a span of a file that is hidden for the model to fill in. Flags and reports call it a "place"."""

    file: File
    kind: Kind
    start: int
    end: int
    closers: str = ""  # what an editor has put after the cursor, in place of the hidden rest of the line

    @property
    def prefix(self) -> str:
        return self.file.text[: self.start]

    @property
    def hidden(self) -> str:
        return self.file.text[self.start : self.end]

    @property
    def suffix(self) -> str:
        return self.closers + self.file.text[self.end :]

    @property
    def head(self) -> str:
        """Gives the part of the cursor's line that is before the cursor."""
        return self.prefix.rpartition("\n")[2]

    @property
    def row(self) -> int:
        return self.file.text.count("\n", 0, self.start)


def holes_in(file: File) -> Iterator[Hole]:
    """Yields every hole. None is in a comment or a string, hides only punctuation, or starts the file."""
    lexicon, lines = lexicon_of(file.language), file.text.split("\n")
    starts = [0, *accumulate(len(line) + 1 for line in lines)]
    lexed_lines = [lex(lexicon, LexerState(), lines[0])]
    for line in lines[1:]:
        lexed_lines.append(lex(lexicon, lexed_lines[-1].state, line))
    state = LexerState()
    for row, (line, lexed) in enumerate(zip(lines, lexed_lines, strict=True)):
        before, state = state, lexed.state
        if before.literal or state.literal or not is_code(lexicon, line) or len(line) > _MAX_LINE_CHARS:
            continue
        if state.last_point[0] != row or line.lstrip().startswith(('"""', "'''")):  # only a comment or a docstring
            continue
        spans = [(kind, starts[row] + start, starts[row] + end) for kind, start, end in _line_spans(line, row, lexed)]
        opens = state.opens_block and (state.starts_statement or not lexicon.language.offside)
        last = _last_body_row(lines, row, state.indent) if opens else None
        # Skip a body that seems to end inside a string or brackets: it continues on a line with less indentation.
        if last is not None and (end := lexed_lines[last].state).brackets == state.brackets and not end.literal:
            start = starts[row + 1] + len(indent_of(lines[row + 1]))
            spans.append(("body", start, starts[last] + len(lines[last].rstrip())))
        holes = (Hole(file, kind, start, end) for kind, start, end in spans)
        yield from (hole for hole in holes if hole.start and any(map(str.isalnum, hole.hidden)))


def auto_closed(hole: Hole) -> Hole:
    """Turns a `brackets` hole into what a typist has: the line ends with the closers that the editor has added."""
    brackets = lex(lexicon_of(hole.file.language), LexerState(), hole.head).state.brackets
    closers = closers_of(bracket for bracket in brackets if not is_word(bracket.closer))
    return replace(hole, end=hole.end + len(hole.suffix.partition("\n")[0].rstrip()), closers=closers)


def _line_spans(line: str, row: int, lexed: LexedLine) -> Iterator[tuple[Kind, int, int]]:
    end = len(line.rstrip())
    yield "line", len(indent_of(line)), end
    pairs = [(closer.opened[1], closer.column) for closer in lexed.ends if closer.opened and closer.opened[0] == row]
    literals = [(start, stop) for start, stop in pairs if line[start] not in "([{"]
    yield from (
        ("brackets", start + 1, stop) for start, stop in pairs if line[start] + line[stop] in ("()", "[]", "{}")
    )
    for word in _WORD.finditer(line[: lexed.comment_column]):
        if not any(start <= word.start() <= stop for start, stop in literals):
            yield "word", (word.start() + word.end()) // 2, end


def _last_body_row(lines: Sequence[str], header: int, indent: str) -> int | None:
    """Gives the last row of the body under the row `header`, or None if the body is missing or too long."""
    last = header
    for row in range(header + 1, len(lines)):
        if lines[row].strip():
            if len(indent_of(lines[row])) <= len(indent):
                break
            if (last := row) > header + _MAX_BODY_LINES:
                return None
    return last if last > header and lines[header + 1].strip() else None
