"""Gives a list of arguments or parameters new items, in the layout that it has."""

from collections.abc import Sequence
from itertools import pairwise

from tree_sitter import Node

from ...syntax.changes import Change
from ...syntax.lexer import indent_of
from ...syntax.snapshot import Snapshot
from ...text import Point


def separator(file: Snapshot, item: Node) -> str:
    """Gives what goes between this item and one that is added beside it."""
    row, column = file.extent(item)[0]
    return ", " if file.lines[row][:column].strip() else f",\n{indent_of(file.lines[row])}"


def with_items(file: Snapshot, listing: Node, items: Sequence[Node], texts: Sequence[str]) -> Change | None:
    """Gives None if a comment stands among the items, since it might end up beside the wrong one."""
    if listing.named_child_count > len(items):
        return None
    (start_row, start_column), (end_row, end_column) = file.extent(listing)
    if not items or not texts:
        return Change((start_row, start_column + 1), (end_row, end_column - 1), ", ".join(texts))
    spans = [file.extent(item) for item in items]
    gaps = [file.between(before[1], after[0]) for before, after in pairwise(spans)]
    if any(gap.strip() != "," for gap in gaps):
        return None
    gaps += [separator(file, items[-1])] * len(texts)
    return Change(spans[0][0], spans[-1][1], texts[0] + "".join(map(str.__add__, gaps, texts[1:])))


def opening_for(file: Snapshot, listing: Node, items: Sequence[Node], index: int) -> Change:
    """Makes room for the user to type an item at this index, as far as that leaves the syntax valid."""
    row, column = file.extent(listing)[0]
    at: Point = file.extent(items[index - 1])[1] if index else (row, column + 1)
    if not index or index < len(items):
        return Change(at, at, "")
    text = separator(file, items[-1])
    if (comma := items[-1].next_sibling) is not None and comma.type == ",":
        at, text = file.extent(comma)[1], text[1:]
    return Change(at, at, text if listing.named_child_count == len(items) else "")
