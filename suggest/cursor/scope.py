"""Decides how far a suggestion may run: to the end of the line, of one statement, or of a block's body."""

import re
from dataclasses import dataclass
from typing import Literal

from tree_sitter import Node

from ...grammars import parse
from .cursor import Cursor

# Braces that hold a part of a line rather than a body.
_INLINE = {"export_clause", "jsx_expression", "named_imports", "object_pattern", "template_substitution", "use_list"}
_OPENING = re.compile(r"(?:[:{\[]|\b(?:begin|do|else|then))$|^\s*(?:local )?(?:def|function)\b")


@dataclass(frozen=True)
class Scope:
    kind: Literal["line", "statement", "block"] = "line"
    floor: str | None = None  # A line indented no deeper than this is outside. None leaves it to the brackets.


def scope_at(cursor: Cursor) -> Scope:
    state, rest = cursor.typed.state, cursor.rest.strip()
    if state.literal is not None and rest.startswith(state.literal.closer):
        is_empty = state.literal_point == (cursor.point[0], cursor.point[1] - len(state.literal.closer))
        return Scope("block" if is_empty else "line")
    if not cursor.is_in_code or not state.last:
        return Scope()
    is_at_opener = bool(state.brackets) and state.brackets[-1].point == state.last_point
    if not is_at_opener and (rest or (cursor.head.strip() and cursor.lexicon.has_grammar and state.last != ":")):
        return Scope()  # This cannot be the start of a body, so there is no need to parse.
    token = _last_token(cursor)
    if is_at_opener:
        is_inline = token is not None and token.parent is not None and token.parent.type in _INLINE
        return Scope("block") if _is_empty_bracket(cursor) and not is_inline else Scope()
    if token is None:
        return _by_indentation(cursor)
    return _in_python(cursor, token) if cursor.lexicon.is_python and not state.brackets else Scope()


def _last_token(cursor: Cursor) -> Node | None:
    """Finds the last token of code before the cursor, in the syntax tree of the file as it is."""
    (row, column), lines = cursor.typed.state.last_point, [*cursor.above, cursor.head]
    rows = [*cursor.upper.parsed_rows, len(cursor.above)]
    source = "\n".join(lines[at] for at in rows) + cursor.parsed_suffix(cursor.whole_line.state)[0]
    if (tree := parse(cursor.lexicon.language, source.encode())) is None:
        return None
    offset = len("\n".join([*(lines[at] for at in rows if at < row), lines[row][:column]]).encode())
    return tree.root_node.descendant_for_byte_range(offset, offset + 1)


def _is_empty_bracket(cursor: Cursor) -> bool:
    bracket = cursor.typed.state.brackets[-1]
    if (cursor.rest.strip() or cursor.next_code.strip()).startswith(bracket.closer):
        return True
    return not cursor.rest.strip() and cursor.balance.unclosed > 0 and not cursor.has_body(bracket.indent)


def _in_python(cursor: Cursor, token: Node) -> Scope:
    state = cursor.typed.state
    ancestors = [token]
    while ancestors[-1].parent is not None:
        ancestors.append(ancestors[-1].parent)
    header = None
    if token.type == ":":
        header = state.indent
    elif [node.type for node in ancestors[1:4]] == ["string", "expression_statement", "block"]:
        is_docstring = ancestors[3].named_children[0] == ancestors[2]
        header = state.blocks[-2] if is_docstring and len(state.blocks) > 1 else None
    if header is not None and not cursor.has_body(header):
        return Scope("block", header)
    is_in_function = any(
        node.type == "function_definition" and node.start_point.column < len(cursor.head) for node in ancestors
    )
    return Scope() if is_in_function or cursor.head.strip() or header is not None else Scope("statement", cursor.head)


def _by_indentation(cursor: Cursor) -> Scope:
    state = cursor.typed.state
    row, column = state.last_point
    header = [*cursor.above, cursor.head][row][: column + 1]
    is_deeper = not cursor.head.strip() and len(cursor.head) > len(state.indent)
    is_empty = (is_deeper or _OPENING.search(header[-200:])) and not cursor.has_body(state.indent)
    return Scope("block", state.indent) if is_empty else Scope()
