"""Reads a function's parameters, and matches an old list of them with a new one."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Literal

from tree_sitter import Node

from ...syntax.names.occurrences import Occurrence
from ...syntax.names.scopes import Scopes
from ...syntax.parsing import ancestors
from ...syntax.snapshot import Snapshot
from ...text import Point

Kind = Literal["receiver", "positional", "either", "keyword", "rest", "rest keywords", "separator"]


@dataclass(frozen=True)
class Parameter:
    name: str  # For a pattern, or a parameter with no name, this is its whole text.
    kind: Kind
    is_optional: bool
    text: str = field(compare=False)
    definition: Occurrence | None = field(compare=False)  # None if it has no name of its own


Parameters = tuple[Parameter, ...]


def function_around(file: Snapshot, point: Point) -> Occurrence | None:
    """Gives the name of the function whose list of parameters has this point in it."""
    if (scopes := file.scopes) is None:
        return None
    names = (scopes.marks.detail(node, "parameters", "signature") for node in ancestors(file.node(point, point)))
    return scopes.at_node(next(filter(None, names), None))


def parameter_list(function: Occurrence) -> Node | None:
    return function.marks.detail(function.node, "signature", "parameters")


def items_of(listing: Node) -> list[Node]:
    return [child for child in listing.named_children if not child.is_extra]


def parameters_of(function: Occurrence, scopes: Scopes) -> Parameters | None:
    """Gives None if it is no function's name, or the list does not parse."""
    if (listing := parameter_list(function)) is None or listing.has_error or not function.is_certain:
        return None
    items, marks = items_of(listing), scopes.marks
    separators = [{label for mark in marks.of(item, "separator") for label in mark.labels} for item in items]
    found: list[Parameter] = []
    needs_keywords = False
    for index, item in enumerate(items):
        labels = {label for mark in marks.of(item, "parameter") for label in mark.labels}
        kind: Kind = "keyword" if needs_keywords else "either"
        if not scopes.language.has_keyword_arguments or any("positional" in later for later in separators[index:]):
            kind = "positional"
        if separators[index]:
            kind = "separator"
        elif "rest" in labels:
            kind = "rest keywords" if "keywords" in labels else "rest"
        elif "receiver" in labels and (function.is_member or not scopes.language.has_keyword_arguments):
            kind = "receiver"
        needs_keywords = needs_keywords or kind == "rest" or "keywords" in separators[index]
        for name, text, definition in _names_in(item, scopes):
            found.append(Parameter(name, kind, "optional" in labels, text, definition))
    return tuple(found)


def origins_of(old: Parameters, new: Parameters) -> list[int | None]:
    """Gives each new parameter's index among the old ones. An unknown name in an unknown one's place is a rename."""
    origins: list[int | None] = []
    for parameter in new:
        namesakes = (at for at, was in enumerate(old) if was.name == parameter.name and at not in origins)
        origins.append(next(namesakes, None))
    for at, (was, now) in enumerate(zip(old, new, strict=True) if len(old) == len(new) else ()):
        if origins[at] is None and at not in origins and was.kind == now.kind:
            origins[at] = at
    return origins


def is_ambiguous(old: Parameters, new: Parameters) -> bool:
    """Tells whether an argument may belong to a parameter that has another name, shape or place now."""
    origins = origins_of(old, new)
    pairs = [(now, None if at is None else old[at]) for now, at in zip(new, origins, strict=True)]
    is_added = any(was is None and now.kind != "separator" for now, was in pairs)
    is_removed = any(at not in origins and was.kind != "separator" for at, was in enumerate(old))
    is_reshaped = any(was and was.kind != now.kind and "rest" in was.kind + now.kind for now, was in pairs)
    return (is_added and is_removed) or is_reshaped


def _names_in(item: Node, scopes: Scopes) -> Iterator[tuple[str, str, Occurrence | None]]:
    """Yields a name, its text and its definition. Go's `a, b int` is two parameters, `a int` and `b int`."""
    parts = [*item.named_children[:1], item] if item.named_child_count else [item]
    shared = scopes.marks.detail(item, "parameter", "type")
    if shared is not None and len(names := [child for child in items_of(item) if child != shared]) > 1:
        for name in names:
            yield scopes.text(name), f"{scopes.text(name)} {scopes.text(shared)}", scopes.at_node(name)
        return
    definition = _first_definition([*item.named_children[:2], *parts], scopes)
    yield scopes.text(definition.node if definition else parts[0]), scopes.text(item), definition


def _first_definition(nodes: Sequence[Node], scopes: Scopes) -> Occurrence | None:
    names = (scopes.at_node(node) for node in nodes if not node.named_child_count)
    return next((name for name in names if name is not None and name.is_definition), None)
