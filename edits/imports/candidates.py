"""Chooses the import for a name: as the project already imports it, from where it is defined, or from the library."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

from ...languages.modules.system import DEFAULT, Import, ModuleSystem
from ...syntax.names.linker import Linker
from ...syntax.names.members import Module
from ...syntax.names.scopes import Binding, Scopes
from ...syntax.snapshot import Snapshot
from ..project.files import Project

_MAX_FILES = 60  # the nearest that have the name
_MAJORITY = 5  # The project settles between several meanings if one is this many times as common as the rest.
_NEARBY_VOTES = 3  # Among the ways to import one thing, a file in the same folder counts this many times.
_MAX_CYCLE_FILES = 100
_TESTS = re.compile(r"(?i)(?<![a-z])(?:tests?|spec)(?![a-z])")


class Wanted(NamedTuple):
    name: str
    member: str  # the name after its dot, or ""
    has_dot: bool
    is_type: bool  # The file uses it only as a type.


class _Evidence(NamedTuple):
    meaning: object  # what the name stands for, whichever way it is imported
    form: Import | None  # None if this file cannot import it
    source: Snapshot
    is_import: bool


def import_for(wanted: Wanted, file: Snapshot, project: Project, linker: Linker) -> Import | None:
    """Gives None if the name has several meanings, and the project does not settle which is meant."""
    modules = file.language.modules
    if modules is None or (modules.imports_only_modules and not wanted.has_dot):
        return None
    search = _Search(wanted, file, modules, linker)
    others = islice(project.mentioning([wanted.name], file), 1, _MAX_FILES)
    evidence = [found for other in others for found in search.evidence_in(other)]
    if wanted.member:  # `datetime.now` and `datetime.timedelta` are not the same `datetime`.
        pattern = re.compile(rf"\b{re.escape(wanted.name)}\.{re.escape(wanted.member)}\b")
        agreeing = {found.meaning for found in evidence if pattern.search(found.source.text)}
        if modules.imports_only_modules:  # A package of the project's own is evidence only if it has the member.
            agreeing.update(found.meaning for found in evidence if not found.is_import)
        if agreeing or wanted.name in modules.ambiguous_names:
            evidence = [found for found in evidence if found.meaning in agreeing]
    standard = modules.standard_imports(wanted.name, wanted.member)
    if wanted.member and len(standard) == 1:
        evidence = [found for found in evidence if not _is_other_form(found.form, standard[0])]
    if not any(found.is_import for found in evidence):
        evidence += [_Evidence((form.module, form.imported), form, file, False) for form in standard]
    counts = Counter(found.meaning for found in evidence)
    for meaning, count in counts.most_common(1):
        agreed = [found for found in evidence if found.meaning == meaning]
        if count == len(evidence) or sum(found.is_import for found in agreed) >= _MAJORITY * (len(evidence) - count):
            return search.best_form(agreed)
    return None


def _is_other_form(form: Import | None, standard: Import) -> bool:
    """The member shows that this import from the same module of the standard library would not do."""
    return form is not None and form != standard and form.module.partition(".")[0] == standard.module.partition(".")[0]


def _is_global(name: str, scopes: Scopes) -> bool:
    """A syntax error may hide the name's definition or its import."""
    is_free = any(not use.is_member and scopes.resolve(use) == "free" for use in scopes.named(name)[:1])
    return is_free and not scopes.marks.root.has_error


