"""Finds the function that a cursor is in."""

import re

from tree_sitter import Node

from .lexer import indent_of
from .parsing import ancestors
from .snapshot import Snapshot

_LEAD_NODE = re.compile(r"\w*comment|decorator|attribute_item|template_parameter_list")
_NAME_FIELDS = ("name", "key", "left", "property")  # of a node that gives a value a name, such as `const f = ...`


def enclosing_function(file: Snapshot, row: int) -> range | None:
    """Gives the rows of the function around this row, with the comments and decorators that lead up to it.

    A callback counts only if no function with a name is around it.
    """
    below = row
    while below + 1 < len(file.lines) and _lead_start(file, below) is not None:
        below += 1
    following = [node for node in _functions_on(file, below) if node.start_point.row == below]
    around = {*following, *_functions_on(file, row), *_functions_continued(file, row)}
    functions = sorted(around, key=lambda node: node.end_byte - node.start_byte)
    if not functions:
        return None
    function = max(functions, key=lambda node: (_has_name(file, node), not _has_name(file, node) and _is_tall(node)))
    first = function.start_point.row
    while first and (start := _lead_start(file, first - 1)) is not None:
        first = start
    return range(first, function.end_point.row + 1)


def _functions_on(file: Snapshot, row: int) -> list[Node]:
    """Looks at both ends of the line, since a function may begin or end in it."""
    line = file.lines[row]
    columns = {len(indent_of(line)), max(0, len(line.rstrip(" \t;,)")) - 1)}
    nodes = filter(None, (file.node((row, column), (row, column + 1)) for column in columns))
    if file.scopes is None:
        types = file.language.grammar.functions.split() if file.language.grammar else []
        return [around for node in nodes for around in ancestors(node) if around.type in types]
    marks = file.scopes.marks
    return [around for node in nodes for around in marks.path(node) if marks.of(around, "function")]


def _functions_continued(file: Snapshot, row: int) -> list[Node]:
    """After Enter at the end of a Python function, the cursor is on an indented blank line that the tree leaves out."""
    if file.language.offside is None or not file.lines[row].isspace():
        return []
    above = next((other for other in reversed(range(row)) if file.lines[other].strip()), row)
    depth = len(file.lines[row])
    return [node for node in _functions_on(file, above) if len(indent_of(file.lines[node.start_point.row])) < depth]


def _has_name(file: Snapshot, function: Node) -> bool:
    parent = function.parent
    is_assigned = parent is not None and any(map(parent.child_by_field_name, _NAME_FIELDS))
    name = (
        file.scopes.marks.detail(function, "function", "name") if file.scopes else function.child_by_field_name("name")
    )
    return name is not None or (is_assigned and _is_tall(function))


def _is_tall(node: Node) -> bool:
    return node.end_point.row > node.start_point.row


def _lead_start(file: Snapshot, row: int) -> int | None:
    """If this row holds only a comment or a decorator, or a part of one, gives the row where that begins."""
    end = len(file.lines[row].rstrip())
    for node in ancestors(file.node((row, end - 1), (row, end))) if end else ():
        if _LEAD_NODE.fullmatch(node.type) and not (node.parent and _LEAD_NODE.fullmatch(node.parent.type)):
            start_row, column = file.point_from_bytes(*node.start_point)
            before = file.lines[start_row][:column].strip()
            return start_row if not before or re.fullmatch(file.language.annotation, before) else None
    return None
