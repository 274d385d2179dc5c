"""Runs a section of a language's queries over a whole file. `languages/queries/` says what the captures mean."""

from typing import NamedTuple

from ..languages.queries import Section, query_text
from .parsing import captures
from .snapshot import Snapshot


class Capture(NamedTuple):
    name: str
    start: int  # a byte offset
    end: int

    def holds(self, other: "Capture") -> bool:
        return self.start <= other.start and other.end <= self.end

    def text(self, source: bytes) -> str:
        return source[self.start : self.end].decode(errors="replace")


def run_query(file: Snapshot, section: Section) -> list[Capture]:
    """Gives the captures in the order of the text, each before those inside it.

    If time runs out, it gives those that it has found, but no symbols, since a part of them would pass for all.
    """
    grammar = file.language.grammar
    if grammar is None or not (query := query_text(file.language.name, section)) or file.tree is None:
        return []
    found = captures(grammar, query, file.tree.root_node, may_be_partial=section != "symbols")
    unique = {Capture(name, node.start_byte, node.end_byte) for name, nodes in found.items() for node in nodes}
    # Of two captures of the same text, a module or a name is the inner one.
    return sorted(unique, key=lambda one: (one.start, -one.end, one.name in ("module", "name"), one.name))
