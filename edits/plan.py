"""A plan is all the places of one refactor, in the order in which they are offered."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Literal

from ..syntax.changes import Change, Lines, common_ends
from ..syntax.names.occurrences import Occurrence
from ..syntax.snapshot import Snapshot
from ..text import Point
from .log import Edit
from .signatures.parameters import Parameters

MAX_LINE_CHARS = 500  # No longer line is an example, or is given to a model.

_PIECE = re.compile(r"\w+|.", re.DOTALL)


@dataclass(frozen=True)
class Place(Change):
    """A change that is offered in one of the files."""

    file: str
    # At a "blank" the user has to write something, and the text at most makes room for it. An "import" is made from
    # wherever the cursor is.
    kind: Literal["edit", "blank", "import", "fix"] = "edit"
    title: str = ""  # an import's statement, or the name of the argument that a blank is for

    @classmethod
    def of_edit(cls, edit: Edit) -> "Place":
        old, new = ("".join(f"{line}\n" for line in lines) for lines in (edit.before, edit.after))
        return cls.between(edit.file, edit.row, old, new)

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
class SignatureChange:
    """What it takes to find a changed signature's places again. Swapping two arguments twice would undo the change."""

    file: str
    origin: Point  # of the function's name
    name: str
    old: Parameters
    new: Parameters
    done: frozenset[tuple[str, Point]] = field(default=frozenset(), compare=False)  # where a call has been dealt with
    lost: frozenset[str] = field(default=frozenset(), compare=False)  # the files that have changed out of our sight

    def after(self, change: Place) -> "SignatureChange":
        done = {(file, change.moved(point) if file == change.file else point) for file, point in self.done}
        origin = change.moved(self.origin) if change.file == self.file else self.origin
        return replace(self, origin=origin, done=frozenset({*done, (change.file, change.start)}))

    def is_done(self, file: str, start: Point, end: Point) -> bool:
        return file in self.lost or any(name == file and start < point < end for name, point in self.done)


@dataclass(frozen=True)
class Plan:
    pending: tuple[Place, ...] = ()
    renames: tuple[Rename, ...] = ()
    signature: SignatureChange | None = None
    closed: Mapping[str, Snapshot] = field(default_factory=dict)  # the files of `pending` that are not open
    accepted: int = 0
    skipped: int = 0
    is_stale: bool = False  # A file has changed in some other way, so `pending` must be worked out again.
    interruptions: int = 0  # the other edits that the user has begun since it was made
    has_news: bool = False  # Another language server has answered since, so there may be more places.
    blank: tuple[str, int] | None = None  # the file and row at which the user is to write an argument now

    def is_repeat(self, place: Place) -> bool:
        return place.kind == "edit" and not self.renames and self.signature is None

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
        return replace(
            self,
            pending=pending,
            renames=tuple(renames),
            signature=self.signature and self.signature.after(place),
            accepted=self.accepted + 1,
            blank=(place.file, place.new_end[0]) if place.kind == "blank" else None,
        )

    def with_skipped(self, place: Place) -> "Plan":
        pending = tuple(other for other in self.pending if other != place)
        signature = self.signature and self.signature.after(replace(place, end=place.start, text=""))
        return replace(self, pending=pending, signature=signature, skipped=self.skipped + 1, blank=None)

    def without_closed(self, file: str) -> "Plan":
        return replace(self, closed={name: kept for name, kept in self.closed.items() if name != file})

    def without(self, file: str) -> "Plan":
        """Takes a file that has been opened, closed or changed on disk. That may change the plan's places."""
        signature = self.signature
        if signature is not None and (file in self.closed or any(name == file for name, _ in signature.done)):
            signature = replace(signature, lost=signature.lost | {file})
        renames = tuple(rename for rename in self.renames if rename.file != file)
        return replace(self, renames=renames, signature=signature, is_stale=True)

    def after(self, edit: Edit, *, is_new: bool) -> "Plan":
        """Moves the plan along with an edit that is none of its places. `is_new` is false if it continues the last."""
        renames, signature = self.renames, self.signature
        if renames or signature:
            change = Place.of_edit(edit)
            renames = tuple(rename.after(change) for rename in renames)
            signature = signature and signature.after(change)
        interruptions = self.interruptions + (is_new and self.blank != (edit.file, edit.row))
        # If a finished plan gets more places, they are counted anew.
        counted = self if self.pending or self.skipped else Plan()
        return replace(counted, renames=renames, signature=signature, is_stale=True, interruptions=interruptions)


def renamed_place(name: str, file: Snapshot, occurrence: Occurrence, new: str) -> Place:
    """A shorthand is written out, so that its other meaning keeps the old name."""
    start, end = file.span(occurrence)
    if (mark := occurrence.marks.first(occurrence.node, "shorthand")) is None:
        return Place(start, end, new, name)
    first, last = file.extent(mark.detail("whole") or occurrence.node)
    template = mark.settings.get("key" if occurrence.is_key else "variable") or "{before}{new}"
    text = template.format(old=file.between(start, end), new=new, before=file.between(first, start))
    return Place(first, last, text, name)
