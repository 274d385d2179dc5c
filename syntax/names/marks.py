"""Runs a language's `locals` query, but only along the way to the nodes that are asked about.

So the cost of resolving a name depends on how often it occurs, and not on the length of the file.
"""

from collections.abc import Mapping, Sequence
from functools import cache
from typing import NamedTuple

from tree_sitter import Node, Query, QueryCursor

# These captures describe another capture of their match. Every other capture marks its own node.
_DETAILS = frozenset(
    {
        "after",
        "arity",
        "base",
        "callee",
        "except",
        "imported",
        "in",
        "module",
        "name",
        "object",
        "type",
        "value",
        "whole",
    }
)


class Mark(NamedTuple):
    """One capture, such as `@definition.value.type`, whose kind is `definition` and whose labels are the rest."""

    node: Node
    kind: str
    labels: frozenset[str]
    pattern: int  # its index in the query
    match: Mapping[str, Sequence[Node]]
    settings: Mapping[str, str | None]  # from `#set!`

    def detail(self, name: str) -> Node | None:
        return self.match[name][0] if name in self.match else None


class Marks:
    def __init__(self, query: Query, root: Node) -> None:
        self.root, self._query = root, query
        self._marks: dict[int, list[Mark]] = {}  # by the node's id
        self._is_complete, self._marked = False, 0
        self.has_templates = _has_capture(query, "template")

    def of(self, node: Node, *kinds: str) -> list[Mark]:
        if node.id not in self._marks and not self._is_complete:
            self.path(node)
        return [mark for mark in self._marks.get(node.id, ()) if mark.kind in kinds]

    def first(self, node: Node, kind: str) -> Mark | None:
        return next(iter(self.of(node, kind)), None)

    def detail(self, node: Node, kind: str, name: str) -> Node | None:
        """Gives the capture that describes the node's mark, such as the `@type` of its `@function`."""
        return next(filter(None, (mark.detail(name) for mark in self.of(node, kind))), None)

    def has(self, node: Node, kind: str, setting: str) -> bool:
        return any(setting in mark.settings for mark in self.of(node, kind))

    def path(self, node: Node) -> list[Node]:
        """Gives the node and then each node around it."""
        path = [self.root]
        while path[-1] != node and (child := path[-1].child_with_descendant(node)) is not None:
            path.append(child)
        if node.id not in self._marks and not self._is_complete:
            cursor = QueryCursor(self._query)
            cursor.set_byte_range(node.start_byte, node.start_byte + 1)
            found = self._run(cursor)
            self._marks.update({step.id: found.get(step.id, []) for step in path})
            self._marked += len(found)
            if self._marked > self.root.descendant_count:  # One pass over the whole file has become the cheaper way.
                self.everywhere()
        return path[::-1]

    def everywhere(self, *kinds: str) -> list[Mark]:
        """Marks the whole file in one pass, which is quicker if most of its names will be asked about."""
        if not self._is_complete:
            self._marks, self._is_complete = self._run(QueryCursor(self._query)), True
        return [mark for marks in self._marks.values() for mark in marks if mark.kind in kinds]

    def _run(self, cursor: QueryCursor) -> dict[int, list[Mark]]:
        found: dict[int, list[Mark]] = {}
        for pattern, match in cursor.matches(self.root):
            for capture, nodes in match.items():
                if capture not in _DETAILS and capture[0] != "_":
                    for node in nodes:
                        mark = Mark(node, *_parts(capture), pattern, match, _settings(self._query, pattern))
                        found.setdefault(node.id, []).append(mark)
        return found


@cache
def _parts(capture: str) -> tuple[str, frozenset[str]]:
    kind, *labels = capture.split(".")
    return kind, frozenset(labels)


@cache
def _has_capture(query: Query, name: str) -> bool:
    return name in map(query.capture_name, range(query.capture_count))


@cache
def _settings(query: Query, pattern: int) -> Mapping[str, str | None]:
    return query.pattern_settings(pattern)
