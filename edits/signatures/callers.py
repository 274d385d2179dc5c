"""Finds the calls of a function and its overrides, in the whole project."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from tree_sitter import Node

from ...syntax.names.linker import Linker
from ...syntax.names.occurrences import Occurrence
from ...syntax.names.scopes import Scopes
from ..project.files import Project
from ..project.uses import uses_of
from .parameters import parameter_list

_MAX_SUBCLASSES = 30


class Callers(NamedTuple):
    calls: Sequence[Occurrence] = ()  # the names that are called
    overrides: Sequence[Occurrence] = ()  # the method's other definitions, a base's too


def argument_list(called: Occurrence) -> Node | None:
    return called.marks.detail(called.node, "called", "arguments")


def subject_of(function: Occurrence, scopes: Scopes) -> Occurrence:
    """Gives the name by which a function is called, which for a constructor is its class's."""
    is_constructor = function.is_member and scopes.spelling(function) == scopes.language.constructor
    return (scopes.members.class_named_by(function) if is_constructor else None) or function


def callers_of(function: Occurrence, project: Project, linker: Linker) -> Callers:
    """Gives none for an overloaded function, since its calls may be meant for another signature."""
    scopes = linker.scopes_of(function)
    namesakes = (name for name in scopes.named(scopes.spelling(function)) if name != function and parameter_list(name))
    if any(other.is_definition and other.owner == function.owner for other in namesakes if not _has_receiver(other)):
        return Callers()
    if (subject := subject_of(function, scopes)) != function:
        return Callers(list(dict.fromkeys(_constructions(subject, project, linker))))
    names = [use.name for use in uses_of(function, project, linker) if use.name is not None]
    others = [name for name in names if name != function and parameter_list(name) is not None]
    return Callers([name for name in names if argument_list(name) is not None], others)


def _has_receiver(method: Occurrence) -> bool:
    """Go's methods all stand in the file's scope, whichever type they belong to."""
    return "object" in method.role.match


def _constructions(own_class: Occurrence, project: Project, linker: Linker) -> Iterator[Occurrence]:
    """A subclass with no constructor of its own is called in the same way, and any other calls it through `super`."""
    classes = [own_class]
    for current in classes:  # It grows by the subclasses.
        members = linker.scopes_of(current).members
        yield from (name for name in _called_in(current, linker) if members.class_meant_by(name.node) == current)
        for name in (use.name for use in uses_of(current, project, linker) if use.name is not None):
            if argument_list(name) is not None:
                yield name
            elif (subclass := _subclass_with_base(name, linker)) is None or subclass in classes:
                continue
            elif _has_constructor(subclass, linker):
                yield from (called for called in _called_in(subclass, linker) if _is_base_constructor(called, linker))
            elif len(classes) < _MAX_SUBCLASSES:
                classes.append(subclass)


def _subclass_with_base(base: Occurrence, linker: Linker) -> Occurrence | None:
    """Only the first base counts, since it is the one whose constructor is certain to be used."""
    declaration = base.enclosing("class")
    marks = base.marks.of(declaration, "class") if declaration else []
    bases = sorted(filter(None, (mark.detail("base") for mark in marks)), key=lambda node: node.start_byte)
    is_first = bool(bases) and (bases[0].start_byte == base.start or bases[0].end_byte == base.end)
    return linker.scopes_of(base).members.name_of(declaration, "class") if declaration and is_first else None


def _has_constructor(class_name: Occurrence, linker: Linker) -> bool:
    """A decorator may give the class one, as `dataclass` does."""
    if class_name.is_marked("wrapped"):
        return True
    scopes, declaration = linker.scopes_of(class_name), class_name.named("class")
    names = scopes.named(scopes.language.constructor, declaration)
    return any(name.is_definition and name.enclosing("class") == declaration for name in names)


def _called_in(class_name: Occurrence, linker: Linker) -> Iterator[Occurrence]:
    scopes, declaration = linker.scopes_of(class_name), class_name.named("class")
    start, end = declaration.byte_range if declaration else (0, 0)
    nodes = (mark.node for mark in scopes.marks.everywhere("called") if start <= mark.node.start_byte < end)
    names = filter(None, map(scopes.at_node, nodes))
    return (name for name in names if name.enclosing("class") == declaration)


def _is_base_constructor(called: Occurrence, linker: Linker) -> bool:
    """It is `super(…)`, `super().__init__(…)` or `Base.__init__(self, …)`."""
    scopes, receiver = linker.scopes_of(called), called.role.detail("object")
    if receiver is None or scopes.spelling(called) != scopes.language.constructor:
        return bool(called.marks.of(called.node, "super"))
    base = scopes.at(receiver.end_byte - 1)
    return bool(called.marks.of(receiver, "super")) or (base is not None and _is_first_base(base, called, linker))


def _is_first_base(base: Occurrence, inside: Occurrence, linker: Linker) -> bool:
    """Tells whether the name is that of the first base of the class around `inside`."""
    scopes = linker.scopes_of(base)
    namesakes = scopes.named(scopes.spelling(base), inside.enclosing("class"))
    return any(_subclass_with_base(name, linker) for name in namesakes)
