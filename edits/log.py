"""Keeps the user's latest edits, merging keystrokes into whole changes, and the edits that they have turned down."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

from ..syntax.changes import Lines, common_ends

MAX_EDITS = 50
_MAX_DECLINED = 200
_MAX_EDIT_LINES, _MAX_EDIT_CHARS = 100, 10_000
_MAX_STATES = 64


@dataclass(frozen=True)
class Edit:
    """The lines `before` were replaced by the lines `after`."""

    file: str
    row: int  # The log moves it when lines are added or removed above.
    before: Lines
    after: Lines
    states: tuple[Lines, ...] = ()  # what `after` was at earlier keystrokes
    source: Literal["user", "refactor", "repeat"] = "user"  # or else the kind of plan that offered it
    is_revert: bool = False  # It brings back what an earlier edit replaced.

    @classmethod
    def between(cls, file: str, row: int, before: Sequence[str], after: Sequence[str]) -> "Edit":
        """Leaves out the lines at both ends that did not change."""
        head, tail = common_ends(before, after)
        return cls(file, row + head, tuple(before[head : len(before) - tail]), tuple(after[head : len(after) - tail]))

    @property
    def rows(self) -> range:
        return range(self.row, self.row + len(self.after))

    @property
    def old_rows(self) -> range:
        return range(self.row, self.row + len(self.before))

    @property
    def is_addition(self) -> bool:
        return not "".join(self.before).strip()

    def applied_to(self, lines: Lines) -> Lines:
        return lines[: self.row] + self.after + lines[self.old_rows.stop :]

    def is_intact(self, lines: Lines) -> bool:
        """Tells whether no later edit has changed the lines that this one left."""
        return lines[self.rows.start : self.rows.stop] == self.after


@dataclass(frozen=True)
class _Entry:
    edit: Edit
    keystroke: int  # the number of the last one that was merged in
    typed: range | None  # the rows which that keystroke changed, from the edit's first; None if nothing can continue it


class EditLog:
    def __init__(self) -> None:
        self._entries: list[_Entry] = []  # the newest last
        self._keystrokes = 0
        self.declined: tuple[Edit, ...] = ()  # rejected offers, and edits that were undone

    @property
    def edits(self) -> tuple[Edit, ...]:
        return tuple(entry.edit for entry in self._entries)

    def begin_keystroke(self) -> None:
        """With several cursors, one keystroke makes several changes."""
        self._keystrokes += 1

    def decline(self, edit: Edit) -> None:
        self.declined = (*self.declined[1 - _MAX_DECLINED :], edit)

    def forget(self, file: str) -> None:
        self._entries = [entry for entry in self._entries if entry.edit.file != file]
        self.declined = tuple(edit for edit in self.declined if edit.file != file)

    def add(self, change: Edit) -> bool:
        """Tells whether the change begins an edit, rather than continuing one."""
        edit = change
        if continued := next((entry for entry in reversed(self._entries) if self._continues(entry, change)), None):
            self._entries.remove(continued)
            edit = _merged(continued.edit, change)
        if len(change.before) != len(change.after):
            self._entries = [replace(entry, edit=moved(entry.edit, change)) for entry in self._entries]
            self.declined = tuple(moved(declined, change) for declined in self.declined)
        if continued and edit.before == edit.after:
            self.decline(continued.edit)
            return False
        if undone := next((entry for entry in reversed(self._entries) if _undoes(edit, entry.edit)), None):
            is_latest = undone is self._entries[-1]
            self._entries.remove(undone)
            self.decline(undone.edit)
            if is_latest:  # Undo always takes back the latest edit. The user has typed any other one back.
                return False
            edit = replace(edit, is_revert=True)
        if _is_small(edit):
            self._append(edit, change)
        return continued is None

    def _append(self, edit: Edit, change: Edit) -> None:
        is_pasted = not change.before and any(line.strip() for line in change.after)
        if self._entries and not is_pasted and _adds_below(edit, self._entries[-1].edit):
            edit = _merged(self._entries.pop().edit, edit)
        rows = change.rows[-1:] if len(change.after) > 2 else change.rows  # A paste leaves the cursor at its end.
        is_finished = change.source != "user" or (is_pasted and edit is change)
        typed = None if is_finished else range(rows.start - edit.row, rows.stop - edit.row)
        self._entries = [*self._entries[1 - MAX_EDITS :], _Entry(edit, self._keystrokes, typed)]

    def _continues(self, entry: _Entry, change: Edit) -> bool:
        """A keystroke continues an edit if it comes straight after that edit's last keystroke, and on its line."""
        edit, rows = entry.edit, change.old_rows
        if entry.typed is None or change.source != "user":
            return False
        if entry.keystroke < self._keystrokes - 1 or edit.file != change.file:
            return False
        start, stop = max(edit.row + entry.typed.start, edit.row), min(edit.row + entry.typed.stop, edit.rows.stop)
        if start < rows.stop and rows.start < stop:
            return True
        # Whole lines that are added or removed continue only an edit that did the same, or one that they are inside.
        is_beside = start <= rows.stop and rows.start <= stop and not (rows and start < stop)
        is_inside = edit.row < rows.start and rows.stop < edit.rows.stop
        return is_beside and (is_inside or not edit.before or not (edit.after or rows))


def _merged(edit: Edit, change: Edit) -> Edit:
    """The two overlap or touch, so between them they hold every line of the result."""
    offset = change.row - edit.row
    above, below = change.before[: max(0, -offset)], change.before[len(edit.after) - offset :]
    after = (*edit.after[: max(0, offset)], *change.after, *edit.after[offset + len(change.before) :])
    merged = Edit.between(edit.file, min(edit.row, change.row), (*above, *edit.before, *below), after)
    return replace(merged, states=(*edit.states[1 - _MAX_STATES :], edit.after))


def moved(edit: Edit, change: Edit) -> Edit:
    if edit.file != change.file or edit.row < change.old_rows.stop or (edit.row == change.row and not edit.after):
        return edit
    return replace(edit, row=edit.row + len(change.after) - len(change.before))


def _undoes(edit: Edit, earlier: Edit) -> bool:
    return (edit.file, edit.row, edit.before, edit.after) == (earlier.file, earlier.row, earlier.after, earlier.before)


def _adds_below(edit: Edit, earlier: Edit) -> bool:
    """Text that is typed in front of a line turns out to be a line of its own only at Enter."""
    is_next = (edit.file, edit.row) == (earlier.file, earlier.rows.stop)
    return is_next and not edit.before and not earlier.before and _is_small(_merged(earlier, edit))


def _is_small(edit: Edit) -> bool:
    lines = edit.before + edit.after
    return len(lines) <= _MAX_EDIT_LINES and sum(map(len, lines)) <= _MAX_EDIT_CHARS
