"""Chooses the next edit to offer, or stays silent. Only the user's latest edit can lead to an offer."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice, takewhile

from ..text import Point, whole_characters
from .examples import Example, examples_of
from .log import Edit, Lines
from .parsed_file import ParsedFile, Replacement, ancestors
from .renames import Rename, names_of, rename_of, swaps_variables
from .repeats import Repeat

_MAX_TRIED = 30  # places for one rule in one file
_MAX_PARSED = 4  # of those, since each costs a parse
_MIN_SHARE = 0.5  # A change that is a smaller part of its edit than this is incidental to it.
_PIECE = re.compile(r"\w+|\S")


@dataclass(frozen=True)
class Predictor:
    edits: Sequence[Edit]  # the newest last
    declined: Sequence[Edit]
    files: Sequence[ParsedFile]  # the open ones, beginning with the one that has the cursor

    def next_edit(self, cursor: Point, *, may_leave_file: bool) -> Replacement | None:
        for rule in self._rules():
            family = self._file(self.edits[-1].file).language.family_name
            for file in self.files if may_leave_file else self.files[:1]:
                if file.language.family_name == family and has_rules(file):
                    places = self._places(rule, file, cursor if file is self.files[0] else (0, 0))
                    if offer := next((one for one in islice(places, _MAX_PARSED) if self._fits(rule, one)), None):
                        return offer
        return None

    def is_wanted(self, offer: Replacement) -> bool:
        """An offer must change something, and neither undo an edit of the user's nor repeat one that they declined."""
        edit = self._file(offer.file).as_edit(offer)
        if edit.before == edit.after or whole_characters(offer.text) != offer.text:
            return False
        for made in self.edits:
            if _overlap(made.file, made.rows, edit) and _is_part(edit, made.after, made.before):
                return False
        return not any(
            _overlap(declined.file, declined.old_rows, edit) and _is_part(edit, declined.before, after)
            for declined in self.declined
            for after in (declined.after, *declined.states)
        )

    def keeps_syntax(self, offer: Replacement) -> bool:
        return self._edited(offer) is not None

    def _rules(self) -> Iterator[Rename | Repeat]:
        examples = self._examples_of(self.edits[-1]) if self.edits else ()
        for example in {one.rewrite: one for one in examples}.values():
            rename = self._rename_with(example)
            # In a line that was rewritten, a new name is more often a new variable, unless it is like the old name.
            if rename is not None and (
                _changes_only_names(examples) or rename.has_similar_names or len(rename.done) > 2
            ):
                yield rename
                yield from self._renames_beside(example)
            if sum(one.size for one in examples if one.rewrite == example.rewrite) >= _MIN_SHARE * example.edit_size:
                yield from self._repeats_with(example, rename)

    def _renames_beside(self, example: Example) -> Iterator[Rename]:
        """Yields the other renames that began in the same edit, as when two parameters are renamed together."""
        groups = (self._examples_of(edit) for edit in self.edits[:-1])
        first = next((group for group in groups if any(one.rewrite == example.rewrite for one in group)), ())
        others = (self._rename_with(one) for one in first if one.rewrite != example.rewrite)
        return filter(None, others if _changes_only_names(first) else ())

    def _repeats_with(self, example: Example, rename: Rename | None) -> Iterator[Repeat]:
        file, same = self._file(example.file), [one for one in self._examples if one.rewrite == example.rewrite]
        if len(same) < 2 or swaps_variables(example, file) or file.is_in_text(example.start):
            return
        same = [one for one in same if not self._file(one.file).is_in_text(one.start)]
        if len(same) < 2 or (rename and all(map(rename.covers, same))):  # One rename is one example.
            return
        strict, rows = Repeat.of(same), [one.start[0] for one in same if one.file == file.name]
        for repeat in (strict,) if strict.loosened() == strict else (strict.loosened(), strict):
            if repeat.is_anchored(file.language):
                places = self._places(repeat, file, (min(rows) + 1, 0))
                passed = takewhile(lambda one: min(rows) <= one.start[0] < max(rows), places)
                # If the user went past places that match, they are following a narrower rule than this one.
                if 2 * sum(one.start[0] > min(rows) for one in passed) < len(same):
                    yield repeat
                    return

    def _places(self, rule: Rename | Repeat, file: ParsedFile, cursor: Point) -> Iterator[Replacement]:
        offers = islice(rule.offers(file, cursor), _MAX_TRIED)
        # A rename's places are names in the syntax tree, so one that is inside a string is interpolated code.
        return (
            one
            for one in offers
            if self.is_wanted(one) and (isinstance(rule, Rename) or not file.is_in_text(one.start))
        )

    def _rename_with(self, example: Example) -> Rename | None:
        """A rename is best known from its first place. A later one may be a mere label, or in another file."""
        same = [one for one in self._examples if names_of(one) == names_of(example)] if any(names_of(example)) else []
        found = (
            rename_of(one, same, self._file(one.file)) for one in dict.fromkeys(same[-1:] + [example] * bool(same))
        )
        return next((rename for rename in found if rename and rename.covers(example)), None)

    @cached_property
    def _examples(self) -> list[Example]:
        """Lists each changed place once for each rewrite, the newest first."""
        found: dict[object, Example] = {}
        for example in (example for edit in reversed(self.edits) for example in self._examples_of(edit)):
            found.setdefault((example.file, example.start, example.rewrite), example)
        return list(found.values())

    def _examples_of(self, edit: Edit) -> Sequence[Example]:
        file = next((one for one in self.files if one.name == edit.file), None)
        return examples_of(edit, file) if file and has_rules(file) else ()

    def _fits(self, rule: Rename | Repeat, offer: Replacement) -> bool:
        if (edited := self._edited(offer)) is None:
            return False
        if isinstance(rule, Rename):
            return True
        # `a or b` would fall apart in `assert a or b == c`.
        if not all(edited.exact_node(offer.point_at(part.start), offer.point_at(part.stop)) for part in offer.nodes):
            return False
        if not offer.text and self._file(offer.file).is_sole_body(offer.start, offer.end):
            return False
        # An argument that was added to two calls does not belong in the function's definition.
        lists = {_is_in_parameters(self._file(one.file), one.start) for one in rule.examples if one.call}
        return rule.callee is None or len(lists) > 1 or _is_in_parameters(edited, offer.start) in lists

    def _edited(self, offer: Replacement) -> ParsedFile | None:
        file = self._file(offer.file)
        edited = file.edited(edit := file.as_edit(offer))
        return None if file.adds_syntax_error(edit, edited) else edited

    def _file(self, name: str) -> ParsedFile:
        return next(file for file in self.files if file.name == name)


def has_rules(file: ParsedFile) -> bool:
    """Without a grammar, comments, scopes and syntax errors cannot be told."""
    return file.language.grammar is not None and file.language.kind != "prose"


def _changes_only_names(examples: Sequence[Example]) -> bool:
    return bool(examples) and sum(one.size for one in examples if any(names_of(one))) >= examples[0].edit_size


def _is_in_parameters(file: ParsedFile, point: Point) -> bool:
    """Tells whether the nearest list around the point is one of parameters rather than arguments."""
    kinds = (re.search("parameter|argument", node.type) for node in ancestors(file.node(point, point)))
    return next((kind[0] == "parameter" for kind in kinds if kind), False)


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
    old, new = (Counter(_PIECE.findall("\n".join(lines))) for lines in (before, after))
    return old - new, new - old
