"""Resolves names across files, by following imports and packages. Where that is not certain, it gives nothing."""

import os
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Protocol

from tree_sitter import Node

from ...languages.modules.system import DEFAULT, WILDCARD, Import
from ..imports import ImportSite
from ..parsing import ancestors
from ..snapshot import Snapshot
from .members import Module
from .occurrences import Occurrence
from .scopes import Binding, Scopes

Target = Binding | Module | None


class Files(Protocol):
    def at(self, path: Path) -> Snapshot | None: ...

    def beside(self, file: Snapshot) -> Sequence[Snapshot]:
        """Lists the files of the same language in its folder, itself among them."""


class Linker:
    """It keeps what it finds, so it is for one version of the files."""

    def __init__(self, files: Files, spellings: Callable[[Snapshot], Mapping[Occurrence, str]] = lambda _: {}) -> None:
        """`spellings` has some names of a file read as other words, as `Scopes.respelled` does."""
        self._files, self._spellings = files, cache(spellings)
        self._scopes: dict[Snapshot, Scopes | None] = {}
        self._by_root: dict[int, tuple[Snapshot, Scopes]] = {}
        self._targets: dict[object, Target] = {}
        self._modules: dict[tuple[str, Path], Snapshot | None] = {}
        self.package = cache(self._package)

    def scopes(self, file: Snapshot) -> Scopes | None:
        """Gives scopes whose members and types are resolved across files too."""
        if file not in self._scopes:
            own = file.scopes
            self._scopes[file] = linked = own and Scopes(
                own.language, own.source, own.marks, self._spellings(file), self
            )
            if linked is not None:
                self._by_root[linked.marks.root.id] = file, linked
        return self._scopes[file]

    def file_of(self, part: Occurrence | Node) -> Snapshot:
        return self._by_root[_root(part).id][0]

    def scopes_of(self, part: Occurrence | Node) -> Scopes:
        return self._by_root[_root(part).id][1]

    def peers(self, part: Occurrence | Node, text: str) -> Iterator[Scopes]:
        """Yields the scopes of its file, and of the package's other files that have this word."""
        home = self.file_of(part)
        for file in self.package(home):
            if (file is home or self._mentions(file, text)) and (scopes := self.scopes(file)):
                yield scopes

    def target(self, name: Occurrence) -> Target:
        """Tells what the name stands for in the end, whichever file defines it."""
        return self._once(name, lambda: self._target(name))

    def imported(self, what: Import, importer: Snapshot) -> Target:
        module = Module(what.module, importer)
        return self.in_module(module, what.imported) if what.imported else module

    def in_module(self, module: Module, text: str) -> Target:
        file, modules = self.module_file(module), module.importer.language.modules
        if file is not None and (found := self.offered_by(file, text)):
            return found
        submodule = Module(f"{module.name}/{text}", module.importer)
        return submodule if modules and modules.has_submodules and self.module_file(submodule) else None

    def module_of(self, name: Occurrence) -> Module | None:
        """Gives the module that the name is taken from, in an import or as in `util.load`."""
        file = self.file_of(name)
        site = _import_site(file, name)
        return Module(site.what.module, file) if site else self.scopes_of(name).members.module_of(name)

    def offered_by(self, file: Snapshot, text: str) -> Target:
        """Tells what a name at the top level of this file, or of its package, stands for."""
        return self._once((file, text), lambda: self._offered_by(file, text))

    def module_file(self, module: Module) -> Snapshot | None:
        """Gives None for a module that is not the project's own, or that may not be read."""
        key, modules = (module.name, module.importer.path.parent), module.importer.language.modules
        if key not in self._modules:
            paths = modules.paths(module.name, module.importer.path) if modules else ()
            path = next((path for path in paths if self._files.at(path) or os.path.isfile(path)), None)  # noqa: PTH113
            self._modules[key] = self._files.at(path) if path else None
        return self._modules[key]

    def _once(self, key: object, find: Callable[[], Target]) -> Target:
        if key not in self._targets:
            self._targets[key] = None  # This ends a cycle of imports.
            self._targets[key] = find()
        return self._targets[key]

    def _target(self, name: Occurrence) -> Target:
        file, scopes = self.file_of(name), self.scopes_of(name)
        if not name.is_certain:
            return None
        if name.is_import:
            return self._import_at(name)
        if (module := scopes.members.module_of(name)) is not None:
            return self.in_module(module, scopes.spelling(name))
        resolution = scopes.resolve(name)
        if resolution == "free":
            return self.free(file, scopes.spelling(name))
        if not isinstance(resolution, Binding):
            return None
        if not any(definition.is_import for definition in resolution.definitions):
            return resolution
        return _agreed([self.target(found) if found.is_import else None for found in resolution.definitions])

    def _import_at(self, name: Occurrence) -> Target:
        file, scopes = self.file_of(name), self.scopes_of(name)
        site = _import_site(file, name)
        if site is None or (modules := file.language.modules) is None:
            return None
        what = site.what
        if not what.imported and not what.alias:  # `import a.b` defines `a`.
            return Module(modules.name_of(what.module), file)
        original = scopes.at_node(name.role.detail("imported"))
        return self.imported(Import(what.module, scopes.spelling(original)) if original else what, file)

    def free(self, file: Snapshot, text: str) -> Target:
        """Tells what a name stands for in a file that does not define it."""
        if file.language.package_clause:  # Here an import defines a name without spelling it out.
            site = next((site for site in file.interface.imports if site.name == text), None)
            return Module(site.what.module, file) if site else self.offered_by(file, text)
        return self._from_wildcards(file, text, is_reexport=False)

    def _offered_by(self, file: Snapshot, text: str) -> Target:
        if (scopes := self.scopes(file)) is None or (modules := file.language.modules) is None:
            return None
        if modules.lists_exports:
            names = [*self._exported(file, scopes, text)]
            # A type and a value of one name are imported together, and the first stands for both.
            names = [name for name in names if name.shares_namespace(names[0])]
        else:
            owned = (name for peer in self.peers(scopes.marks.root, text) for name in peer.top_level(text))
            names = [name for name in owned if not (name.is_import and file.language.package_clause)]
        if names:
            return _agreed(list(map(self.target, names)))
        return None if text == DEFAULT else self._from_wildcards(file, text, is_reexport=modules.lists_exports)

    def _exported(self, file: Snapshot, scopes: Scopes, text: str) -> Iterator[Occurrence]:
        for public, nodes in file.interface.exports.items():
            if public == text or text in self._spellings(file).values():
                for name in filter(None, map(scopes.at_node, nodes)):
                    if text == (scopes.spelling(name) if public == scopes.text(name.node) else public):
                        yield name

    def _from_wildcards(self, file: Snapshot, text: str, *, is_reexport: bool) -> Target:
        sites = (site for site in file.interface.imports if site.is_reexport == is_reexport)
        sources = (self.module_file(Module(site.what.module, file)) for site in sites if site.what.imported == WILDCARD)
        likely = (source for source in sources if source and (self._mentions(source, text) or _has_wildcard(source)))
        return _agreed(list(filter(None, (self.offered_by(source, text) for source in likely))))

    def _package(self, file: Snapshot) -> list[Snapshot]:
        if not file.package_clause:
            return [file]
        others = (other for other in self._files.beside(file) if other.path != file.path)
        return [file, *(other for other in others if other.package_clause == file.package_clause)]

    def _mentions(self, file: Snapshot, text: str) -> bool:
        return text in file.text or text in self._spellings(file).values()


def _import_site(file: Snapshot, name: Occurrence) -> ImportSite | None:
    return next((site for site in file.interface.imports if site.item in name.path), None)


def _root(part: Occurrence | Node) -> Node:
    return part.marks.root if isinstance(part, Occurrence) else list(ancestors(part))[-1]


def _agreed(targets: Sequence[Target]) -> Target:
    return targets[0] if targets and all(target == targets[0] for target in targets) else None


def _has_wildcard(file: Snapshot) -> bool:
    """It may be wrong one way, but spares parsing the many files that have none."""
    return bool(re.search(r"(?:import|export)\s*\*(?! as\b)", file.text))
