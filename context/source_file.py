"""A copy of an open file, which any thread may read."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from ..text import with_line_feeds

WORD = re.compile(r"[^\W\d]\w{2,}")
LINE_CHARS = 300  # Any more of a line is ignored.


@dataclass(frozen=True, eq=False)
class SourceFile:
    path: Path
    language: str
    lines: Sequence[str]  # with their line endings
    edits: tuple[tuple[int, int], ...] = ()  # recent edits as (age, row); the editor's newest has age 0

    @cached_property
    def text(self) -> str:
        return joined_lines(self.lines)

    def words(self, rows: range) -> frozenset[str]:
        lines = self.lines[max(0, rows.start) : max(0, rows.stop)]
        return frozenset(WORD.findall(" ".join(line[:LINE_CHARS] for line in lines)))


def joined_lines(lines: Sequence[str]) -> str:
    """Gives a text with LF line ends and no byte-order mark."""
    return with_line_feeds("".join(lines)).removeprefix("\ufeff")
