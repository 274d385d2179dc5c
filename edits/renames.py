"""Tells whether a changed name is a rename, and finds the occurrences that resolve to the same binding."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from rapidfuzz.distance import Indel

from ..syntax.names.doubts import is_doubtful
from ..syntax.names.occurrences import Occurrence
from ..syntax.names.scopes import Binding, Scopes
from ..syntax.parsing import is_reserved
from ..syntax.snapshot import Snapshot
from ..text import Point
from .changed_words import changed_words
from .log import Edit
from .plan import Place, Rename, renamed_place
from .project.files import Project
from .project.renames import ProjectRenaming
from .signatures.parameters import function_around, parameter_list
from .signatures.places import keyword_places

_SIMILAR = 0.75


def are_similar(old: str, new: str) -> bool:
    return Indel.normalized_similarity(old.lower(), new.lower()) >= _SIMILAR


@dataclass(frozen=True)
class Renaming:
    """Resolves a rename in the files as they are now, by reading each changed name as if it were still the old one."""

    rename: Rename
    file: Snapshot
    project: Project
    edits: Sequence[Edit]
    scopes: Scopes  # of the rename's file

    @cached_property
    def binding(self) -> Binding | None:
        changed = self._changed
        resolution = changed and self.before.resolve(changed)
        return resolution if isinstance(resolution, Binding) else None

    @cached_property
    def before(self) -> Scopes:
        return self.scopes.respelled(dict.fromkeys(self._respelled, self.rename.old))

    @cached_property
    def _respelled(self) -> list[Occurrence]:
        """Lists the occurrences that had the old name, and no longer do."""
        rename = self.rename
        intact = (edit for edit in self._own_edits if edit.is_intact(self.file.lines))
        words = (word for edit in intact for word in changed_words(edit)[0])
        pair = _letters(rename.old), _letters(rename.new)
        logged = [(word.end[0], word.end[1] - 1) for word in words if (_letters(word.old), _letters(word.new)) == pair]
        names = filter(None, map(self.file.name_at, {rename.origin, *rename.points, *logged}))
        spellings = {rename.new, *rename.former}
        return [name for name in names if self.scopes.spelling(name) in spellings]

    @cached_property
    def references(self) -> list[Occurrence]:
        """In a copy of other code, these are only the copy's own."""
        if (binding := self.binding) is None:
            return []
        found = self.before.references(binding)
        if (copy := self._copy(binding)) is None:
            return found
        return [name for name in found if self._row(name) in copy]

    @property
    def is_begun(self) -> bool:
        """This is false once the user has undone their own change."""
        return self._changed is not None and self._is_done(self._changed)

    @cached_property
    def is_at_definition(self) -> bool:
        """Changing a later assignment, or a method that overrides another, gives a new name to that one alone.

        But if another language server knows all of a method's overrides and calls, they can all follow.
        """
        changed, shared = self._changed, self._shared
        if changed and shared and shared.told and changed.is_member and parameter_list(changed):
            return True
        definitions = [name for name in self.references if name.is_definition]
        first = self.binding.first if self.binding and self.binding.first in definitions else None
        if first and not first.has("forward"):
            return self._is_done(first)
        prototypes = sum(name.has("forward") for name in definitions)
        return any(map(self._is_done, definitions[: 1 + prototypes]))

    def is_plausible_at_definition(self, is_rewritten: bool) -> bool:
        """In a line that was rewritten, or in a list of imports, an unlike name is more often a different thing."""
        rename, changed = self.rename, self._changed
        if changed is None or rename.new == "_" or (is_rewritten and not changed.is_definition):
            return False
        on_its_line = (name for name in self.references if self._row(name) == rename.origin[0])
        if is_rewritten and not all(map(self._is_done, on_its_line)):
            return False  # The user has just written that one, and may mean something else by it.
        module, original = changed.role.detail("module"), changed.role.detail("imported")
        is_on_one_line = module is not None and module.start_point.row == changed.node.start_point.row
        is_alias = module is not None and (original or module).byte_range != changed.node.byte_range
        is_other_import = changed.is_import and not (
            is_alias or changed.has("alias") or (original is not None and is_on_one_line)
        )
        return not (is_rewritten or is_other_import) or are_similar(rename.old, rename.new)

    @property
    def is_plausible_at_use(self) -> bool:
        """A new name at a use is more often another thing: a built-in, another file's constant, or half a word."""
        rename, changed, language = self.rename, self._changed, self.file.language
        if changed is None or self.binding is None or (first := self.binding.first) not in self.references:
            return False
        if first.is_member or changed.is_definition or changed.is_marked("shorthand"):
            return False
        if rename.old.isupper() != rename.new.isupper() or rename.new in language.builtins.split():
            return False
        is_local = first.owner != self.scopes.marks.root
        if not is_local and (first.named("function") or first.named("class") or not language.has_explicit_names):
            return False  # The user may be about to define the new one.
        if not (is_local and language.has_explicit_names) and not are_similar(rename.old, rename.new):
            return False
        words = re.finditer(rb"(?<![\w.])" + re.escape(rename.new.encode(errors="replace")), self.scopes.source)
        others = filter(None, (self.scopes.at(word.start()) for word in words))
        return all(name in self.references or self._is_local_elsewhere(name, changed) for name in others)

    def is_like(self, renamed: Occurrence) -> bool:
        """Tells whether it is at a variable's first definition, of the same kind as one that the user has renamed."""
        if self.binding is None or (first := self.binding.first) != self._changed:
            return False
        return first.role.pattern == renamed.role.pattern and not first.is_member

    def places(self) -> list[Place]:
        """Gives nothing unless every use is certain, and the new name would mean just what the old one did."""
        rename, binding = self.rename, self.binding
        if binding is None:
            return []
        shared, has_doubts = self._shared, is_doubtful(self.before, binding)
        if has_doubts and not (shared and shared.told):
            return []
        remaining = [name for name in self.references if not self._is_done(name)]
        if not self.references or not all(map(self._may_take_name, remaining)):
            return []
        after = self.scopes.respelled(dict.fromkeys(remaining, rename.new))
        renamed = after.resolve(self.references[0])
        if not isinstance(renamed, Binding) or after.references(renamed) != self.references:
            return []
        places = [renamed_place(rename.file, self.file, name, rename.new) for name in remaining]
        # `export { new as old }` leaves the other files as they are.
        if any(name.is_marked("shorthand") and len(name.role.labels) > 1 for name in remaining):
            return places
        if shared is not None:
            return ([] if has_doubts else places) + shared.places(only_told=has_doubts) + self._at_namesake(binding)
        return places + self._at_callers(binding.first)

    @cached_property
    def _shared(self) -> ProjectRenaming | None:
        """Gives None unless other files can use the name."""
        if (binding := self.binding) is None or self._changed is None or binding.first.is_import or self._copy(binding):
            return None
        if not binding.first.is_member and binding.first.owner != self.scopes.marks.root:
            return None
        definition = self._changed if self._changed.is_definition or parameter_list(self._changed) else binding.first
        return ProjectRenaming(self.rename, self.file, definition, self._respelled, self.project)

    def _at_namesake(self, binding: Binding) -> list[Place]:
        """TypeScript may export a type and a value under one name. One import serves both, so both are renamed."""
        exports, own = self.file.interface.exports, binding.first
        if own.node not in exports.get(self.rename.new, ()):
            return []
        names = filter(None, map(self.scopes.at_node, exports.get(self.rename.old, ())))
        other = next((name for name in names if name.is_definition and not name.shares_namespace(own)), None)
        if other is None:
            return []
        namesake = Rename(self.rename.file, self.file.span(other)[0], self.rename.old, self.rename.new)
        return replace(self, rename=namesake).places()

    def _at_callers(self, parameter: Occurrence) -> list[Place]:
        function = function_around(self.file, self.file.span(parameter)[0])
        if function is None or self.binding is None or self._copy(self.binding):
            return []
        if not function.is_member and not parameter.has("parameter"):  # It has no overrides, and takes no keywords.
            return []
        return list(keyword_places(self.file, function, self.rename.old, self.rename.new, self.project))

    def points(self) -> frozenset[Point]:
        return frozenset(self.file.span(name)[0] for name in self.references)

    @property
    def _own_edits(self) -> Iterator[Edit]:
        return (edit for edit in self.edits if edit.file == self.rename.file)

    @cached_property
    def _changed(self) -> Occurrence | None:
        name = self.file.name_at(self.rename.origin)
        return name if name is not None and self.before.spelling(name) == self.rename.old else None

    def _may_take_name(self, name: Occurrence) -> bool:
        new, language = self.rename.new, self.file.language
        has_sigil = self.scopes.source[name.start - 1 : name.start] == b"$"
        is_keyword = is_reserved(language, new) and not has_sigil
        return name.may_be_spelled(new) and not (is_keyword or name.is_import)

    def _is_done(self, name: Occurrence) -> bool:
        return self.scopes.spelling(name) == self.rename.new

    def _row(self, name: Occurrence) -> int:
        return self.file.span(name)[0][0]

    def _is_local_elsewhere(self, name: Occurrence, changed: Occurrence) -> bool:
        if name.is_member:
            return not name.is_definition
        binding = self.scopes.resolve(name)
        return isinstance(binding, Binding) and binding.first.owner not in changed.path

    def _copy(self, binding: Binding) -> range | None:
        """Gives the rows of the copy that the changed name is in, if the old name also has a meaning outside them."""
        row = self.rename.origin[0]
        if (added := self.added_rows(row)) is None:
            return range(row, row + 1) if self._has_twin(binding) else None
        if self.file.language.package_clause and binding.first.owner == self.scopes.marks.root:
            return added  # The original may be in another file.
        outside = (name for name in self.before.references(binding) if self._row(name) not in added)
        return added if any(isinstance(self.scopes.resolve(name), Binding) for name in outside) else None

    def added_rows(self, row: int) -> range | None:
        return next((edit.rows for edit in self._own_edits if edit.is_addition and row in edit.rows), None)

    def _has_twin(self, binding: Binding) -> bool:
        """The copy may be older than the log, or the user may be changing the upper one of two equal lines."""
        row, lines, first = self.rename.origin[0], self.file.lines, binding.first
        old_line = lines[row].replace(self.rename.new, self.rename.old)
        may_repeat = first.has("shadows") or (self.file.language.assignment_declares and not first.named("function"))
        namesakes = (name for name in self.before.candidates(binding) if name.is_definition and not name.has("forward"))
        rows = {self._row(name) for name in namesakes if name.owner == first.owner} - {row}
        twins = (twin for twin in rows if lines[twin] == old_line)
        return any(not may_repeat or abs(twin - row) == 1 or self.added_rows(twin) for twin in twins)


def _letters(name: str) -> str:
    """Leaves out a sigil such as `$` or `@`."""
    return re.sub(r"\W", "", name)
