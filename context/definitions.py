"""Lists a file's top-level definitions, without their comments and the bodies of functions."""

from dataclasses import dataclass, field
from functools import lru_cache

from ..languages.language import Language
from ..languages.queries import Capture, run_query
from ..text import with_line_feeds


@dataclass(frozen=True)
class Definition:
    names: frozenset[str]  # `const a = 1, b = 2` has two
    text: str


@dataclass
class _Found:
    capture: Capture
    names: set[str] = field(default_factory=set)
    inner: list["_Found"] = field(default_factory=list)

    def all_names(self) -> set[str]:
        found = self
        while not found.names and found.inner:
            found = found.inner[0]
        return found.names


@lru_cache(64)
def definitions_in(language: Language, text: str) -> tuple[Definition, ...]:
    source = with_line_feeds(text).encode(errors="replace")
    top_level: list[tuple[_Found, list[Capture]]] = []  # each with the parts that its outline leaves out
    enclosing: list[_Found] = []
    hidden_until = local_until = 0
    for capture in run_query(language, "definitions", source):
        if capture.start < hidden_until or (capture.start < local_until and capture.name in ("definition", "name")):
            continue
        while enclosing and not enclosing[-1].capture.holds(capture):
            enclosing.pop()
        if capture.name == "definition":
            found = _Found(capture)
            if enclosing:
                enclosing[-1].inner.append(found)
            else:
                top_level.append((found, []))
            enclosing.append(found)
        elif capture.name == "name" and enclosing:
            enclosing[-1].names.add(source[capture.start : capture.end].decode(errors="replace"))
        elif capture.name == "scope.shown":
            local_until = max(local_until, capture.end)
        elif capture.name in ("scope", "omitted"):
            hidden_until = capture.end
            if enclosing:
                top_level[-1][1].append(capture)
    return tuple(
        Definition(frozenset(names), _outline(found.capture, hidden, source, language.elided_body))
        for found, hidden in top_level
        if (names := found.all_names())
    )


def _outline(definition: Capture, hidden: list[Capture], source: bytes, elided_body: str) -> str:
    parts, at = [], definition.start
    for part in hidden:
        parts += [source[at : part.start].rstrip(), f" {elided_body}".encode() if part.name == "scope" else b""]
        at = part.start + len(source[part.start : part.end].rstrip())  # Some grammars' comments take the line's end.
    text = b"".join([*parts, source[at : definition.end]]).decode(errors="replace")
    # A definition in a namespace may be indented, and its first line comes without the indent.
    head = source[source.rfind(b"\n", 0, definition.start) + 1 : definition.start]
    indent = head.decode() if head.isspace() else ""
    return "\n".join(line.removeprefix(indent) for line in text.splitlines() if line.strip())
