"""Tells when the references found for a binding may be too many or too few, so that renaming them is not safe."""

import re
from collections.abc import Iterator

from tree_sitter import Node

from .occurrences import Occurrence
from .scopes import Binding, Scopes

_WORD = re.compile(rb"\w+")


def is_doubtful(scopes: Scopes, binding: Binding) -> bool:
    first = binding.first
    function = None if first.is_member or first.owner == scopes.marks.root else first.enclosing("function")
    names = scopes.candidates(binding)
    if function is not None:
        if scopes.marks.of(function, "opaque"):
            return True
        names += _in_macros_used(scopes, scopes.spelling(first), function)
    return any(_casts_doubt(scopes, name, binding) for name in names)


def _casts_doubt(scopes: Scopes, name: Occurrence, binding: Binding) -> bool:
    first, resolution = binding.first, scopes.resolve(name)
    if not name.is_certain:
        return name.role.kind != "unknown" or name.shares_namespace(first) or any(node.is_error for node in name.path)
    if name.has("expanded"):
        return not (isinstance(resolution, Binding) and resolution.first.has("macro"))
    if name.has("loose") and any(_is_field(other, name) for other in scopes.named(scopes.spelling(name))):
        return name.shares_namespace(first)
    if not isinstance(resolution, Binding):
        is_in_sight = first.owner in name.surroundings and first.begins <= name.start
        return is_in_sight and name.role.settings.get("fallback") in first.role.labels
    if first in resolution.definitions and not all(map(first.shares_namespace, resolution.definitions)):
        return True  # The name could be of either kind, as a bare word in Ruby is a variable or a call.
    if "type" in name.role.labels and _is_named_as_its_type(scopes, resolution.first):
        return True
    if resolution != binding:
        return False
    if resolution.definitions[0] != first and _has_undeclared_overrides(first):
        return True  # A subclass has a member of the same name, which may or may not be meant to override.
    if first.is_member and not name.is_member and _may_be_another(scopes, name, first):
        return True
    lists = first.role.detail("arity"), name.role.detail("arity")
    return len({_length(items) for items in lists if items is not None}) > 1 or _is_quoted(scopes, name)


def _has_undeclared_overrides(member: Occurrence) -> bool:
    declaration = member.enclosing("class")
    return declaration is not None and member.marks.has(declaration, "class", "undeclared")


def _is_field(other: Occurrence, name: Occurrence) -> bool:
    return other.is_definition and other.is_member and other.shares_namespace(name)


def _is_named_as_its_type(scopes: Scopes, definition: Occurrence) -> bool:
    """After `Color Color`, only a compiler knows which of the two `Color.Red` begins with."""
    name = scopes.at_node(scopes.marks.detail(definition.node, "instance", "type"))
    return name is not None and scopes.spelling(name) == scopes.spelling(definition)


def _may_be_another(scopes: Scopes, name: Occurrence, member: Occurrence) -> bool:
    """Tells whether something between a bare name and the member's class may have a meaning of its own for the word."""
    marks = (mark for node in name.path if node not in member.path for mark in scopes.marks.of(node, "open"))
    return any(mark.settings.get("only") in (None, scopes.spelling(name)) for mark in marks)


def _length(items: Node) -> int:
    return sum(not item.is_extra for item in items.named_children)


def _is_quoted(scopes: Scopes, name: Occurrence) -> bool:
    """Tells whether the name is an argument of a macro that makes it a string, a member or a part of a word."""
    callee = scopes.marks.detail(name.path[2], "call", "callee") if len(name.path) > 2 else None
    if callee is None or not scopes.marks.of(scopes.marks.root, "macros") or callee == name.path[1]:
        return False
    macro = scopes.at_node(callee)
    found = macro and scopes.resolve(macro)
    return isinstance(found, Binding) and any(definition.is_marked("quotes") for definition in found.definitions)


def _in_macros_used(scopes: Scopes, text: str, function: Node) -> Iterator[Occurrence]:
    """Yields the word's occurrences in the macros that the function uses, and in those that they use."""
    if (mark := scopes.marks.first(scopes.marks.root, "macros")) is None:
        return
    unused = list(re.finditer((mark.settings["pattern"] or "").encode(), scopes.source))
    words = set(_WORD.findall(scopes.source, *function.byte_range))
    while used := [macro for macro in unused if macro["name"] in words]:
        unused = [macro for macro in unused if macro["name"] not in words]
        for macro in used:
            for word in _WORD.finditer(scopes.source, *macro.span()):
                words.add(word[0])
                if word[0].decode() == text and (name := scopes.at(word.start())):
                    yield name
