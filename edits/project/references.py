"""Keeps another language server's list of references, and moves it along with the edits that come after it."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from ...syntax.changes import Lines
from ...text import Point
from ..plan import Place


@dataclass(frozen=True)
class References:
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
