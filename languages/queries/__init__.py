"""Runs a language's tree-sitter queries, which are in `NAME.scm` here and are compiled when they are first needed.

A file has two sections, `;;; imports` and `;;; definitions`. If its first line is `; inherits: OTHER`, each section
also has that language's patterns. A capture whose name begins with an underscore only serves a predicate.

The captures of imports:

- `@import` is one import. It may contain others, as `use a::{b::C, d::E}` does. An inner import's module is then joined
  to the outer one's with a slash, and the outer import counts only if it has names of its own.
- `@module` names the module, for the innermost import that holds it. If there are several, they count as one run of
  text.
- `@name` is a name that is imported from the module. An import with no names brings in everything.

The captures of definitions and scopes:

- `@definition` is one definition. If it has no name of its own, it takes those of the first definition inside it, as a
  decorated function does.
- `@name` names the innermost definition that holds it.
- `@scope` is a local scope, such as a function's body. Other files cannot see what it defines, and a snippet shows the
  language's `elided_body` in its place.
- `@scope.shown` is a local scope that a snippet shows in full, such as a list of parameters.
- `@omitted` is left out of a snippet altogether.
"""

import re
from functools import cache
from pathlib import Path
from typing import Literal, NamedTuple

from ..language import Language
from ..parsing import captures, parse

Section = Literal["imports", "definitions"]


class Capture(NamedTuple):
    name: str
    start: int  # a byte offset
    end: int

    def holds(self, other: "Capture") -> bool:
        return self.start <= other.start and other.end <= self.end


def run_query(language: Language, section: Section, source: bytes) -> list[Capture]:
    """Gives the captures in the order of the text, each before those inside it."""
    query = _query(language.name, section) if language.grammar else ""
    if language.grammar is None or not query or (tree := parse(language, source)) is None:
        return []
    found = captures(language.grammar, query, tree.root_node)
    unique = {Capture(name, node.start_byte, node.end_byte) for name, nodes in found.items() for node in nodes}
    # Of two captures of the same text, a module or a name is the inner one.
    return sorted(unique, key=lambda one: (one.start, -one.end, one.name in ("module", "name"), one.name))


@cache
def _query(name: str, section: Section) -> str:
    file = Path(__file__).with_name(f"{name}.scm")
    text = file.read_text(encoding="utf-8") if file.is_file() else ""
    parent = re.match(r"; inherits: (\w+)", text)
    own = text.partition(f";;; {section}\n")[2].partition(";;; ")[0]
    return (_query(parent[1], section) if parent else "") + own
