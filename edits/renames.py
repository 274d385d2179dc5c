"""Recognises a rename from one changed name, and finds the name's other occurrences in its scope."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath

from rapidfuzz.distance import Indel
from tree_sitter import Node

from ..syntax.tokens import is_distinctive, is_word
from ..text import Point
from .examples import Example
from .parsed_file import ParsedFile, Replacement, ancestors
from .scopes import RECEIVERS, Occurrence, holds, is_class, occurrences, text_of

_SIMILAR = 0.5


@dataclass(frozen=True)
class Rename:
    old: str
    new: str
    scope: Node | None  # None for a name that other files can use
    done: Sequence[Occurrence]  # the ones that have the new name already
    remaining: Sequence[Occurrence]

    def offers(self, file: ParsedFile, cursor: Point) -> Iterator[Replacement]:
        """Yields the places from the cursor's line down, and then those above it."""
        found = self.remaining if file is self.done[0].file else self._uses_in(file)
        for one in sorted(found, key=lambda one: (one.start[0] < cursor[0], one.start)):
            parent = one.node.parent
            is_shorthand = "shorthand" in one.node.type or (parent is not None and "shorthand" in parent.type)
            # In `{ old }` the name is also a key, which must stay.
            yield Replacement(file.name, one.start, one.end, f"{self.old}: {self.new}" if is_shorthand else self.new)

    @property
    def reaches_other_files(self) -> bool:
        return self.scope is None and is_distinctive(self.old)

    @property
    def has_similar_names(self) -> bool:
        return _are_similar(self.old, self.new)

    def covers(self, example: Example) -> bool:
        """Tells whether a change of the same name is one of this rename's places."""
        if example.file != self.done[0].file.name:
            return self.reaches_other_files
        return any(one.end == example.end for one in self.done)

    def _uses_in(self, other: ParsedFile) -> list[Occurrence]:
        if not self.reaches_other_files:
            return []
        found = [one for one in occurrences(other, self.old) if not one.is_label]
        module = PurePosixPath(self.done[0].file.name).stem
        imports = [text_of(other, list(ancestors(one.node))[-2]) for one in found if one.is_imported]
        if any(one.scope for one in found) or not all(re.search(rf"\b{re.escape(module)}\b", one) for one in imports):
            return []  # That file means something else by the name.
        return [one for one in found if one.is_member or not self.done[0].is_member]


def rename_of(example: Example, same_changes: Sequence[Example], file: ParsedFile) -> Rename | None:
    """Gives None unless the file defines the old name, and the new name meant nothing there before."""
    old, new = names_of(example)
    if not example.old or (changed := Occurrence.at(file, example.start, example.end)) is None or changed.is_label:
        return None
    ends = (one.end for one in same_changes if one.file == file.name)
    places = (Occurrence.at(file, (row, stop - len(new)), (row, stop)) for row, stop in ends)
    done = [changed, *(one for one in places if one and one != changed)]
    is_at_definition = any(one.scope or one.is_imported or one.is_assigned for one in done)
    if not is_at_definition and not _is_plausible(old, new, changed):
        return None

    def named_old(within: Node | None) -> list[Occurrence]:
        return [one for one in occurrences(file, old, within) if one.namespace == changed.namespace]

    if not changed.is_member:
        for scope in changed.enclosing_scopes():
            found = [*(one for one in done if holds(scope, one.node)), *named_old(scope)]
            defining = [one for one in found if one.scope == scope or (one.is_imported and one in done)]
            is_outer = any(one.is_declared_outside for one in found) and scope.parent is not None
            if defining and not is_outer and not any(one.is_member for one in defining):
                return _of_variable(old, new, scope, done, found)
            if defining and not is_outer:
                break
        else:
            return None
    return _of_member(old, new, done, [*done, *named_old(None)])


def names_of(example: Example) -> tuple[str, str]:
    """Gives the old and the new word, or two empty texts if the example changed anything else."""
    match example.rewrite:
        case (str(old),), (str(new),) if is_word(old) and is_word(new):
            return old, new
        case (), (":", str(new)) if is_word(example.left[0]) and is_word(new):  # `{ old }` became `{ old: new }`.
            return example.left[0], new
    return "", ""


