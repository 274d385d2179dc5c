"""Builds a file's symbol table: its scopes, and every name that each of them binds."""

from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple

from ..languages.language import Language
from ..syntax.captures import Capture, run_query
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
    source, captures = file.source, run_query(file, "symbols")
    if not any(capture.name == "file" for capture in captures):
        return None
    table = SymbolTable([Scope(Capture("file", 0, len(source)))])
    enclosing, imports = [table.file], []
    for capture in captures:
        while not enclosing[-1].capture.holds(capture):
            enclosing.pop()
        if capture.name in ("class", "function"):
            enclosing.append(Scope(capture))
            table.scopes.append(enclosing[-1])
        elif capture.name == "import":
            imports.append((enclosing[-1], [capture]))
        elif capture.name in ("module", "imported", "local", "wildcard") and imports:
            imports[-1][1].append(capture)
        elif capture.name != "file":
            _record(table, enclosing, capture.name, capture.text(source))
    for scope, parts in imports:
        _record_import(table, scope, [(part.name, part.text(source)) for part in parts if parts[0].holds(part)])
    return table


def _record(table: SymbolTable, enclosing: list[Scope], kind: str, text: str) -> None:
    scope = enclosing[-1]
    in_class = next((one for one in reversed(enclosing) if one.is_class), Scope(scope.capture))
    match kind:
        case "name" if scope is not table.file:
            scope.name = text
            enclosing[-2].bind(text, scope)
        case "binding":
            scope.bind(text)
        case "global":
            table.file.bind(text)
        case "parameter":
            scope.parameters.append(text)
            scope.bind(text.partition(":")[0].partition("=")[0].strip(" ?."))  # It may come with a type or a default.
        case "base" if base := base_name(text):
            scope.bases.append(base)
        case "member":
            in_class.members.add(text)
        case "attribute":
            table.attributes.add(text)
        case "use":
            in_class.used.add(text)
        case "exported":
            table.exported.add(text)
        case "open" | "base":
            scope.is_open = True
        case "open.class":
            in_class.is_open = True
        case "open.file":
            table.file.is_open = True
        case "error":
            table.has_errors = True
            for one in enclosing:
                one.is_open = True


def _record_import(table: SymbolTable, scope: Scope, parts: list[tuple[str, str]]) -> None:
    module, imported = dict(parts).get("module", ""), ""
    for kind, text in parts:
        if kind == "imported":
            imported = text
        elif kind == "local":
            scope.bind(text, Alias(module, imported))
            imported = ""
        elif kind == "wildcard":
            table.wildcards.append(module)
