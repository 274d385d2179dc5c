"""Lists the valid names for the places near the cursor where all of them are known. The server steers to those."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from itertools import islice

from ..languages.language import NameRules
from ..protocol import MAX_NAME_SETS, MAX_NAMES, NameSet
from ..syntax.captures import Capture
from ..syntax.lexer import indent_of
from ..text import joined_lines
from .project import Project, module_being_imported, utf8_safe
from .resolver import Resolver
from .symbols import Scope, SymbolTable, symbols_in

MAX_LINES = 6000  # The edited file is parsed once for each line that is typed, so a longer one gets no sets.
_PLACEHOLDER = "_foretype_"

_Found = tuple[str, str, Collection[str] | None]
"""A set's kind and owner, and its names if they are all known."""


def choose_name_sets(project: Project) -> list[NameSet]:
    if (rules := project.language.names) is None or len(project.own.lines) > MAX_LINES:
        return []
    table, cursor = _own_symbols(project)
    resolver = Resolver(project, rules, table)
    found = [*_imports(project, resolver)]
    if table is not None:
        found += [*_receiver(project, resolver, rules, table, cursor), *_globals(project, resolver, rules, table)]
    project.sources.update(resolver.files_read)
    name_sets = (
        NameSet(kind=kind, owner=utf8_safe(owner), names=sorted(set(names) - {_PLACEHOLDER}))
        for kind, owner, names in found
        if names is not None and len(names) <= MAX_NAMES
    )
    return list(islice(name_sets, MAX_NAME_SETS))


def _own_symbols(project: Project) -> tuple[SymbolTable | None, Capture]:
    """Parses the edited file with a placeholder for its half-typed line, and gives the placeholder's position."""
    lines, row = project.own.lines, project.row
    line, below = lines[row], joined_lines(lines[row + 1 :])
    above = joined_lines([*lines[:row], indent_of(line)])
    offset, table = len(above.encode(errors="replace")), None
    closers, openers = re.findall(r"^\s*(\}?)", line)[0], re.findall(r"([{:]?)\s*$", line)[0]
    for placeholder in dict.fromkeys([f"{closers} if (_) {openers}".strip() if openers else "_", "_", "_,"]):
        table = symbols_in(project.language, f"{above}{placeholder.replace('_', _PLACEHOLDER)}\n{below}")
        if table is None or not table.has_errors:
            break
    return table, Capture("cursor", offset, offset + 1)


def _imports(project: Project, resolver: Resolver) -> Iterator[_Found]:
    name = module_being_imported(project.own, (project.row, project.column))
    if name is not None and (module := resolver.module(name, project.own.path)) is not None:
        yield "import", name, resolver.module_members(module.path)


def _receiver(
    project: Project, resolver: Resolver, rules: NameRules, table: SymbolTable, cursor: Capture
) -> Iterator[_Found]:
    """Yields the members of `self`, and the keyword arguments of its methods."""
    scope = next((one for one in reversed(table.scopes) if one.is_class and one.capture.holds(cursor)), None)
    if scope is None or table.has_errors:
        return
    yield "member", rules.receiver, resolver.class_members(project.own.path, scope)
    classes = resolver.ancestry(project.own.path, scope) or [scope]
    for name in {name for one in classes for name in one.bindings} - {name for one in classes for name in one.members}:
        # Of several bases that define a method, any may be the one that is called.
        owners = [scope] if name in scope.bindings else [one for one in classes if name in one.bindings]
        if len(owners) == 1 and isinstance(method := owners[0].only(name), Scope):
            yield "keyword", f"{rules.receiver}.{name}", _keywords(method, rules)


def _globals(project: Project, resolver: Resolver, rules: NameRules, table: SymbolTable) -> Iterator[_Found]:
    """Yields the members of imported modules, and the keyword arguments of functions and classes."""
    local = {name for scope in table.scopes[1:] if not scope.is_class for name in scope.bindings}
    local |= {name for scope in table.scopes[1:] if scope.is_open for name in scope.bindings}
    owners = [name for name in table.file.bindings if name not in local]
    used: defaultdict[str, set[str]] = defaultdict(set)  # `a.b` under `a`, and `a.b.c` under `a.b`
    for first, second, third in set(re.findall(r"(?<![\w.])(\w+)\.(\w+)(\.\w+)?", project.own.text)):
        used[first].add(f"{first}.{second}")
        used[f"{first}.{second}"].add(f"{first}.{second}{third}" if third else "")
    for owner in owners:  # It grows by the members of modules.
        if (symbol := resolver.find(project.own.path, owner)) is None or symbol.scope is None:
            continue
        if symbol.scope.capture.name != "file":
            is_class = symbol.scope.is_class
            classes = resolver.ancestry(symbol.path, symbol.scope) if is_class else None
            yield "keyword", owner, _class_keywords(classes, rules) if is_class else _keywords(symbol.scope, rules)
            continue
        yield "member", owner, resolver.module_members(symbol.path)
        owners += sorted(used[owner] - {""})


def _keywords(function: object, rules: NameRules) -> list[str] | None:
    if not isinstance(function, Scope) or function.is_class or function.is_open or not rules.constructor:
        return None
    return [name for name in function.parameters if name != rules.receiver]


def _class_keywords(classes: list[Scope] | None, rules: NameRules) -> list[str] | None:
    """Takes a class and its bases. One with no constructor of its own may be a data class, whose fields count."""
    if not classes or not rules.constructor or any("__new__" in one.bindings for one in classes):
        return None
    if rules.constructor in classes[0].bindings:
        return _keywords(classes[0].only(rules.constructor), rules)
    names = [name for one in classes for name, values in one.bindings.items() if None in values]
    names += [name.lstrip("_") for name in names]
    for one in (one for one in classes if rules.constructor in one.bindings):
        if (inherited := _keywords(one.only(rules.constructor), rules)) is None:
            return None
        names += inherited
    return names
