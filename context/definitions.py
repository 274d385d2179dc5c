"""Lists a file's definitions and their members, without their comments and the bodies of functions."""

import re
from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple

from ..languages.language import Language
from ..syntax.captures import Capture, run_query
from ..syntax.snapshot import Snapshot

_MAX_DEPTH = 16
_BASE = re.compile(r"(?s)(?:extends\s+)?([\w$.]+)\s*(?:[<\[].*)?")


@dataclass(frozen=True)
class Definition:
    names: frozenset[str]  # `const a = 1, b = 2` has two
    text: str
    rows: range
    is_member: bool  # It is inside another definition.


class DefinedNames(NamedTuple):
    names: set[str]
    bases: set[str]  # the classes that the file's classes extend, without their modules


@dataclass
class _Found:
    capture: Capture
    names: set[str] = field(default_factory=set)
    inner: list["_Found"] = field(default_factory=list)
    hidden: list[Capture] = field(default_factory=list)  # the parts that its outline leaves out


@lru_cache(128)
def definitions_in(language: Language, text: str) -> tuple[Definition, ...]:
    """Lists each definition before its members. The text must have LF line ends."""
    file = Snapshot(language, text.split("\n"))
    source = file.source
    line_ends = [found.start() for found in re.finditer(b"\n", source)]

    def listed(found: _Found, is_member: bool) -> Iterator[Definition]:
        named, members = found, []
        while not named.names and named.inner:
            named, *others = named.inner
            members += others
        if named.names:
            rows = range(bisect_left(line_ends, found.capture.start), bisect_left(line_ends, found.capture.end) + 1)
            yield Definition(frozenset(named.names), _outline(found, source, language.elided_body), rows, is_member)
        for member in (*named.inner, *members):
            yield from listed(member, is_member=True)

    return tuple(one for found in _find(file)[0] for one in listed(found, is_member=False))


def defined_names(language: Language, text: str) -> DefinedNames:
    return _find(Snapshot(language, text.split("\n")))[1]


def base_name(text: str) -> str | None:
    """Gives `a.B` for `a.B[T]` or `extends a.B<T>`, and None for a base that is computed."""
    return found[1] if (found := _BASE.fullmatch(text)) else None


def _find(file: Snapshot) -> tuple[list[_Found], DefinedNames]:
    top_level: list[_Found] = []
    enclosing: list[_Found] = []
    defined, hidden_until, local_until = DefinedNames(set(), set()), 0, 0
    for capture in run_query(file, "definitions"):
        if capture.name == "base" and (base := base_name(capture.text(file.source))):
            defined.bases.add(base.rpartition(".")[2])
        if capture.start < hidden_until or (capture.start < local_until and capture.name in ("definition", "name")):
            continue
        while enclosing and not enclosing[-1].capture.holds(capture):
            enclosing.pop()
        if capture.name == "definition" and len(enclosing) < _MAX_DEPTH:
            (enclosing[-1].inner if enclosing else top_level).append(found := _Found(capture))
            enclosing.append(found)
        elif capture.name == "name" and enclosing:
            enclosing[-1].names.add(name := capture.text(file.source))
            defined.names.add(name)
        elif capture.name == "scope.shown":
            local_until = max(local_until, capture.end)
        elif capture.name in ("scope", "omitted"):
            hidden_until = capture.end
            for found in enclosing:
                found.hidden.append(capture)
    return top_level, defined


def _outline(found: _Found, source: bytes, elided_body: str) -> str:
    definition = found.capture
    parts, at = [], definition.start
    for part in found.hidden:
        parts += [source[at : part.start].rstrip(), f" {elided_body}".encode() if part.name == "scope" else b""]
        at = part.start + len(source[part.start : part.end].rstrip())  # Some grammars' comments take the line's end.
    text = b"".join([*parts, source[at : definition.end]]).decode(errors="replace")
    # A definition in a namespace may be indented, and its first line comes without the indent.
    head = source[source.rfind(b"\n", 0, definition.start) + 1 : definition.start]
    indent = head.decode() if head.isspace() else ""
    return "\n".join(line.removeprefix(indent) for line in text.splitlines() if line.strip())
