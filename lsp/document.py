"""Follows an open document: it turns the editor's changes into snapshots, and remembers the document's line ends."""

import re
from itertools import count
from pathlib import Path

from ..edits.log import Edit
from ..languages.language import Language
from ..syntax.changes import Lines
from ..syntax.snapshot import Snapshot
from ..text import Point, whole_characters
from .completion.deletions import Deletions
from .messages import Change, Position

_LINE_END = re.compile(r"(\r\n|\r|\n)")  # Unlike `splitlines`, editors do not break at a form feed or U+2028.
_ROW_STEP, _COLUMN_STEP = 64, 4096


class TextDocument:
    def __init__(self, uri: str, path: Path, language: Language, text: str, version: int) -> None:
        self.uri, self.path, self.language, self.version = uri, path, language, version
        # Plans know a file by its path, since editors spell its URI in different ways and it may not be open yet.
        self.name = str(path) if uri.lower().startswith("file:") else uri
        self._last_edit: Edit | None = None
        lines, self._line_ends = _split(text)
        self.snapshot = Snapshot(language, lines, path)
        self.size = sum(map(len, lines))  # in characters
        self.deletions = Deletions()
        self._widest_indents: dict[int, int] = {}  # by row, for blank lines, since anything else was last edited

    @property
    def lines(self) -> Lines:
        return self.snapshot.lines

    def change(self, change: Change) -> Edit:
        """Applies the change, and gives the lines that it made different."""
        rows, text = range(len(self.lines)), change.text
        if change.range is not None:
            start, end = sorted((self._split_line(change.range.start), self._split_line(change.range.end)), key=_order)
            rows = range(start[0], end[0] + 1)
            text = _decoded(start[1] + _encoded(text) + end[2]) + self._line_ends[end[0]]
        if rows.start and self._line_ends[rows.start - 1] == "\r":  # An LF inserted after this CR would form a CRLF.
            rows, text = range(rows.start - 1, rows.stop), f"{self.lines[rows.start - 1]}\r{text}"
        lines, ends = _split(text)
        if rows.stop < len(self.lines):
            del lines[-1], ends[-1]
        edit = Edit.between(self.name, rows.start, self.lines[rows.start : rows.stop], lines)
        self._line_ends[rows.start : rows.stop] = ends
        if edit.before != edit.after:
            self._last_edit = edit
            self._record_indents(edit)
            self.deletions.record(edit)
            self.size += sum(map(len, edit.after)) - sum(map(len, edit.before))
            self.snapshot = self.snapshot.with_lines(edit.applied_to(self.lines))
        return edit

    def with_own_line_ends(self, text: str) -> str:
        """Gives a text that has LF the line ends of this document."""
        return text.replace("\n", self._line_ends[0] or "\n")

    def was_just_edited(self, point: Point) -> bool:
        return self._last_edit is not None and point[0] in self._last_edit.rows

    def is_dedented(self, row: int) -> bool:
        """Tells whether the row is blank, and the latest edits have only deleted some of its indentation."""
        return row in self._widest_indents and len(self.lines[row].expandtabs()) < self._widest_indents[row]

    def point(self, position: Position) -> Point:
        return self.snapshot.point_from_utf16(position.line, position.character)

    def position(self, point: Point) -> dict[str, int]:
        return {"line": point[0], "character": self.snapshot.utf16_column(point)}

    def before(self, point: Point, chars: int) -> str:
        """Gives `chars` or more characters, if available. Their start is stable during typing, for the prefix cache."""
        (row, size), lines = point, self.lines
        while row and size < 2 * chars and (size < chars or row % _ROW_STEP):
            row -= 1
            size += len(lines[row]) + 1
        column = max(0, size - 2 * chars) // _COLUMN_STEP * _COLUMN_STEP
        return whole_characters(self.snapshot.between((row, column), point))

    def after(self, point: Point, chars: int) -> str:
        row, column = point
        parts = [self.lines[row][column : column + chars]]
        size = len(parts[0])
        while size < chars and (row := row + 1) < len(self.lines):
            parts.append(self.lines[row][:chars])
            size += len(parts[-1]) + 1
        return whole_characters("\n".join(parts)[:chars])

    def _record_indents(self, edit: Edit) -> None:
        if len(edit.before) != len(edit.after) or "".join(edit.before + edit.after).strip():
            self._widest_indents.clear()
            return
        for row, line in zip(count(edit.row), edit.before):
            self._widest_indents[row] = max(len(line.expandtabs()), self._widest_indents.get(row, 0))

    def _split_line(self, position: Position) -> tuple[int, bytes, bytes]:
        """Gives the row, and its two parts in UTF-16, since an editor may cut a surrogate pair in half."""
        row = min(position.line, len(self.lines) - 1)
        line = _encoded(self.lines[row])
        at = len(line) if row < position.line else 2 * position.character
        return row, line[:at], line[at:]


def _order(split: tuple[int, bytes, bytes]) -> tuple[int, int]:
    return split[0], len(split[1])


def _split(text: str) -> tuple[list[str], list[str]]:
    """Gives the lines and their line ends. The last line has none."""
    parts = _LINE_END.split(text)
    return parts[::2], [*parts[1::2], ""]


def _encoded(text: str) -> bytes:
    return text.encode("utf-16-le", "surrogatepass")


def _decoded(data: bytes) -> str:
    return data.decode("utf-16-le", "surrogatepass")
