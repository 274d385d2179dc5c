"""Tells whether the user's latest edit changed a function's parameters, and what they were before."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from ...syntax.changes import Lines
from ...syntax.snapshot import Snapshot
from ..log import Edit, moved
from ..plan import Place, SignatureChange
from .parameters import Parameters, function_around, origins_of, parameter_list, parameters_of

_MAX_EDITS = 10  # A parameter may be cut on one line and pasted on another, with edits to the body in between.


def signature_change(edits: Sequence[Edit], file: Snapshot) -> SignatureChange | None:
    latest = edits[-1]
    if latest.source != "user" or not latest.is_intact(file.lines):
        return None
    function = function_around(file, Place.of_edit(latest).start)
    listing = parameter_list(function) if function else None
    if function is None or listing is None or listing.parent is None or file.scopes is None:
        return None
    origin, name = file.span(function)[0], file.scopes.spelling(function)
    rows = range(origin[0], listing.parent.end_point.row + 1)
    versions = reversed(list(_earlier_versions(edits, file.lines, rows)))
    lists = (parameters_at(file.with_lines(lines), origin, name) for lines in versions)
    old, new = next((found for found in lists if found is not None), None), parameters_of(function, file.scopes)
    if old is None or new is None or _is_same_shape(old, new):
        return None
    return SignatureChange(latest.file, origin, name, old, new)


def parameters_at(file: Snapshot, origin: tuple[int, int], name: str) -> Parameters | None:
    function = file.name_at(origin) if origin[0] < len(file.lines) else None
    if function is None or file.scopes is None or file.scopes.spelling(function) != name:
        return None
    return parameters_of(function, file.scopes)


def _is_same_shape(old: Parameters, new: Parameters) -> bool:
    """A change of names alone is a rename, also if it gives the receiver an unusual one."""
    if old and new and old[0].kind == "receiver" and old[1:] == new[1:]:
        return True
    shapes = ([(parameter.kind, parameter.is_optional) for parameter in side] for side in (old, new))
    return next(shapes) == next(shapes) and origins_of(old, new) == list(range(len(old)))


def _earlier_versions(edits: Sequence[Edit], lines: Lines, rows: range) -> Iterator[Lines]:
    """Takes back the user's latest edits one by one, for as long as they lie in these rows."""
    file, remaining = edits[-1].file, list(edits[-_MAX_EDITS:])
    while remaining:
        edit = remaining.pop()
        if (edit.file, edit.source) != (file, "user") or edit.row not in rows or not edit.is_intact(lines):
            return
        undoing = replace(edit, before=edit.after, after=edit.before)
        lines = undoing.applied_to(lines)
        rows = range(rows.start, rows.stop + len(edit.before) - len(edit.after))
        remaining = [moved(earlier, undoing) for earlier in remaining]
        yield lines
