"""Keeps our copy of an open document as a list of lines, so that edits and reads stay cheap in a long file."""

import re
from itertools import count
from pathlib import Path

from ..edits.log import Edit
from ..text import Point, whole_characters, with_line_feeds
from .messages import Change, Position

_LINE = re.compile(r"[^\r\n]*(?:\r\n|\r|\n)")  # Unlike `splitlines`, editors do not break at a form feed or U+2028.
_ASTRAL = re.compile("[\U00010000-\U0010ffff]")
_BLOCK_ROWS = 256
_ROW_STEP, _COLUMN_STEP = 64, 4096


class TextDocument:
    def __init__(self, uri: str, path: Path, language: str, text: str, version: int) -> None:
        self.uri, self.path, self.language, self.version = uri, path, language, version
        self.lines = _split_lines(text)  # with their line endings; the last line has none
        self.last_change = Edit(uri, 0, (), ())  # the lines that differ after the latest `change`
        self._widest_indents: dict[int, int] = {}  # by row, for blank lines, since anything else was last edited

    def change(self, change: Change) -> int | None:
        """Applies the change. Gives the first row that it touched, or None if a full text was the same as before."""
        if change.range is None:
            return self._replace_all(change.text)
        start, end = sorted(map(self._clamped, (change.range.start, change.range.end)))
        self._splice(start[0], end[0], _joined(self._split_line(*start)[0], change.text, self._split_line(*end)[1]))
        return start[0]

    def line(self, row: int) -> str:
        return self.lines[row].rstrip("\r\n")

    def with_own_line_ends(self, text: str) -> str:
        """Gives a text that has LF the line ends of this document."""
        return text.replace("\n", self.lines[0][len(self.line(0)) :] or "\n")

    def is_dedented(self, row: int) -> bool:
        """Tells whether the row is blank, and the latest edits have only deleted some of its indentation."""
        return row in self._widest_indents and _width(self.lines[row]) < self._widest_indents[row]

    def point(self, position: Position) -> Point:
        """Converts an LSP position to the nearest valid row and column. Inside a surrogate pair, it rounds down."""
        row, units = self._clamped(position)
        head = self._split_line(row, units)[0]
        return row, len(head) - (not self.lines[row].startswith(head))

    def position(self, point: Point) -> dict[str, int]:
        row, column = point
        return {"line": row, "character": _utf16_length(self.lines[row][:column])}

    def before(self, point: Point, chars: int) -> str:
        """Gives `chars` or more characters, if available. Their start is stable during typing, for the prefix cache."""
        row, column = point
        parts, size = [self.lines[row][:column]], column
        while row and size < 2 * chars and (size < chars or row % _ROW_STEP):
            row -= 1
            parts.append(self.lines[row])
            size += len(parts[-1]) - parts[-1].endswith("\r\n")  # CRLF will be sent as LF.
        parts[-1] = parts[-1][max(0, size - 2 * chars) // _COLUMN_STEP * _COLUMN_STEP :]
        return _normalised("".join(reversed(parts)))

    def after(self, point: Point, chars: int) -> str:
        row, column = point
        parts = [self.lines[row][column : column + 2 * chars]]
        size = len(parts[0])
        while size < 2 * chars and (row := row + 1) < len(self.lines):  # Turning CRLF into LF may halve the size.
            parts.append(self.lines[row][: 2 * chars])
            size += len(parts[-1])
        return _normalised("".join(parts))[:chars]

    def _splice(self, first: int, last: int, text: str) -> None:
        if first and self.lines[first - 1].endswith("\r"):  # An LF inserted after this CR would form a CRLF.
            first, text = first - 1, self.lines[first - 1] + text
        lines = _split_lines(text)
        lines = lines if last == len(self.lines) - 1 else lines[:-1]
        self._record_indents(first, self.lines[first : last + 1], lines)
        old, new = ([line.rstrip("\r\n") for line in some] for some in (self.lines[first : last + 1], lines))
        self.last_change = Edit.between(self.uri, first, old, new)
        self.lines[first : last + 1] = lines

    def _record_indents(self, first: int, old: list[str], new: list[str]) -> None:
        changed = [(row, was, now) for row, was, now in zip(count(first), old, new) if was != now]
        if len(old) != len(new) or any(was.strip() or now.strip() for _, was, now in changed):
            self._widest_indents.clear()
            return
        for row, was, _ in changed:
            self._widest_indents[row] = max(_width(was), self._widest_indents.get(row, 0))

    def _replace_all(self, text: str) -> int | None:
        """Some clients send the whole text on every keystroke, so only the part that differs is split into lines."""
        lines, first, start = self.lines, 0, 0
        for step in (_BLOCK_ROWS, 1):
            while first + step < len(lines) and text.startswith(block := "".join(lines[first : first + step]), start):
                first, start = first + step, start + len(block)
        if first == len(lines) - 1 and text[start:] == lines[first]:
            return None
        stop, end = len(lines), len(text)
        while stop - _BLOCK_ROWS > first:
            block = "".join(lines[stop - _BLOCK_ROWS : stop])
            if not text.endswith("\n" + block, start, end):  # The block must still start a line in the new text.
                break
            stop, end = stop - _BLOCK_ROWS, end - len(block)
        self._splice(first, stop - 1, text[start:end])
        return first

    def _clamped(self, position: Position) -> tuple[int, int]:
        row = min(position.line, len(self.lines) - 1)
        width = _utf16_length(self.line(row))
        return row, width if row < position.line else min(position.character, width)

    def _split_line(self, row: int, units: int) -> tuple[str, str]:
        line = self.lines[row]
        if line.isascii() or not _ASTRAL.search(line):
            return line[:units], line[units:]
        data = line.encode("utf-16-le", "surrogatepass")
        return _decoded(data[: 2 * units]), _decoded(data[2 * units :])


def _split_lines(text: str) -> list[str]:
    end = max(text.rfind("\n"), text.rfind("\r")) + 1
    return [*_LINE.findall(text, 0, end), text[end:]]


def _width(line: str) -> int:
    return len(line.rstrip("\r\n").expandtabs())


def _joined(*parts: str) -> str:
    """Joins the parts, so that two halves of a surrogate pair that meet become one character."""
    text = "".join(parts)
    return text if text.isascii() else _decoded(text.encode("utf-16-le", "surrogatepass"))


def _decoded(data: bytes) -> str:
    return data.decode("utf-16-le", "surrogatepass")


def _utf16_length(text: str) -> int:
    return len(text) if text.isascii() else len(text.encode("utf-16-le", "surrogatepass")) // 2


def _normalised(text: str) -> str:
    return whole_characters(with_line_feeds(text))
