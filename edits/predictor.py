"""Works out the plan that the user's latest edit leads to, or stays silent."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import islice

from ..syntax.changes import Lines
from ..syntax.snapshot import Snapshot
from ..syntax.tokens import words
from ..text import Point, whole_characters
from .changed_words import ChangedWord, changed_words, rename_at
from .excerpts import excerpt_around, is_self_contained
from .fixes import Fix
from .imports.missing import import_places, is_being_typed
from .log import Edit
from .plan import Place, Plan, Rename
from .project.files import OtherFiles, Project, References
from .renames import Renaming
from .repeats.checks import sensible
from .repeats.examples import Example, examples_of
from .repeats.rewriting import Rewrite
from .repeats.search import Repeat
from .signatures.detection import signature_change
from .signatures.places import signature_places

_MAX_REPEATS = 50  # places in one plan. When those are done, another plan has the next ones.
_MAX_INTERRUPTIONS = 2  # A rename outlasts this many other edits, since the code is broken until it is finished.
_MAX_EDITS_BETWEEN = 8  # Two changes with more edits than this between them may be alike by chance, and need a third.
_MIN_EDITS_ABOVE = 2  # This many edits above a place, and then one below it, show that the user went past it.
_MIN_SHARE = 0.5  # A change that is a smaller part of its edit than this is incidental to it.


@dataclass(frozen=True)
class Predictor:
    edits: Sequence[Edit]  # the newest last
    declined: Sequence[Edit]
    files: Mapping[str, Snapshot]  # the open ones by their names, beginning with the one that has the cursor
    earlier: Plan
    others: OtherFiles | None = None
    references: Sequence[References] = ()
    typed_rows: Sequence[int] = ()  # the rows of the cursor's file whose names may need imports
    fix: Fix | None = None
    has_signatures: bool = True
    has_blanks: bool = False  # The editor can take the user to a place at which they have to write something.

    def plan(self, cursor: Point) -> Plan:
        for name, file in self.earlier.closed.items() if self.others else ():
            if (now := self._project.file(name)) is None or now.lines != file.lines:
                return replace(self, earlier=self.earlier.without(name).without_closed(name)).plan(cursor)
        earlier = self.earlier
        is_reachable = all(place.file in earlier.closed or self._project.file(place.file) for place in earlier.pending)
        is_current = bool(earlier.pending) and not earlier.is_stale and is_reachable
        if is_current and not (earlier.has_news and (earlier.renames or earlier.signature)):
            return earlier
        for plan in self._all_plans(cursor):
            if pending := self._in_order(plan.pending, cursor):
                names = (place.file for place in pending)
                closed = {name: self._file(name) for name in names if self._project.is_closed(name)}
                return replace(plan, pending=pending, closed=closed, is_stale=False, has_news=False)
        return replace(earlier, pending=(), closed={}, is_stale=False, has_news=False)

    def is_wanted(self, place: Place) -> bool:
        """An offer must change something, and neither undo an edit of the user's nor repeat one that they declined."""
        edit = place.as_edit(self._file(place.file).lines)
        if edit.before == edit.after or whole_characters(place.text) != place.text or self._is_declined(place):
            return False
        return not any(
            _overlap(made.file, made.rows, edit) and _is_part(edit, made.after, made.before) for made in self.edits
        )

    @cached_property
    def _project(self) -> Project:
        return Project(self.files, self.others, self.references)

    def _file(self, name: str) -> Snapshot:
        file = self._project.file(name)
        assert file is not None  # Only a file that was read can have a place.
        return file

    def _all_plans(self, cursor: Point) -> Iterator[Plan]:
        """Yields the possible plans, the likeliest first."""
        if self.edits and self._has_rules(self.edits[-1].file):
            yield from self._plans()
        name, file = next(iter(self.files.items()))
        places = import_places(name, self.typed_rows, cursor, self._project) if self.typed_rows else ()
        yield from (Plan((place,)) for place in places if not self._is_declined(place))
        if (fix := self.fix) is not None and fix.place.file == name and not self._is_declined(fix.place):
            if fix.place.kind == "import":
                is_ready = not is_being_typed(file, fix.start, fix.end, cursor)
            else:  # A fix for the spelling of a word that is still being typed would only flicker.
                is_ready = cursor != fix.end and self.is_wanted(fix.place)
            yield Plan((fix.place,) if is_ready else ())

    def _plans(self) -> Iterator[Plan]:
        latest, earlier = self.edits[-1], self.earlier
        patience = 0 if earlier.skipped else _MAX_INTERRUPTIONS
        resumed = earlier.renames if earlier.interruptions <= patience else ()
        begun = [] if latest.source == "refactor" else self._local_renamings(latest) or list(self._renamings_in(latest))
        unfinished = {(rename.old, rename.new) for rename in resumed if earlier.pending}
        if any((renaming.rename.old, renaming.rename.new) not in unfinished for renaming in begun):
            yield self._rename_plan(begun, Plan())
        if resumed and (earlier.is_stale or earlier.pending or earlier.has_news):
            renamings = [*(found for found in map(self._renaming, resumed) if found and found.is_begun), *begun]
            yield self._rename_plan(renamings, replace(earlier, is_stale=False))
        if self.has_signatures:
            yield self._signature_plan()
        # When a rename is finished, the edit that began it may be one of several that are alike.
        own = [edit for edit in self.edits if edit.source != "refactor"]
        examples = self._examples_of(own[-1]) if own else ()
        for example in {example.rewrite: example for example in examples}.values():
            size = sum(other.size for other in examples if other.rewrite == example.rewrite)
            if size >= _MIN_SHARE * example.edit_size:
                yield Plan(tuple(self._repeats_of(example)))

    def _signature_plan(self) -> Plan:
        earlier, begun = self.earlier, signature_change(self.edits, self.files[self.edits[-1].file])
        plan = Plan(signature=begun) if begun not in (None, earlier.signature) else earlier
        if plan.signature is None or plan.interruptions > _MAX_INTERRUPTIONS:
            return Plan()
        places = signature_places(plan.signature, self._project)
        wanted = (place for place in places if (self.has_blanks if place.kind == "blank" else self.is_wanted(place)))
        return replace(plan, pending=tuple(wanted))

    def _local_renamings(self, edit: Edit) -> list[Renaming]:
        """Gives the same as `_renamings_in` but sooner, or else nothing."""
        file = self.files[edit.file]
        if not changed_words(edit)[0] or (excerpt := excerpt_around(file, edit.row)) is None:
            return []
        found = list(replace(self, files={edit.file: excerpt}, others=None)._renamings_in(edit))
        return found if all(is_self_contained(renaming, file, excerpt, self._project) for renaming in found) else []

    def _renamings_in(self, edit: Edit) -> Iterator[Renaming]:
        changed, other_changes = changed_words(edit)
        distinct = {(word.old, word.new): word for word in reversed(changed)}.values()
        found = (self._renaming_at(word, edit) for word in distinct)
        renamings = [renaming for renaming in found if renaming is not None and renaming.binding is not None]
        defined = [renaming for renaming in renamings if renaming.is_at_definition]
        is_rewritten = bool(other_changes) or len(defined) < len(distinct)
        yield from (renaming for renaming in defined if renaming.is_plausible_at_definition(is_rewritten))
        if not defined and len(changed) == 1 and not (other_changes or edit.is_revert):
            yield from (renaming for renaming in renamings if renaming.is_plausible_at_use)

    def _renaming_at(self, word: ChangedWord, edit: Edit) -> Renaming | None:
        file = self.files[edit.file]
        if not edit.is_intact(file.lines) or (rename := rename_at(word, edit.file, file)) is None:
            return None
        for earlier in self.earlier.renames:
            if (earlier.file, earlier.origin[0], earlier.new) == (rename.file, rename.origin[0], rename.old):
                rename = replace(rename, points=earlier.points, former=earlier.former | {earlier.old})
        return self._renaming(rename)

    def _renaming(self, rename: Rename) -> Renaming | None:
        file = self._project.file(rename.file)
        return Renaming(rename, file, self._project, self.edits, file.scopes) if file and file.scopes else None

    def _rename_plan(self, renamings: Sequence[Renaming], plan: Plan) -> Plan:
        places = (place for renaming in renamings for place in renaming.places() if not self._is_declined(place))
        renames = (replace(renaming.rename, points=renaming.points()) for renaming in renamings)
        return replace(plan, pending=tuple(places), renames=tuple(dict.fromkeys(renames)))

    def _repeats_of(self, example: Example) -> Iterator[Place]:
        same = [other for other in self._examples if other.rewrite == example.rewrite]
        same = [other for other in same if not self.files[other.file].is_in_text(other.start)] if len(same) > 1 else []
        if len({(other.file, other.start[0]) for other in same}) < 2 or same[0].file != example.file:
            return
        if (repeat := self._rule(same)) is None:
            return
        between = self.edits.index(same[0].edit) - self.edits.index(same[1].edit) - 1
        if len(same) == 2 and between > _MAX_EDITS_BETWEEN:
            return
        family, room = self.files[example.file].language.family_name, _MAX_REPEATS
        for name, file in self.files.items():
            if room > 0 and file.language.family_name == family and self._has_rules(name):
                rewrites = self._rewrites(repeat, name, example.start[0] if name == example.file else 0)
                ahead = (rewrite for rewrite in rewrites if not self._is_passed(rewrite.place))
                places = self._places(repeat, list(islice(ahead, room)))
                room -= len(places)
                yield from places

    def _places(self, repeat: Repeat, rewrites: Sequence[Rewrite]) -> list[Place]:
        """If the examples gave definitions a new name, then each place is a rename of its own."""
        example = repeat.examples[0]
        name = self.files[example.file].name_at(example.start) if example.swap else None
        if example.swap is None or name is None or not name.is_definition:
            return sensible(rewrites, repeat, self.files)
        renames = (Rename(rewrite.place.file, rewrite.place.start, *example.swap) for rewrite in rewrites)
        renamings = filter(None, map(self._renaming, renames))
        return [place for renaming in renamings if renaming.is_like(name) for place in renaming.places()]

    def _rule(self, examples: Sequence[Example]) -> Repeat | None:
        name, strict = examples[0].file, Repeat.of(examples)
        rows = [example.start[0] for example in examples if example.file == name]
        for repeat in dict.fromkeys((strict.loosened(), strict)):
            if repeat.is_anchored(self.files[name].language):
                between = self._rewrites(repeat, name, min(rows) + 1, max(rows))
                # If the user went past places that match, they are following a narrower rule than this one.
                if 2 * sum(min(rows) < rewrite.place.start[0] < max(rows) for rewrite in between) < len(examples):
                    return repeat
        return None

    def _rewrites(self, repeat: Repeat, name: str, first_row: int, stop_row: int | None = None) -> Iterator[Rewrite]:
        file = self.files[name]
        # A change to a pasted copy says nothing of the original.
        copies = [edit for edit in self.edits if edit.is_addition and any(map(partial(_is_in, edit), repeat.examples))]
        for rewrite in repeat.rewrites(name, file, first_row, stop_row):
            place = rewrite.place
            is_in_reach = not copies or any(copy.file == name and place.start[0] in copy.rows for copy in copies)
            if is_in_reach and self.is_wanted(place) and not file.is_in_text(place.start):
                yield rewrite

    def _is_passed(self, place: Place) -> bool:
        """Tells whether the user has been working down the file, and went past this place."""
        is_below = [edit.row > place.start[0] for edit in self.edits if edit.file == place.file]
        return True in is_below and is_below.index(True) >= _MIN_EDITS_ABOVE

    @cached_property
    def _examples(self) -> list[Example]:
        """Lists each changed place once for each rewrite, the newest first. A rename's places are no examples."""
        found: dict[object, Example] = {}
        for edit in reversed(self.edits):
            for example in self._examples_of(edit) if edit.source != "refactor" else ():
                found.setdefault((example.file, example.start, example.rewrite), example)
        return list(found.values())

    def _examples_of(self, edit: Edit) -> Sequence[Example]:
        return examples_of(edit, self.files[edit.file]) if self._has_rules(edit.file) else ()

    def _has_rules(self, name: str) -> bool:
        """Without a grammar, comments and syntax errors cannot be told."""
        file = self.files.get(name)
        return file is not None and file.language.grammar is not None and file.language.kind != "prose"

    def _is_declined(self, place: Place) -> bool:
        edit = place.as_edit(self._file(place.file).lines)
        return any(
            _overlap(declined.file, declined.old_rows, edit) and _is_part(edit, declined.before, after)
            for declined in self.declined
            for after in (declined.after, *declined.states)
        )

    def _in_order(self, places: Iterable[Place], cursor: Point) -> tuple[Place, ...]:
        """Goes from the cursor's line down, then to the lines above, and then to other files. Blanks come last."""
        places = set(places)
        names = list(dict.fromkeys([*self.files, *sorted(place.file for place in places)]))
        apart: list[Place] = []
        for place in sorted(places, key=lambda place: (names.index(place.file), place.start, place.end, place.text)):
            if not apart or apart[-1].file != place.file or apart[-1].end < place.start:
                apart.append(place)

        def turn(place: Place) -> tuple[bool, int, bool]:
            is_above_cursor = place.file == names[0] and place.start[0] < cursor[0]
            return place.kind == "blank", names.index(place.file), is_above_cursor

        return tuple(sorted(apart, key=turn))


def _is_in(added: Edit, example: Example) -> bool:
    """Tells whether the example is a later change to the added lines."""
    return added.file == example.file and example.start[0] in added.rows and example.edit != added


def _overlap(file: str, rows: range, edit: Edit) -> bool:
    ours = edit.old_rows
    if rows and ours:
        return file == edit.file and rows.start < ours.stop and ours.start < rows.stop
    return file == edit.file and rows.start <= ours.stop and ours.start <= rows.stop


def _is_part(edit: Edit, before: Lines, after: Lines) -> bool:
    """Tells whether the change from `before` to `after` removes and adds all that the edit does."""
    ours, theirs = _difference(edit.before, edit.after), _difference(before, after)
    is_moved = not any(ours)  # It only reorders or indents, which counts as part of a change that did the same.
    return not any(theirs) if is_moved else ours[0] <= theirs[0] and ours[1] <= theirs[1]


def _difference(before: Lines, after: Lines) -> tuple[Counter[str], Counter[str]]:
    old, new = Counter(words(before)), Counter(words(after))
    return old - new, new - old
