"""Follows names across files, through imports, re-exports and base classes.

Each method gives None unless it is certain, as when a module is in another package or a class has `__getattr__`.
"""

import re
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from ..languages.language import NameRules
from ..languages.registry import language_of
from .project import Project
from .symbols import Alias, Scope, SymbolTable, symbols_in

_MAX_STEPS = 5000  # Imports can form cycles, so one resolver takes only this many steps.
_MAX_DEPTH = 12
_MAX_SUBCLASS_FILES, _MAX_SUBCLASSES = 12, 40
_COMPILED = (".so", ".pyd")


class Symbol(NamedTuple):
    path: Path
    scope: Scope | None  # a module, a class or a function; None is any other value
    name: str = ""  # what `path` calls it


class Resolver:
    def __init__(self, project: Project, rules: NameRules, own: SymbolTable | None = None) -> None:
        """`own` stands in for the symbols of the edited file, whose text may not parse."""
        self._project, self._rules = project, rules
        self._tables: dict[Path, SymbolTable | None] = {project.own.path: own}
        self._modules: dict[tuple[str, Path], Symbol | None] = {}
        self._listed: set[Path] = set()  # the folders whose modules were listed, and those modules
        self._steps = 0

    @property
    def files_read(self) -> list[Path]:
        return [*self._tables, *self._listed]

    def table(self, path: Path) -> SymbolTable | None:
        if path not in self._tables:
            text = self._project.read(path)
            self._tables[path] = None if text is None else symbols_in(self._project.language_of(path), text)
        return self._tables[path]

    def module(self, name: str, importer: Path) -> Symbol | None:
        if (name, importer) not in self._modules:
            files = self._project.module_files(name, importer)
            table = self.table(files[0]) if len(files) == 1 else None
            self._modules[name, importer] = Symbol(files[0], table.file) if table else None
        return self._modules[name, importer]

    def find(self, path: Path, dotted: str, depth: int = 0) -> Symbol | None:
        """Finds what a name such as `shapes.area` stands for at the top level of a file."""
        first, _, rest = dotted.partition(".")
        symbol = self._global(path, first, depth)
        if symbol is None or not rest:
            return symbol
        is_module = symbol.scope is not None and symbol.scope.capture.name == "file"
        return self.find(symbol.path, rest, depth + 1) if is_module else None

    def module_members(self, path: Path, depth: int = 0) -> set[str] | None:
        if self._is_too_far(depth) or (table := self.table(path)) is None or table.file.is_open:
            return None
        names = set(table.exported or (() if table.wildcards and not self._rules.package_file else table.file.bindings))
        for name in table.wildcards:
            module = self.module(name, path)
            if module is None or (more := self.module_members(module.path, depth + 1)) is None:
                return None
            names |= more
        submodules = self._submodules(path) if path.stem == self._rules.package_file else set()
        return None if submodules is None else names | submodules

    def class_members(self, path: Path, scope: Scope) -> set[str] | None:
        """A class may use what its subclasses define, so their members count too."""
        family, names = [(path, scope)], set[str]()
        for member_path, member in family:  # It grows by the subclasses.
            classes, subclasses = self.ancestry(member_path, member), self._subclasses(member.name)
            if classes is None or subclasses is None or len(family) > _MAX_SUBCLASSES:
                return None
            family += (one for one in subclasses if one not in family)
            names |= {name for one in classes for name in (*one.bindings, *one.members)}
        names |= {name for table in self._tables.values() if table for name in table.attributes}
        # A class that uses a member which we did not find must get members in some way that we do not see.
        is_complete = all(re.fullmatch(self._rules.implicit_member, name) for name in scope.used - names)
        return names if is_complete else None

    def ancestry(self, path: Path, scope: Scope, depth: int = 0) -> list[Scope] | None:
        """Lists a class and then all its bases."""
        table = self.table(path)
        if (
            self._is_too_far(depth)
            or scope.is_open
            or table is None
            or len(table.file.bindings.get(scope.name, ())) > 1
        ):
            return None
        classes = [scope]
        for name in scope.bases:
            base = self.find(path, name)
            if base is None and _full_name(table, name) in self._rules.plain_bases.split():
                continue
            above = (
                self.ancestry(base.path, base.scope, depth + 1) if base and base.scope and base.scope.is_class else None
            )
            if above is None:
                return None
            classes += above
        return classes

    def _global(self, path: Path, name: str, depth: int) -> Symbol | None:
        if self._is_too_far(depth) or (table := self.table(path)) is None:
            return None
        if name not in table.file.bindings and name not in table.exported:
            modules = filter(None, (self.module(module, path) for module in table.wildcards))
            found = next(filter(None, (self._global(module.path, name, depth + 1) for module in modules)), None)
            return found or self._submodule(path, name)
        if not isinstance(value := table.file.only(name), Alias):
            return Symbol(path, value, name)
        module = self.module(value.module, path)
        if module is None or not value.name:
            return module
        return (
            self._submodule(path, value.name)
            if module.path == path
            else self._global(module.path, value.name, depth + 1)
        )

    def _submodule(self, path: Path, name: str) -> Symbol | None:
        return self.module(f".{name}", path) if path.stem == self._rules.package_file else None

    def _submodules(self, package: Path) -> set[str] | None:
        """Gives None if one of them is excluded, since its name must stay private but is valid."""
        folder, file_filter = package.parent, self._project.file_filter
        with suppress(OSError):
            entries = [
                one for one in folder.iterdir() if one.stem.partition(".")[0].isidentifier() and one.name[:2] != "__"
            ]
            folders = [one for one in entries if one.is_dir()]
            files = [one.name for one in entries if one.suffix in _COMPILED or language_of("", one.name).offside]
            if all(map(file_filter.allows_folder, folders)) and file_filter.allowed_names(folder, files) == files:
                self._listed.update([folder, *folders, *(folder / name for name in files)])
                return {name.partition(".")[0] for name in (*files, *(one.name for one in folders))}
        return None

    def _subclasses(self, name: str) -> list[tuple[Path, Scope]] | None:
        paths = self._project.index.files_extending(name, self._project.language, _MAX_SUBCLASS_FILES + 1)
        if len(paths) > _MAX_SUBCLASS_FILES:
            return None
        tables = ((path, self.table(path)) for path in {self._project.own.path, *paths})
        scopes = ((path, scope) for path, table in tables if table for scope in table.scopes)
        return [(path, scope) for path, scope in scopes if name in (base.rpartition(".")[2] for base in scope.bases)]

    def _is_too_far(self, depth: int) -> bool:
        self._steps += 1
        return depth > _MAX_DEPTH or self._steps > _MAX_STEPS


def _full_name(table: SymbolTable, dotted: str) -> str:
    """Gives `typing.Generic` for `Generic` or `t.Generic`, by the file's imports."""
    first, *rest = dotted.split(".")
    alias = table.file.only(first)
    return ".".join(filter(None, [*alias, *rest])) if isinstance(alias, Alias) else dotted