def swaps_variables(example: Example, file: ParsedFile) -> bool:
    """Tells whether the user put one variable for another, which says nothing about the first one's other uses."""
    old, new = names_of(example)
    changed = Occurrence.at(file, example.start, example.end) if old and example.right[:1] != ("(",) else None
    if changed is None or changed.is_member or changed.is_label or changed.scope or "type" in changed.node.type:
        return False
    return all(
        any(one.scope and holds(one.scope, changed.node) for one in occurrences(file, name)) for name in (old, new)
    )


def _of_variable(old: str, new: str, scope: Node, done: list[Occurrence], found: list[Occurrence]) -> Rename | None:
    file, ours = done[0].file, _meaning_same(scope, found)
    others = [one for one in occurrences(file, new, scope) if one not in done]
    if _meaning_same(scope, others) or (not any(one.scope for one in done) and _is_visible(new, done[0], done)):
        return None
    if (name := scope.child_by_field_name("name")) is not None:  # A call may pass the parameter by its name.
        is_constructor = file.language.names and text_of(file, name) == file.language.names.constructor
        function = done[0].class_name if is_constructor else text_of(file, name)
        ours += [one for one in (*done, *occurrences(file, old)) if one.is_label and _is_passed_to(one, function)]
    renamed, remaining = [one for one in done if one in ours], [one for one in ours if one not in done]
    return Rename(old, new, scope if scope.parent else None, renamed or done, remaining)


def _meaning_same(scope: Node, found: Sequence[Occurrence]) -> list[Occurrence]:
    """Leaves out members and labels, and the occurrences in an inner scope that defines the name again."""
    outer = [one.node for one in found if one.is_declared_outside]
    inner = [
        one.scope
        for one in found
        if one.scope and one.scope != scope and holds(scope, one.scope) and not is_class(one.scope)
        if not any(holds(one.scope, node) for node in outer)
    ]
    plain = (one for one in found if not one.is_member and not one.is_label and holds(scope, one.scope or scope))
    return [one for one in plain if not any(holds(hiding, one.scope or one.node) for hiding in inner)]


def _of_member(old: str, new: str, done: list[Occurrence], found: list[Occurrence]) -> Rename | None:
    changed = done[0]
    defining = [one for one in found if one.is_member and (one.scope or (one.is_own_member and one.is_assigned))]
    inside = next((one for one in done if one in defining or one.is_own_member), changed)
    owner, body = inside.class_name, inside.own_class
    if not any(one.class_name == owner or (is_distinctive(old) and one in done) for one in defining):
        return None
    if changed.receiver is not None and not changed.is_own_member and not any(one in done for one in defining):
        return None
    if any(one.is_member and one not in done and one.class_name == owner for one in occurrences(changed.file, new)):
        return None
    ours = [
        one
        for one in found
        if one.is_member and (is_distinctive(old) or (one.class_name == owner and (one.scope or one.is_own_member)))
    ]
    if body in changed.enclosing_scopes() and body.parent is not None:  # Its methods use it with no receiver.
        ours += _meaning_same(body, [one for one in found if holds(body, one.node)])
    return Rename(old, new, None, done, [one for one in ours if one not in done])


def _is_visible(name: str, at: Occurrence, ignored: Sequence[Occurrence]) -> bool:
    """A name that the file uses but never defines must come from outside, so it is visible everywhere."""
    found = [one for one in occurrences(at.file, name) if one not in ignored and not one.is_member and not one.is_label]
    scopes = [one.scope for one in found if one.scope]
    return (
        any(one.is_imported for one in found)
        or any(holds(one, at.node) for one in scopes)
        or bool(found and not scopes)
    )


def _is_passed_to(label: Occurrence, function: str) -> bool:
    arguments = label.node.parent and label.node.parent.parent
    callee = text_of(label.file, arguments.prev_sibling) if arguments and arguments.prev_sibling else ""
    receiver, _, name = callee.rpartition(".")
    return name == function and (not receiver or receiver in RECEIVERS or is_distinctive(name))


def _is_plausible(old: str, new: str, use: Occurrence) -> bool:
    """The new name at a use may exist where we cannot see it, as a built-in function or another file's constant."""
    is_called = use.file.lines[use.end[0]][use.end[1] :].startswith("(")
    return old.isupper() == new.isupper() and (not is_called or _are_similar(old, new))


def _are_similar(old: str, new: str) -> bool:
    return Indel.normalized_similarity(old.lower(), new.lower()) >= _SIMILAR