class _Search:
    def __init__(self, wanted: Wanted, file: Snapshot, modules: ModuleSystem, linker: Linker) -> None:
        self._wanted, self._file, self._modules, self._linker = wanted, file, modules, linker
        sites = (site for site in file.interface.imports if site.is_top_level and not site.is_reexport)
        sources = ((linker.module_file(Module(site.what.module, file)), site.what.module) for site in sites)
        self._specifiers = {source: module for source, module in sources if source}  # of the project's own files

    def evidence_in(self, other: Snapshot) -> Iterator[_Evidence]:
        name = self._wanted.name
        sites = [site for site in other.interface.imports if site.name == name]
        for what in dict.fromkeys(site.what for site in sites):
            if self._fits(what, other):
                yield _Evidence(self._meaning(what, other), self._as_written_here(what, other), other, True)
        if sites or (scopes := self._linker.scopes(other)) is None:
            return
        if self._modules.imports_only_modules:
            yield from self._package_named(other)
        elif definitions := [found for found in scopes.top_level(name) if not found.is_import]:
            first, exports = definitions[0], other.interface.exports
            imported = DEFAULT if first.node in exports.get(DEFAULT, ()) else name
            if isinstance(target := self._linker.offered_by(other, imported), Binding):
                # A variable that nothing imports is more often a namesake, such as each module's `logger`.
                is_public = self._modules.lists_exports or first.named("function") or first.named("class")
                is_wanted = (is_public or name.lstrip("_")[:1].isupper()) and not self._is_out_of_reach(other)
                what = Import("", imported, name if imported == DEFAULT else "")
                yield _Evidence(target.first, self._from(other, what, "") if is_wanted else None, other, False)
        elif self._modules.lists_exports and _is_global(name, scopes):
            yield _Evidence("global", None, other, False)

    def best_form(self, evidence: list[_Evidence]) -> Import | None:
        votes: dict[Import, float] = defaultdict(float)
        for found in evidence:
            if found.form is not None:
                is_nearby = found.source.path.parent == self._file.path.parent
                votes[replace(found.form, is_type=False)] += found.is_import * (_NEARBY_VOTES if is_nearby else 1)
        if votes and self._modules.lists_exports:  # A module that the file imports already may pass the name on.
            for source, module in self._specifiers.items():
                target = self._linker.offered_by(source, self._wanted.name)
                if isinstance(target, Binding) and target.first == evidence[0].meaning:
                    votes.setdefault(Import(module, self._wanted.name), 0)
        imported = {site.what.module for site in self._file.interface.imports}
        ranked = sorted(votes, key=lambda form: (form.module in imported and bool(form.imported), votes[form]))
        acyclic = (form for form in reversed(ranked) if not self._is_cycle(form))
        if (best := next(acyclic, ranked[-1] if ranked and self._modules.allows_cycles else None)) is None:
            return None
        sites = (
            site for source in {self._file, *(found.source for found in evidence)} for site in source.interface.imports
        )
        return replace(best, is_type=self._wanted.is_type and any(site.what.is_type for site in sites))

    def _fits(self, what: Import, importer: Snapshot) -> bool:
        """A module is used through its members, and `import a.b` serves only for `a.b`."""
        wanted, module, root_of = self._wanted, Module(what.module, importer), self._modules.package_root
        if root_of(importer.path) != root_of(self._file.path):
            return False
        if self._modules.imports_only_modules and wanted.member and self._linker.module_file(module):
            return self._linker.in_module(module, wanted.member) is not None
        if what.imported or not self._modules.has_submodules:
            return True
        parts = [] if what.alias else what.module.split(".")[1:2]
        return wanted.has_dot and parts in ([], [wanted.member])

    def _meaning(self, what: Import, importer: Snapshot) -> object:
        target = self._linker.imported(what, importer)
        if isinstance(target, Binding):
            return target.first
        source = self._linker.module_file(target or Module(what.module, importer))
        if source is None:
            return what.module.removeprefix("node:"), what.imported
        return source.path.parent if self._modules.imports_only_modules else (source, "" if target else what.imported)

    def _as_written_here(self, what: Import, importer: Snapshot) -> Import | None:
        source = self._linker.module_file(Module(what.module, importer))
        if source is not None:
            return self._from(source, what, what.module)
        is_relative = what.module.startswith(".")  # It names a file that we may not read, or one that is not code.
        return None if is_relative and importer.path.parent != self._file.path.parent else what

    def _from(self, source: Snapshot, what: Import, like: str) -> Import | None:
        if source in self._linker.package(self._file):
            return None
        if not what.imported and not what.alias and like:  # `import a.b` has no relative form.
            return what
        own = list(self._specifiers.values())
        example = max(own, key=lambda module: sum(other[:1] == module[:1] for other in own), default=like)
        if not example:
            example = next((site.what.module for site in source.interface.imports if site.what.module[:1] == "."), "")
        if not what.imported and self._modules.has_submodules:
            example = ""
        module = self._specifiers.get(source) or self._modules.specifier(source.path, self._file.path, example)
        return replace(what, module=module) if module else None

    def _package_named(self, other: Snapshot) -> Iterator[_Evidence]:
        wanted = self._wanted
        if other.package_clause.split()[-1:] == [wanted.name] and self._linker.offered_by(other, wanted.member):
            yield _Evidence(other.path.parent, self._from(other, Import(""), ""), other, False)

    def _is_out_of_reach(self, other: Snapshot) -> bool:
        """Code does not import its tests, and nothing imports pytest's fixtures."""
        own, theirs = self._file.path, other.path
        has_tests = any(_TESTS.search(path.name) for path in (theirs, *theirs.parents) if path not in own.parents)
        return theirs.name == "conftest.py" or (has_tests and not _TESTS.search(own.name))

    def _is_cycle(self, what: Import) -> bool:
        """Tells whether importing this would import the file itself, directly or through others."""
        if (first := self._source_of(what, self._file)) is None or first in self._specifiers:
            return False
        reached = [first]
        for source in reached:  # It grows by their imports.
            if source in self._linker.package(self._file):
                return True
            files = (file for file in self._linker.package(source) if not file.path.stem.endswith("_test"))
            sites = [(site, file) for file in files for site in file.interface.imports if site.is_top_level]
            for following in (self._source_of(site.what, file) for site, file in sites if not site.what.is_type):
                if following is not None and following not in reached and len(reached) < _MAX_CYCLE_FILES:
                    reached.append(following)
        return False

    def _source_of(self, what: Import, importer: Snapshot) -> Snapshot | None:
        submodule = Module(f"{what.module}/{what.imported}", importer)
        found = self._linker.module_file(submodule) if what.imported and self._modules.has_submodules else None
        return found or self._linker.module_file(Module(what.module, importer))
