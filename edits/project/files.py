"""Gives one plan its view of the project: the open files, the others, and what another language server has said."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Protocol

from ...syntax.changes import Lines
from ...syntax.snapshot import Snapshot
from ...text import Point
from ..plan import Place


@dataclass(frozen=True)
class References:
    """Another language server's list of references, which moves along with the edits that come after it."""

    file: str
    subject: Point  # the start of the definition's name, or its end once the user has retyped it
    name: str  # as it was spelled when we asked
    points: Mapping[str, frozenset[Point]]  # by file
    closed: Mapping[str, Lines]  # For a file that is not open, the points hold only while it has these lines.

    def after(self, change: Place, rewritten: range = range(0)) -> "References":
        """The points on `rewritten` rows are dropped, since the user may have made them mean something else."""
        if change.file not in self.points:
            return self
        is_home = change.file == self.file
        kept = (
            point
            for point in self.points[change.file]
            if not change.start < point < change.end
            and (point[0] not in rewritten or (is_home and point[0] == self.subject[0]))
        )
        subject = change.moved(self.subject) if is_home else self.subject
        return replace(self, subject=subject, points={**self.points, change.file: frozenset(map(change.moved, kept))})

    def with_opened(self, file: str, lines: Lines) -> "References":
        closed = {name: known for name, known in self.closed.items() if name != file}
        points = {name: found for name, found in self.points.items() if name != file or self.closed.get(file) == lines}
        return replace(self, points=points, closed=closed)

    def with_closed(self, file: str, lines: Lines) -> "References":
        return replace(self, closed={**self.closed, file: lines}) if file in self.points else self


class OtherFiles(Protocol):
    """The project's own source files. It gives none that is excluded, generated or part of a dependency."""

    def read(self, path: Path) -> Snapshot | None: ...

    def is_open(self, path: Path) -> bool: ...

    def containing(self, word: str, near: Snapshot) -> Sequence[Path]:
        """Lists the files of the same family that may have the word, the nearest first."""

    def beside(self, path: Path) -> Sequence[Path]:
        """Lists the files in the same folder that have the same ending."""


class Project:
    """A file that is not among `opened` has its path as its name."""

    def __init__(
        self, opened: Mapping[str, Snapshot], others: OtherFiles | None, references: Sequence[References]
    ) -> None:
        self._opened, self._others, self._references = opened, others, references
        self._names = {file: name for name, file in opened.items()}
        self._by_path: dict[Path, Snapshot | None] = {file.path: file for file in reversed(self._names)}

    def file(self, name: str) -> Snapshot | None:
        return self._opened.get(name) or self.at(Path(name))

    def name_of(self, file: Snapshot) -> str:
        return self._names.get(file) or str(file.path)

    def is_closed(self, name: str) -> bool:
        return name not in self._opened and self._others is not None and not self._others.is_open(Path(name))

    def at(self, path: Path) -> Snapshot | None:
        if path not in self._by_path:
            self._by_path[path] = self._others.read(path) if self._others else None
        return self._by_path[path]

    def beside(self, file: Snapshot) -> Sequence[Snapshot]:
        opened = (other.path for other in self._names if other.path.parent == file.path.parent)
        paths = dict.fromkeys([*opened, *(self._others.beside(file.path) if self._others else ())])
        return [other for other in map(self.at, paths) if other and other.language == file.language]

    def mentioning(self, words: Collection[str], near: Snapshot) -> Iterator[Snapshot]:
        """Yields the file itself, and then the others of its family that have one of the words."""
        yield near
        indexed = (path for word in words for path in self._others.containing(word, near)) if self._others else ()
        for path in dict.fromkeys([*(file.path for file in self._names), *indexed]):
            file = self.at(path) if path != near.path else None
            is_related = file is not None and file.language.family_name == near.language.family_name
            if file is not None and is_related and any(word in file.text for word in words):
                yield file

    def told(self, file: Snapshot, span: tuple[Point, Point], spellings: Collection[str]) -> dict[Snapshot, set[Point]]:
        """Gives another language server's references to the definition at this span, if it has told us of any."""
        for answer in reversed(self._references):
            if answer.file == self.name_of(file) and span[0] <= answer.subject <= span[1] and answer.name in spellings:
                files = ((name, self.file(name)) for name in answer.points)
                return {
                    other: set(answer.points[name])
                    for name, other in files
                    if other is not None and answer.closed.get(name, other.lines) == other.lines
                }
        return {}
