"""Lists the modules that a file imports, and the names that it takes from each."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache

from ..languages.language import Language
from ..syntax.captures import Capture, run_query
from ..syntax.changes import Lines
from ..syntax.snapshot import Snapshot

HEAD_LINES = 300  # Imports further down are rare, and these lines are parsed again whenever they change.

_LINE_CHARS = 500


@dataclass(frozen=True)
class Import:
    module: str
    names: frozenset[str] = frozenset()  # empty if the whole module is imported


@dataclass
class _Found:
    capture: Capture
    outer: "_Found | None"
    module_parts: list[Capture] = field(default_factory=list)
    names: set[str] = field(default_factory=set)
    has_inner: bool = False

    def module(self, source: bytes) -> str:
        """Joins the modules of this import and of those around it."""
        modules: list[bytes] = []
        found: _Found | None = self
        while found:
            if parts := found.module_parts:
                modules.append(source[parts[0].start : parts[-1].end].strip(b"'\""))
            found = found.outer
        return b"/".join(reversed(modules)).decode(errors="replace")


def imports_of(language: Language, lines: Sequence[str]) -> tuple[Import, ...]:
    return _imports_in(language, tuple(line for line in lines[:HEAD_LINES] if len(line) < _LINE_CHARS))


@lru_cache(16)
def _imports_in(language: Language, lines: Lines) -> tuple[Import, ...]:
    file = Snapshot(language, lines)
    source = file.source
    found: list[_Found] = []
    current: _Found | None = None
    for capture in run_query(file, "imports"):
        while current and not current.capture.holds(capture):
            current = current.outer
        if capture.name == "import":
            if current:
                current.has_inner = True
            found.append(current := _Found(capture, current))
        elif capture.name == "module" and current:
            current.module_parts.append(capture)
        elif capture.name == "name" and current:
            # In `from a import b`, the name `b` is an inner import too, and is taken from the outer one.
            owner = current.outer if current.outer and capture.holds(current.capture) else current
            owner.names.add(capture.text(source))
    counted = (one for one in found if one.module_parts and (one.names or not one.has_inner))
    return tuple(dict.fromkeys(Import(one.module(source), frozenset(one.names)) for one in counted))
