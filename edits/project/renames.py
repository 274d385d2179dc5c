"""Carries the rename of a top-level name or a member to its uses in the whole project."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from itertools import groupby

from ...syntax.lexicon import found
from ...syntax.names.linker import Linker
from ...syntax.names.occurrences import Occurrence
from ...syntax.names.scopes import Binding
from ...syntax.snapshot import Snapshot
from ..plan import Place, Rename, renamed_place
from .files import Project
from .uses import Use, certain_uses, told_uses


class ProjectRenaming:
    """Reads the project as it was before the rename, however many of its places have been changed since."""

    def __init__(
        self, rename: Rename, home: Snapshot, definition: Occurrence, done: Sequence[Occurrence], project: Project
    ) -> None:
        """`done` are the occurrences in `home` that no longer have the old name."""
        self._rename, self._home, self._definition, self._project = rename, home, definition, project
        self._done = done
        self.told = project.told(home, home.span(definition), {rename.old, *rename.former})
        self._linker = Linker(project, self._spellings)

    def places(self, *, only_told: bool) -> list[Place]:
        """A file in which the new name would hide another, or be hidden, is left out."""
        rename, linker, definition = self._rename, self._linker, self._definition
        linker.scopes(self._home)
        goal = linker.target(definition)
        if not self.told and isinstance(goal, Binding) and linker.file_of(goal.first) is not self._home:
            return []  # It is an override, whose base and siblings keep their name.
        certain = () if only_told else certain_uses(definition, self._project, linker, {rename.old, *rename.former})
        distinct = dict.fromkeys([*certain, *told_uses(definition, linker, self.told)])
        uses = sorted(distinct, key=lambda use: (str(use.file.path), use.point))
        if self._is_taken(uses):
            return []
        by_file = ((file, list(group)) for file, group in groupby(uses, lambda use: use.file))
        return [place for file, group in by_file if self._is_safe(file, group) for place in self._places(file, group)]

    def _spellings(self, file: Snapshot) -> Mapping[Occurrence, str]:
        rename, names = self._rename, list(self._done if file is self._home else ())
        if any(word in file.text for word in (rename.new, *rename.former)) and (scopes := file.scopes) is not None:
            names += (name for word in rename.former - {rename.new} for name in scopes.named(word))
            for name in scopes.named(rename.new):
                binding = None if self._definition.is_member or name.is_member else scopes.resolve(name)
                is_imported = name.is_import or (isinstance(binding, Binding) and binding.first.is_import)
                if (is_imported and not self._definition.is_member) or file.span(name)[0] in self.told.get(file, ()):
                    names.append(name)
        return dict.fromkeys(names, rename.old)

    def _is_taken(self, uses: Sequence[Use]) -> bool:
        """Tells whether a related class, or another file of the package, already has the new name."""
        linker, new = self._linker, self._rename.new
        if not self._definition.is_member:
            return bool(self._home.language.package_clause) and linker.offered_by(self._home, new) is not None
        members = [self._definition, *(use.name for use in uses if use.name is not None and use.name.is_member)]
        return any(linker.scopes_of(name).members.sibling(name, new) for name in members) or self._is_in_subclass()

    def _is_in_subclass(self) -> bool:
        """Tells whether a direct subclass has a member of the new name, which would come to override this one."""
        linker, rename = self._linker, self._rename
        home = linker.scopes_of(self._definition)
        owner = home.members.class_named_by(self._definition)
        files = self._project.mentioning([linker.scopes_of(owner).spelling(owner)], self._home) if owner else ()
        for scopes in filter(None, (linker.scopes(file) for file in files if rename.new in file.text)):
            for name in (name for name in scopes.named(rename.new) if name.is_definition and name.is_member):
                if any(self._definition in group for group in scopes.members.sibling(name, rename.old)):
                    return True
        return False

    def _is_safe(self, file: Snapshot, uses: Sequence[Use]) -> bool:
        if self._becomes_private and file not in self._linker.package(self._home):
            return False
        if (before := self._linker.scopes(file)) is None or file.scopes is None:
            return True
        names = [use.name for use in uses if use.name is not None]
        if not all(name.may_be_spelled(self._rename.new) and self._can_import(name) for name in names):
            return False
        own = file.scopes
        if any(own.spelling(name) == self._rename.new and name not in names for name in self._spellings(file)):
            return file is self._home  # The new name is imported from somewhere else.
        after = own.respelled(dict.fromkeys(names, self._rename.new))
        for name in (*names, *own.named(self._rename.new)):
            if not name.is_member and "callee" not in name.role.match and not self._definition.is_member:
                was, now = before.resolve(name), after.resolve(name)
                if _definitions(was) != _definitions(now):
                    return False
        return True

    def _can_import(self, name: Occurrence) -> bool:
        """The module that the name comes from may have another meaning for the new one, or may not pass it on."""
        linker, new = self._linker, self._rename.new
        if (module := linker.module_of(name)) is not None:
            return linker.in_module(module, new) is None
        if name.is_member or linker.scopes_of(name).resolve(name) != "free":
            return True
        is_hidden = new.startswith("_") and not self._home.language.package_clause  # A wildcard leaves it out.
        return not is_hidden and linker.free(linker.file_of(name), new) is None

    @cached_property
    def _becomes_private(self) -> bool:
        language, new = self._home.language, self._rename.new
        return found(language.private_name, new) or (self._definition.is_member and found(language.private_member, new))

    def _places(self, file: Snapshot, uses: Sequence[Use]) -> Iterator[Place]:
        name, rename = self._project.name_of(file), self._rename
        for _, (row, column), occurrence in uses:
            if occurrence is None:
                yield Place((row, column), (row, column + len(rename.old)), rename.new, name)
            elif file.between(*file.span(occurrence)) != rename.new:
                # The files that import a re-exported name are renamed too, so it needs no alias.
                is_export = any(occurrence.node in nodes for nodes in file.interface.exports.values())
                plain = Place(*file.span(occurrence), rename.new, name)
                yield plain if is_export else renamed_place(name, file, occurrence, rename.new)


def _definitions(resolution: Binding | str) -> object:
    return list(resolution.definitions) if isinstance(resolution, Binding) else resolution
