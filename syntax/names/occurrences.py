"""Finds where a name occurs in code, and what the query says of each place."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise

from tree_sitter import Node

from .marks import Mark, Marks

_MAX_DEPTH = 300  # Resolving a name takes time with the square of its depth in the tree.
_MAX_NAME_DEPTH = 7  # A function's name lies only a few nodes inside it, even in C.
_ROLES = ("definition", "reference", "unknown", "ignore")
_LETTERS = frozenset(b"_ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz")
_WORD_BYTES = _LETTERS | frozenset(b"0123456789")


@dataclass(frozen=True)
class Occurrence:
    """A name in one role. A shorthand such as `{ size }` is two of these: a variable, and the key."""

    start: int  # a byte offset
    end: int
    is_key: bool
    role: Mark = field(compare=False)
    path: list[Node] = field(compare=False, repr=False)  # its node, and then each node around it
    marks: Marks = field(repr=False)  # Names in different files differ by this.

    @property
    def node(self) -> Node:
        return self.path[0]

    @property
    def is_definition(self) -> bool:
        return self.role.kind == "definition"

    @property
    def is_import(self) -> bool:
        return "module" in self.role.match or self.has("import")

    @property
    def is_certain(self) -> bool:
        return (
            self.role.kind != "unknown"
            and len(self.path) <= _MAX_DEPTH
            and not any(node.is_error for node in self.path)
        )

    def has(self, setting: str) -> bool:
        return setting in self.role.settings

    def is_marked(self, kind: str) -> bool:
        """Tells whether the name, or a pattern that it is a part of, has such a mark."""
        return any(self.marks.of(node, kind) for node in _with_patterns(self.marks, self.path))

    def may_be_spelled(self, text: str) -> bool:
        """Some names must begin with a capital to keep their meaning, as a component does in JSX."""
        return not self.has("capitalised") or text[0].isupper()

    def shares_namespace(self, other: "Occurrence") -> bool:
        return not self.role.labels.isdisjoint(other.role.labels)

    def enclosing(self, kind: str, label: str = "") -> Node | None:
        """Gives the innermost node around the name that has such a mark."""
        for node in self.path[1:]:
            if any(not label or label in mark.labels for mark in self.marks.of(node, kind)):
                return node
        return None

    def named(self, kind: str) -> Node | None:
        """Gives the function or the class whose name this is."""
        for node in self.path[1:_MAX_NAME_DEPTH]:
            names = (mark.detail("name") for mark in self.marks.of(node, kind))
            if self.node in names:
                return node
        return None

    @cached_property
    def surroundings(self) -> list[Node]:
        """Lists the nodes whose definitions it may see, the innermost first."""
        explicit = self.role.detail("in")
        nodes, skips_scope = [], False
        for node in self.path if explicit is None else self.marks.path(explicit):
            if skips_scope and self.marks.of(node, "scope"):
                skips_scope = False
            else:
                nodes.append(node)
            skips_scope = skips_scope or bool(self.marks.of(node, "outer"))
        return nodes

    @cached_property
    def owner(self) -> Node:
        """Gives the node throughout which a definition is visible."""
        if (explicit := self.role.detail("in")) is not None:
            return explicit
        for node in self.surroundings:
            if any(mark.labels or not self.has("hoisted") for mark in self.marks.of(node, "scope")):
                return node
        return self.marks.root

    @property
    def begins(self) -> int:
        """Gives the offset from which a definition is visible."""
        after = self.role.detail("after")
        return after.end_byte if after is not None else self.end if self.has("ordered") else 0

    @cached_property
    def is_member(self) -> bool:
        if self.is_key or "object" in self.role.match or self.has("member"):
            return True
        return self.is_definition and any("class" in mark.labels for mark in self.marks.of(self.owner, "scope"))


def occurrences_of(marks: Marks, source: bytes, name: str, within: Node) -> Iterator[Occurrence]:
    wanted, at = name.encode(errors="replace"), within.start_byte
    while wanted and (start := source.find(wanted, at, within.end_byte)) >= 0:
        at = start + len(wanted)
        if (start and source[start - 1] in _LETTERS and wanted[0] in _WORD_BYTES) or source[at] in _WORD_BYTES:
            continue
        node = marks.root.named_descendant_for_byte_range(start, at)
        if node is None or marks.has_templates or node.byte_range == (start, at) or node.named_child_count:
            found = occurrences_at(marks, source, at - 1)
            yield from (name for name in found if (name.start, name.end) == (start, at))
        else:  # The rest of this comment or string has no names either.
            at = node.end_byte


def occurrences_at(marks: Marks, source: bytes, offset: int) -> list[Occurrence]:
    """Gives the name that has this byte in it, followed by its key if it is a shorthand."""
    if (node := marks.root.named_descendant_for_byte_range(offset, offset + 1)) is None:
        return []
    path = marks.path(node)
    roles = [mark for part in _with_patterns(marks, path) for mark in marks.of(part, *_ROLES)]
    role = max(roles, key=lambda mark: mark.pattern, default=None)
    if role is None or role.kind == "ignore" or node.named_child_count:
        return []
    if template := marks.first(node, "template"):
        placeholders = re.finditer(
            (template.settings["pattern"] or "").encode(), source[node.start_byte : node.end_byte]
        )
        spans = ((node.start_byte + found.start("name"), node.start_byte + found.end("name")) for found in placeholders)
        return [Occurrence(start, end, False, role, path, marks) for start, end in spans if start <= offset < end]
    keys = [Occurrence(*node.byte_range, True, mark, path, marks) for mark in marks.of(node, "key")]
    return [Occurrence(*node.byte_range, False, role, path, marks), *keys[-1:]]


def _with_patterns(marks: Marks, path: list[Node]) -> Iterator[Node]:
    """Yields the node, and the patterns that it is a part of, as `a` is of `[a, b]`."""
    yield path[0]
    for node, parent in pairwise(path):
        if not marks.of(node, "part"):
            return
        yield parent
