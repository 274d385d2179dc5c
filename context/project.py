"""Gives a choice of context its view of the project: the cursor, the open files, and then the disk."""

import textwrap
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import accumulate
from pathlib import Path

from ..masking.scan import secret_values
from ..protocol import ContextSnippet
from ..syntax.snapshot import Snapshot
from ..text import Point, joined_lines, whole_characters
from .exclusions import FileFilter, is_shareable
from .index.search import SearchIndex

LINE_CHARS = 300  # Any more of a line is ignored.

_MAX_READ_CHARS = 2 << 20  # for one choice
_SNIPPET_CHARS, _SNIPPET_LINES = 500, 12
_SEARCH_LINES, _SEARCH_ROWS = 6, 30
_SECRET_ROWS = 5000  # on each side of the cursor, in a file that is too long to search whole
_OPEN_FILES_CHARS = 400_000  # This much of the most recently used files is searched for secrets.


@dataclass(frozen=True)
class Place:
    """A cursor, and the state of the editor around it."""

    own: Snapshot  # the file being edited
    point: Point
    others: Sequence[Snapshot] = ()  # the other open files, the most recently used first
    revision: Hashable = None  # changes when the other open files do
    edits: Sequence[tuple[Snapshot, int]] = ()  # the rows that were edited, the most recent first

    @property
    def row(self) -> int:
        return self.point[0]


class Project:
    """Every text that goes into a request comes from `read`, so the exclusion rules hold whatever the index says."""

    def __init__(self, place: Place, file_filter: FileFilter, index: SearchIndex | None = None) -> None:
        self.own, self.others, self.edits = place.own, place.others, place.edits
        self.row, self.column = place.point
        self.language, self.file_filter, self._index = self.own.language, file_filter, index
        self.sources: set[Path] = set()  # the files that the chosen context came from
        self._root = file_filter.root_of(self.own.path)
        self._buffers = {other.path: other for other in reversed(self.others)}
        self._texts: dict[Path, str | None] = {}
        self._room = _MAX_READ_CHARS

    @cached_property
    def index(self) -> SearchIndex:
        return self._index or SearchIndex()

    @cached_property
    def head(self) -> str:
        """Gives the cursor's line as far as the cursor."""
        return joined_lines([self.own.lines[self.row][: self.column][-LINE_CHARS:]])

    @cached_property
    def lines_above(self) -> list[str]:
        """Gives the last few lines above the cursor's that are not blank."""
        above = self.own.lines[max(0, self.row - _SEARCH_ROWS) : self.row]
        return [joined_lines([line[-LINE_CHARS:]]) for line in above if line.strip()][-_SEARCH_LINES:]

    @property
    def search_text(self) -> str:
        return "\n".join([*self.lines_above, self.head])

    def read(self, path: Path) -> str | None:
        """Gives a file's text with LF line ends, or None if it is missing or must not be context."""
        if path == self.own.path:
            return self.own.text
        if path not in self._texts:
            self._texts[path] = text = self._read(path) if self._room > 0 else None
            self._room -= len(text or "")
        return self._texts[path]

    def snippet(self, path: Path, text: str) -> ContextSnippet:
        """Shortens a text from `path`, and records that file as a source."""
        self.sources.add(path)
        lines = [line.rstrip() for line in text[: 4 * _SNIPPET_CHARS].splitlines() if line.strip()][:_SNIPPET_LINES]
        text = whole_characters(textwrap.dedent("\n".join(lines))) + "\n"
        name = whole_characters(self.file_filter.name(path))
        return ContextSnippet(path=name, text=text[: text.rfind("\n", 0, _SNIPPET_CHARS) + 1])

    def secrets(self) -> frozenset[str]:
        """Gives the secrets of the edited file, the open ones and the sources, whose names a snippet may cut off."""
        own = self.own.text
        if len(own) > _MAX_READ_CHARS:
            own = joined_lines(self.own.lines[max(0, self.row - _SECRET_ROWS) : self.row + _SECRET_ROWS])
        opened = [other.text for other in self.others]
        sizes = accumulate(map(len, opened))
        texts = [text for text, size in zip(opened, sizes, strict=True) if size <= _OPEN_FILES_CHARS]
        texts += [self.read(path) or "" for path in self.sources if path != self.own.path]
        return frozenset(secret_values(own[:_MAX_READ_CHARS])).union(*map(_secrets_in, texts))

    def _read(self, path: Path) -> str | None:
        if (buffer := self._buffers.get(path)) is not None:
            return buffer.text if self.file_filter.allows_as_context(path) and is_shareable(buffer.text) else None
        root = next((folder for folder in self.file_filter.roots if path.is_relative_to(folder)), self._root)
        return self.file_filter.read(path, root)


@lru_cache(64)
def _secrets_in(text: str) -> frozenset[str]:
    return frozenset(secret_values(text))
