"""How far a suggestion may run: a line, one statement, or the body of a block."""

import re
from dataclasses import dataclass
from typing import Literal

from tree_sitter import Node

from ...grammars import parse
from .cursor import Place

# Braces that hold a part of a line rather than a body.
_INLINE = {"export_clause", "jsx_expression", "named_imports", "object_pattern", "template_substitution", "use_list"}
_OPENING = re.compile(r"(?:[:{\[]|\b(?:begin|do|else|then))$|^\s*(?:local )?(?:def|function)\b")


@dataclass(frozen=True)
class Scope:
    kind: Literal["line", "statement", "block"] = "line"
    floor: str | None = None  # a later line that is no deeper than this is outside; None where brackets decide


def scope_at(place: Place) -> Scope:
    state, rest = place.typed.state, place.rest.strip()
    if state.literal is not None and rest.startswith(state.literal.closer):
        is_empty = state.literal_spot == (place.spot[0], place.spot[1] - len(state.literal.closer))
        return Scope("block" if is_empty else "line")
    if not place.is_in_code or not state.last:
        return Scope()
    is_at_opener = bool(state.brackets) and state.brackets[-1].spot == state.last_spot
    if not is_at_opener and (rest or (place.head.strip() and place.lexicon.is_exact and state.last != ":")):
        return Scope()  # no tree could make this the start of a body
    token = _last_token(place)
    if is_at_opener:
        is_inline = token is not None and token.parent is not None and token.parent.type in _INLINE
        return Scope("block") if _is_empty_bracket(place) and not is_inline else Scope()
    if token is None:
        return _by_indentation(place)
    return _in_python(place, token) if place.lexicon.is_python and not state.brackets else Scope()


def _last_token(place: Place) -> Node | None:
    """The last token of code before the cursor, in the tree of the file as it is."""
    (row, column), lines = place.typed.state.last_spot, [*place.above, place.head]
    rows = [*place.upper.parsed_rows, len(place.above)]
    source = "\n".join(lines[at] for at in rows) + place.parsed_suffix(place.as_is.state)[0]
    if (tree := parse(place.lexicon.language, source.encode())) is None:
        return None
    offset = len("\n".join([*(lines[at] for at in rows if at < row), lines[row][:column]]).encode())
    return tree.root_node.descendant_for_byte_range(offset, offset + 1)


def _is_empty_bracket(place: Place) -> bool:
    bracket = place.typed.state.brackets[-1]
    if (place.rest.strip() or place.next_code.strip()).startswith(bracket.closer):
        return True
    return not place.rest.strip() and place.balance.unclosed > 0 and not place.has_body(bracket.indent)


def _in_python(place: Place, token: Node) -> Scope:
    state = place.typed.state
    ancestors = [token]
    while ancestors[-1].parent is not None:
        ancestors.append(ancestors[-1].parent)
    header = None
    if token.type == ":":
        header = state.indent
    elif [node.type for node in ancestors[1:4]] == ["string", "expression_statement", "block"]:
        is_docstring = ancestors[3].named_children[0] == ancestors[2]
        header = state.blocks[-2] if is_docstring and len(state.blocks) > 1 else None
    if header is not None and not place.has_body(header):
        return Scope("block", header)
    is_in_function = any(
        node.type == "function_definition" and node.start_point.column < len(place.head) for node in ancestors
    )
    return Scope() if is_in_function or place.head.strip() or header is not None else Scope("statement", place.head)


def _by_indentation(place: Place) -> Scope:
    state = place.typed.state
    row, column = state.last_spot
    header = [*place.above, place.head][row][: column + 1]
    is_deeper = not place.head.strip() and len(place.head) > len(state.indent)
    is_empty = (is_deeper or _OPENING.search(header[-200:])) and not place.has_body(state.indent)
    return Scope("block", state.indent) if is_empty else Scope()
