"""A plan is all the places of one refactor, in the order in which they are offered."""

import re
from dataclasses import dataclass, replace

from ..syntax.changes import Change, Lines, common_ends
from ..text import Point
from .log import Edit

MAX_LINE_CHARS = 500  # No longer line is an example, or is given to a model.

_PIECE = re.compile(r"\w+|.", re.DOTALL)


@dataclass(frozen=True)
class Place(Change):
    """A change that is offered in one of the open files."""

    file: str

    @classmethod
    def between(cls, file: str, row: int, old: str, new: str) -> "Place":
        """Takes two versions of some lines, and leaves out the words and marks at both ends that did not change."""
        old_pieces, new_pieces = _PIECE.findall(old), _PIECE.findall(new)
        head, tail = common_ends(old_pieces, new_pieces)
        start, kept = len("".join(old_pieces[:head])), len("".join(old_pieces[len(old_pieces) - tail :]))
        whole = Change((row, 0), (row, 0), old)
        return cls(whole.point_at(start), whole.point_at(len(old) - kept), new[start : len(new) - kept], file)

    def as_edit(self, lines: Lines) -> Edit:
        return Edit.between(self.file, self.start[0], lines[self.start[0] : self.end[0] + 1], self.new_lines(lines))

    def after(self, change: "Place") -> "Place":
        """Gives this place as it is once another one, which does not overlap it, has been changed."""
        if change.file != self.file or self.end <= change.start:
            return self
        return replace(self, start=change.moved(self.start), end=change.moved(self.end))


@dataclass(frozen=True)
class Rename:
    """What it takes to find a rename's places again, after an edit that was none of them."""

    file: str
    origin: Point  # where the user changed the name
    old: str
    new: str
    # The name's other occurrences, as far as they are known. Each may have either name, or one from `former`.
    points: frozenset[Point] = frozenset()
    former: frozenset[str] = frozenset()  # the names before `old`, if the user has renamed it more than once

    def after(self, change: Place) -> "Rename":
        if change.file != self.file:
            return self
        return replace(self, origin=change.moved(self.origin), points=frozenset(map(change.moved, self.points)))


@dataclass(frozen=True)
class Plan:
    pending: tuple[Place, ...] = ()
    renames: tuple[Rename, ...] = ()  # empty for a repeated change
    accepted: int = 0
    skipped: int = 0
    is_stale: bool = False  # A file has changed in some other way, so `pending` must be worked out again.
    interruptions: int = 0  # the other edits that the user has begun since it was made

    def place_of(self, edit: Edit, lines: Lines) -> Place | None:
        """Gives the place that an edit of these lines carries out, if there is one."""
        near = (place for place in self.pending if place.start[0] - 1 <= edit.row <= place.end[0] + 1)
        return next((place for place in near if place.file == edit.file and place.as_edit(lines) == edit), None)

    def with_accepted(self, place: Place) -> "Plan":
        renames = []
        for rename in (rename.after(place) for rename in self.renames):
            # A shorthand's text has more than the name.
            at = place.text.rfind(rename.new) if place.file == rename.file else -1
            renames.append(replace(rename, points=rename.points | {place.point_at(at)}) if at > 0 else rename)
        pending = tuple(other.after(place) for other in self.pending if other != place)
        return replace(self, pending=pending, renames=tuple(renames), accepted=self.accepted + 1)

    def with_skipped(self, place: Place) -> "Plan":
        return replace(self, pending=tuple(other for other in self.pending if other != place), skipped=self.skipped + 1)

    def after(self, edit: Edit, *, is_new: bool) -> "Plan":
        """Moves the plan along with an edit that is none of its places. `is_new` is false if it continues the last."""
        renames = self.renames
        if renames:
            old, new = ("".join(f"{line}\n" for line in lines) for lines in (edit.before, edit.after))
            change = Place.between(edit.file, edit.row, old, new)
            renames = tuple(rename.after(change) for rename in renames)
        # If a finished plan gets more places, they are counted anew.
        counted = self if self.pending or self.skipped else Plan()
        return replace(counted, renames=renames, is_stale=True, interruptions=self.interruptions + is_new)
