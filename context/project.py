"""Gives a choice of context its view of the project: the cursor, the open files, and then the disk."""

import re
import textwrap
from collections.abc import Iterable, Sequence
from functools import cached_property, lru_cache
from itertools import accumulate
from pathlib import Path

from ..languages.language import Language
from ..languages.modules import Importer
from ..languages.registry import language_of
from ..masking.scan import secret_values
from ..protocol import ContextSnippet
from ..syntax.snapshot import Snapshot
from ..text import Point, joined_lines
from .definitions import Definition, definitions_in
from .exclusions import FileFilter, is_shareable
from .imports import imports_of
from .index.search import SearchIndex

LINE_CHARS = 300  # Any more of a line is ignored.

_WORD = re.compile(r"[^\W\d]\w{2,}")
_MAX_READ_CHARS = 2 << 20  # for one choice, since parsing takes time
_SNIPPET_CHARS, _SNIPPET_LINES = 500, 12
_STATEMENT_ROWS = 30
_SEARCH_LINES = 6
_SECRET_ROWS = 5000  # on each side of the cursor, in a file that is too long to search whole
_OPEN_FILES_CHARS = 400_000  # This much of the most recently used files is searched for secrets.


class Project:
    """Every text that goes into a request comes from `read`, so the exclusion rules hold whatever the index says."""

    def __init__(
        self,
        own: Snapshot,
        point: Point,
        others: Sequence[Snapshot],
        file_filter: FileFilter,
        index: SearchIndex | None = None,
        edits: Sequence[tuple[Snapshot, int]] = (),
    ) -> None:
        """`own` is the file being edited. `others` are the other open files, and `edits` the rows that were edited.

        Both lists begin with the most recent.
        """
        self.own, self.others, self.file_filter, self._index = own, others, file_filter, index
        self.row, self.column = point
        self.language, self.edits = own.language, edits
        self.sources: set[Path] = set()  # the files that the chosen context came from
        self._root = file_filter.root_of(own.path)
        self._buffers = {other.path: other for other in reversed(others)}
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
    def before(self) -> str:
        """Gives enough text before the cursor to hold its statement."""
        above = self.own.lines[max(0, self.row - _STATEMENT_ROWS) : self.row]
        return joined_lines([*(line[-LINE_CHARS:] for line in above), self.head])

    @cached_property
    def lines_above(self) -> list[str]:
        """Gives the last few lines above the cursor's that are not blank."""
        return [line for line in self.before.split("\n")[:-1] if line.strip()][-_SEARCH_LINES:]

    @property
    def search_text(self) -> str:
        return "\n".join([*self.lines_above, self.head])

    @cached_property
    def near(self) -> frozenset[str]:
        """Gives the words near the cursor."""
        lines = self.own.lines[max(0, self.row - 20) : self.row + 5]
        return frozenset(_WORD.findall(" ".join(line[:LINE_CHARS] for line in lines)))

    def read(self, path: Path) -> str | None:
        """Gives a file's text with LF line ends, or None if it is missing or must not be context."""
        if path == self.own.path:
            return self.own.text
        if path not in self._texts:
            self._texts[path] = text = self._read(path) if self._room > 0 else None
            self._room -= len(text or "")
        return self._texts[path]

    def language_of(self, path: Path) -> Language:
        language = language_of("", path.name)
        is_shared = path == self.own.path or path.suffix[1:] in self.language.shared_extensions.split()
        return self.language if is_shared or language.grammar is None else language

    def definitions(self, path: Path) -> Sequence[Definition]:
        lines = self.own.lines
        # The cursor's line is left out, since it is half typed and might hide the definitions below it.
        text = (
            joined_lines([*lines[: self.row], "", *lines[self.row + 1 :]]) if path == self.own.path else self.read(path)
        )
        return definitions_in(self.language_of(path), text) if text else ()

    def module_files(self, module: str, importer: Path) -> list[Path]:
        """Gives the readable files of a module that the file `importer` names."""
        if self.language.modules is None or not importer.is_absolute():
            return []
        places = (self._readable(place) for place in self.language.modules(module, self._importer(importer)))
        return next(filter(None, places), [])

    @cached_property
    def imported_files(self) -> dict[Path, frozenset[str]]:
        """Gives the files that the edited file imports, and the names that it takes from each."""
        lines, found = self.own.lines, dict[Path, frozenset[str]]()
        # The cursor's line may be an import, but if it is half typed it may also hide those below it from the parser.
        heads = lines, [*lines[: self.row], *lines[self.row + 1 :]]
        for imported in dict.fromkeys(one for head in heads for one in imports_of(self.own.language, head)):
            for path in self.module_files(imported.module, self.own.path):
                found[path] = imported.names | found.get(path, frozenset())
        found.pop(self.own.path, None)
        return found

    @cached_property
    def companions(self) -> list[Path]:
        """Gives the files whose definitions need no import, such as the rest of a Go package."""
        find, path = self.language.companions, self.own.path
        return (
            [one for one in self._readable(find(self._importer(path))) if one != path]
            if find and path.is_absolute()
            else []
        )

    def snippet(self, path: Path, text: str) -> ContextSnippet:
        """Shortens a text from `path`, and records that file as a source."""
        self.sources.add(path)
        lines = [line.rstrip() for line in text[: 4 * _SNIPPET_CHARS].splitlines() if line.strip()][:_SNIPPET_LINES]
        text = textwrap.dedent("\n".join(lines)) + "\n"
        name = self.file_filter.name(path)
        return ContextSnippet(path=utf8_safe(name), text=utf8_safe(text[: text.rfind("\n", 0, _SNIPPET_CHARS) + 1]))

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

    def _readable(self, paths: Iterable[Path]) -> list[Path]:
        return [path for path in paths if self.read(path) is not None]

    def _importer(self, path: Path) -> Importer:
        folders = [folder for folder in path.parents if folder.is_relative_to(self._root)]
        return Importer(path, folders, self.read, self.near)


def module_being_imported(own: Snapshot, point: Point) -> str | None:
    """Gives the module in whose list of imported names the cursor is."""
    (row, column), rules = point, own.language.names
    if rules is None or len(line := own.lines[row]) > LINE_CHARS:
        return None
    above, below = own.lines[max(0, row - _STATEMENT_ROWS) : row], own.lines[row + 1 : row + _STATEMENT_ROWS]
    lines = [*above, f"{line[:column]}\0{line[column:]}", *below]
    found = re.search(rules.import_list, joined_lines([line[: LINE_CHARS + 1] for line in lines]))
    return found["module"] if found else None


@lru_cache(64)
def _secrets_in(text: str) -> frozenset[str]:
    return frozenset(secret_values(text))


def utf8_safe(text: str) -> str:
    return text.encode(errors="replace").decode()
