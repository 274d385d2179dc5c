"""Picks, from another language server's quick fixes for a problem, the one that needs no choice of the user's."""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

from ..syntax.changes import Change
from ..syntax.imports import ImportSite
from ..syntax.snapshot import Snapshot
from ..text import Point, has_in_order
from .log import Edit
from .plan import Place

_MAX_LINES = 12  # A longer fix is too much to take unread.
_WORD = re.compile(r"[\w$]+")


class QuickFix(NamedTuple):
    changes: Sequence[Change]  # empty unless it is a plain edit of the problem's own file
    is_preferred: bool


class Fix(NamedTuple):
    place: Place
    start: Point  # of the problem
    end: Point


def import_fix(name: str, file: Snapshot, start: Point, end: Point, fixes: Sequence[QuickFix]) -> Fix | None:
    """Gives the fix that imports the name at the problem, if there is just one such import."""
    found = {site.what: (site, fixed) for site, fixed in _importing(file, start, end, fixes)}
    if len(found) != 1 or (modules := file.language.modules) is None:
        return None
    [(site, fixed)] = found.values()
    place = _difference(name, file, fixed)
    title = modules.statement(site.what, fixed.between(*fixed.extent(site.statement))).rstrip(";")
    return Fix(replace(place, kind="import", title=title), start, end) if place else None


def preferred_fix(
    name: str, file: Snapshot, start: Point, end: Point, fixes: Sequence[QuickFix], edits: Sequence[Edit]
) -> Fix | None:
    """A fix that deletes what the user has just written, such as an unused variable, is never offered."""
    preferred = [fix for fix in fixes if fix.is_preferred]
    if len(preferred) != 1 or _importing(file, start, end, fixes):
        return None
    fixed = _applied(file, preferred[0])
    if fixed is None or (place := _difference(name, file, fixed)) is None:
        return None
    is_deletion = has_in_order(file.between(place.start, place.end), place.text)
    rows = range(place.start[0], place.end[0] + 1)
    if is_deletion and any(edit.file == name and row in rows for edit in edits for row in edit.rows):
        return None
    return Fix(replace(place, kind="fix"), start, end)


def _importing(
    file: Snapshot, start: Point, end: Point, fixes: Sequence[QuickFix]
) -> list[tuple[ImportSite, Snapshot]]:
    word, known = _WORD.match(file.between(start, end)), {site.name for site in file.interface.imports}
    found = []
    for fixed in filter(None, (_applied(file, fix) for fix in fixes)):
        added = [site for site in fixed.interface.imports if site.name not in known]
        if word and [site.name for site in added] == [word[0]]:
            found.append((added[0], fixed))
    return found


def _applied(file: Snapshot, fix: QuickFix) -> Snapshot | None:
    """Gives None if the fix does not fit the text, as one for an older version may not."""
    changes = sorted(fix.changes, key=lambda change: (change.start, change.end))
    if not changes or any(before.end > after.start for before, after in pairwise(changes)):
        return None
    fixed = file
    for change in reversed(changes):  # Insertions at one point keep their order.
        fixed = fixed.edit(change)
    if fixed.lines == file.lines or fixed.adds_syntax_error(file):
        return None
    is_import = len(fixed.interface.imports) > len(file.interface.imports)  # gopls cuts those at any letter.
    ends = (point for change in changes for point in (change.start, change.end))
    return fixed if is_import or not any(_splits_word(file, point) for point in ends) else None


def _splits_word(file: Snapshot, point: Point) -> bool:
    row, column = point
    return bool(column) and bool(re.fullmatch(r"\w\w", file.lines[row][column - 1 : column + 1]))


def _difference(name: str, file: Snapshot, fixed: Snapshot) -> Place | None:
    edit = Edit.between(name, 0, file.lines, fixed.lines)
    if max(len(edit.before), len(edit.after)) > _MAX_LINES:
        return None
    first, stop = max(0, edit.row - 1), edit.old_rows.stop + 1
    old, new = file.lines[first:stop], fixed.lines[first : stop + len(edit.after) - len(edit.before)]
    return Place.between(name, first, "\n".join(old), "\n".join(new))
