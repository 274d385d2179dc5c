"""Remembers what the user has just deleted, so that it is not offered back."""

import re
from collections import deque

from rapidfuzz.distance import Prefix

from ...edits.log import Edit

_KEPT_LINES = 32
_MAX_LINE_CHARS = 1000
_INSIDE_WORD = re.compile(r"\w\w")


class Deletions:
    """It forgets them when the user edits somewhere else."""

    def __init__(self) -> None:
        self._row = -1
        self._lines: deque[str] = deque(maxlen=_KEPT_LINES)  # as they were before, without their indentation
        self._is_deleting = False

    def record(self, edit: Edit) -> None:
        if abs(edit.row - self._row) > 1:
            self._lines.clear()
            self._is_deleting = False
        is_deletion = _only_deletes("\n".join(edit.before), "\n".join(edit.after))
        # Of a run of backspaces, the first has the whole line.
        if is_deletion and not (self._is_deleting and edit.row == self._row and len(edit.before) == len(edit.after)):
            self._lines.extend(line.strip() for line in edit.before[:_KEPT_LINES] if len(line) <= _MAX_LINE_CHARS)
        self._row, self._is_deleting = edit.row, is_deletion

    def are_restored_by(self, row: int, head: str, text: str, rest: str) -> bool:
        """Tells whether `text`, put between the two parts of this row, begins as the deleted text did."""
        if abs(row - self._row) > 1:
            return False
        if not text.partition("\n")[0].strip():
            head, text, rest = "", text.lstrip(), ""
        head, offered = head.lstrip(), text.partition("\n")[0]
        for line in self._lines:
            deleted = line.removeprefix(head).removesuffix(rest.rstrip()) if line.startswith(head) else ""
            shorter, longer = sorted((deleted, offered if head else offered.lstrip()), key=len)
            splits_word = _INSIDE_WORD.match(longer, len(shorter) - 1)
            if shorter.strip() and longer.startswith(shorter) and not splits_word:
                return True
        return False


def _only_deletes(before: str, after: str) -> bool:
    return len(after) < len(before) and before.endswith(after[Prefix.similarity(before, after) :])
