"""Lists every name that a module, a class or a function has, from a snapshot's scopes and the query for `symbols`."""

from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple

from tree_sitter import Node

from ..languages.language import Language
from ..syntax.captures import Capture, run_query
from ..syntax.names.occurrences import Occurrence
from ..syntax.names.scopes import Scopes
from ..syntax.snapshot import Snapshot
from .definitions import base_name


class Alias(NamedTuple):
    module: str
    name: str  # empty for the module itself


@dataclass(eq=False)
class Scope:
    capture: Capture  # Its name is "file", "class" or "function".
    name: str = ""
    is_open: bool = False  # It may have more names than are listed here.
    bindings: dict[str, list["Scope | Alias | None"]] = field(default_factory=dict)  # None is any other value.
    parameters: list[str] = field(default_factory=list)
    bases: list[str] = field(default_factory=list)
    members: set[str] = field(default_factory=set)  # besides its bindings
    used: set[str] = field(default_factory=set)  # the members that its methods use

    @property
    def is_class(self) -> bool:
        return self.capture.name == "class"

    def bind(self, name: str, value: "Scope | Alias | None" = None) -> None:
        values = self.bindings.setdefault(name, [])
        if value is None or value not in values:
            values.append(value)

    def only(self, name: str) -> "Scope | Alias | None":
        """Gives what a name stands for, if it is bound just once."""
        values = self.bindings.get(name, [])
        return values[0] if len(values) == 1 else None


@dataclass
class SymbolTable:
    scopes: list[Scope]  # the file first, and each before those inside it
    exported: set[str] = field(default_factory=set)
    wildcards: list[str] = field(default_factory=list)  # the modules whose names are all imported
    attributes: set[str] = field(default_factory=set)  # what is assigned on a class from outside it, as in `A.b = 1`
    has_errors: bool = False

    @property
    def file(self) -> Scope:
        return self.scopes[0]


@lru_cache(128)
def symbols_in(language: Language, text: str) -> SymbolTable | None:
    """Gives None if the language has no query for symbols, or the text is too costly to parse."""
    file = Snapshot(language, text.split("\n"))
    captures = run_query(file, "symbols")
    if not any(capture.name == "file" for capture in captures) or (scopes := file.scopes) is None:
        return None
    by_node = {scopes.marks.root: Scope(Capture("file", 0, len(file.source)))}
    for mark in scopes.marks.everywhere("class", "function"):
        # A function that has a `this` of its own is like a class of which nothing is known.
        is_detached = bool(scopes.marks.of(mark.node, "detached"))
        capture = Capture("class" if is_detached else mark.kind, *mark.node.byte_range)
        scope = by_node.setdefault(mark.node, Scope(capture, is_open=is_detached))
        if (base := mark.detail("base")) is not None and not base.is_extra:
            _record_base(scope, scopes.text(base))
    table = SymbolTable(sorted(by_node.values(), key=lambda scope: (scope.capture.start, -scope.capture.end)))
    for name in scopes.definitions():
        _record_definition(by_node, scopes, name)
    for capture in captures:
        node = scopes.marks.root.descendant_for_byte_range(capture.start, capture.end)
        _record(
            table,
            _scopes_around(by_node, scopes.marks.path(node) if node else []),
            capture.name,
            capture.text(file.source),
        )
    return table


def _scopes_around(by_node: dict[Node, Scope], path: list[Node]) -> list[Scope]:
    return [by_node[node] for node in path if node in by_node]


def _record_base(scope: Scope, text: str) -> None:
    if (base := base_name(text)) is not None:
        scope.bases.append(base)
    elif not text.startswith(("extends", "implements")):  # Such a clause's own bases are captured too.
        scope.is_open = True


def _record_definition(by_node: dict[Node, Scope], scopes: Scopes, name: Occurrence) -> None:
    text, node = scopes.spelling(name), name.named("class") or name.named("function")
    if "object" in name.role.match or name.has("member"):
        _class_in(_scopes_around(by_node, name.path)).members.add(text)
        return
    scope = _scopes_around(by_node, scopes.marks.path(name.owner))[0]
    if node is not None:
        by_node[node].name = text
        scope.bind(text, by_node[node])
    elif (module := name.role.detail("module")) is not None:
        original = name.role.detail("imported")
        scope.bind(text, Alias(scopes.text(module), scopes.text(original) if original else ""))
    else:
        scope.bind(text)
    if name.has("parameter"):
        scope.parameters.append(text)


def _record(table: SymbolTable, around: list[Scope], kind: str, text: str) -> None:
    """`around` has the innermost scope first."""
    match kind:
        case "binding":
            around[0].bind(text)
        case "global":
            table.file.bind(text)
        case "member":
            _class_in(around).members.add(text)
        case "attribute":
            table.attributes.add(text)
        case "use":
            _class_in(around).used.add(text)
        case "exported":
            table.exported.add(text)
        case "wildcard":
            table.wildcards.append(text)
        case "open":
            around[0].is_open = True
        case "open.class":
            _class_in(around).is_open = True
        case "open.file":
            table.file.is_open = True
        case "error":
            table.has_errors = True
            for scope in around:
                scope.is_open = True


def _class_in(around: list[Scope]) -> Scope:
    """Outside any class, it gives a scope that nothing will read."""
    return next((scope for scope in around if scope.is_class), Scope(around[0].capture))
