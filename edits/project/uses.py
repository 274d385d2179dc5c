"""Finds the uses of a definition in the whole project: those that imports make certain, and those that we were told."""

import re
from collections.abc import Collection, Iterator, Mapping
from typing import NamedTuple

from ...syntax.names.linker import Linker
from ...syntax.names.occurrences import Occurrence
from ...syntax.names.scopes import Binding, Scopes
from ...syntax.snapshot import Snapshot
from ...text import Point
from .files import Project


class Use(NamedTuple):
    file: Snapshot
    point: Point
    name: Occurrence | None  # None if it is in a string or a comment


def uses_of(definition: Occurrence, project: Project, linker: Linker) -> list[Use]:
    home, text = linker.file_of(definition), linker.scopes_of(definition).spelling(definition)
    told = told_uses(definition, linker, project.told(home, home.span(definition), [text]))
    return list(dict.fromkeys([*certain_uses(definition, project, linker, [text]), *told]))


def certain_uses(definition: Occurrence, project: Project, linker: Linker, words: Collection[str]) -> Iterator[Use]:
    """`words` are the spellings that the linker reads as the definition's."""
    home, text = linker.file_of(definition), linker.scopes_of(definition).spelling(definition)
    if not isinstance(goal := linker.target(definition), Binding):
        return
    for file in project.mentioning(words, home) if home.language.modules else [home]:
        may_use = file is home or definition.is_member or _may_import(file, words, linker.package(home))
        if may_use and (scopes := linker.scopes(file)) is not None:
            names = (name for name in scopes.named(text) if linker.target(name) == goal)
            yield from (Use(file, file.span(name)[0], name) for name in names)


def told_uses(definition: Occurrence, linker: Linker, told: Mapping[Snapshot, Collection[Point]]) -> Iterator[Use]:
    """A server also lists a name's aliases, and the locals that destructure it. Those are left out."""
    text = linker.scopes_of(definition).spelling(definition)
    whole_word = re.compile(rf"(?<![\w$]){re.escape(text)}(?![\w$])")
    for file, points in told.items():
        scopes = linker.scopes(file)
        names = [(file.span(name)[0], name) for name in scopes.named(text)] if scopes else []
        for point in sorted(points):
            if scopes and (here := [name for start, name in names if start == point]):
                if (name := _meant(here, definition, scopes, linker)) is not None:
                    yield Use(file, point, name)
            elif point[0] < len(file.lines) and whole_word.match(file.lines[point[0]], point[1]):
                yield Use(file, point, None)


def _meant(here: list[Occurrence], definition: Occurrence, scopes: Scopes, linker: Linker) -> Occurrence | None:
    """A shorthand such as `{ size }` is a variable and a key, and only one of the two is meant."""
    name, key = here[0], here[-1] if here[-1].is_key else None
    binding, goal = scopes.resolve(name), linker.target(definition)
    if goal is not None and linker.target(name) == goal:
        return name
    if key is not None and definition.is_member:
        return key
    if name.is_member or "callee" in name.role.match or not isinstance(binding, Binding):
        return name
    first = binding.first
    is_alike = first.is_member if definition.is_member else first.owner == scopes.marks.root and key is None
    return name if first.is_import or is_alike else key


def _may_import(file: Snapshot, words: Collection[str], package: Collection[Snapshot]) -> bool:
    """This spares resolving a common word in all the files that have their own meaning for it."""
    if file in package or any(f".{word}" in file.text for word in words):
        return True
    return any({site.name, site.what.imported} & {*words, "*"} for site in file.interface.imports)
