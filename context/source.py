"""A file that snippets may come from."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

_WORD = re.compile(r"[^\W\d]\w{2,}")
_LINE_CHARS = 300


@dataclass(frozen=True)
class Source:
    path: Path
    language: str
    lines: Sequence[str]  # with their line ends
    edits: tuple[tuple[int, int], ...] = ()  # each is an age, 0 for the editor's newest, and a row

    def words(self, rows: range) -> frozenset[str]:
        lines = self.lines[max(0, rows.start) : max(0, rows.stop)]
        return frozenset(_WORD.findall(" ".join(line[:_LINE_CHARS] for line in lines)))
