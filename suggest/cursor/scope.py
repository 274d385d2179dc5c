"""Decides how far a suggestion may run: to the end of the line, of one statement, or of a block's body."""

from dataclasses import dataclass
from typing import Literal

from ...languages.language import Offside
from ...syntax.lexer import indent_of, is_code, is_word
from ...syntax.lexicon import compiled
from ...syntax.parsing import parse
from .cursor import Cursor


@dataclass(frozen=True)
class Scope:
    """A `continuation` is a line, with any lines that the model indents under it. A `line` may turn into one."""

    kind: Literal["line", "continuation", "statement", "block"] = "line"
    floor: str | None = None  # A line indented no deeper than this is outside. None leaves it to the brackets.


def scope_at(cursor: Cursor) -> Scope:
    state, rest, language = cursor.typed.state, cursor.rest.strip(), cursor.language
    if state.literal is not None and rest.startswith(state.literal.closer):
        is_empty = state.literal_point == (cursor.point[0], cursor.point[1] - len(state.literal.closer))
        return Scope("block" if is_empty else "line")
    if not cursor.is_in_code or not state.last:
        return Scope()
    if _is_after_opener(cursor):
        return Scope("block") if _is_empty_bracket(cursor) and not _is_inline_brace(cursor) else Scope()
    if rest or (cursor.head.strip() and not state.opens_block):
        return Scope()
    if language.offside is not None:
        return Scope() if state.brackets else _by_offside_rule(cursor, language.offside)
    # Without a grammar we know few kinds of header, so the editor's indent must tell that a body begins here.
    is_deeper = language.grammar is None and len(cursor.head) > len(state.indent)
    is_empty = (state.opens_block or is_deeper) and not cursor.has_body(state.indent)
    return Scope("block", state.indent) if is_empty else Scope()


def _is_after_opener(cursor: Cursor) -> bool:
    """Tells whether the last code before the cursor is an opening bracket or a start tag."""
    state = cursor.typed.state
    if not state.brackets:
        return False
    bracket = state.brackets[-1]
    if bracket.closer.startswith("</"):
        return bracket.point == state.literal_point and state.last == ">"
    return bracket.point == state.last_point and not is_word(bracket.closer)


def _is_empty_bracket(cursor: Cursor) -> bool:
    bracket = cursor.typed.state.brackets[-1]
    if (cursor.rest.strip() or cursor.next_code.strip()).startswith(bracket.closer):
        return True
    return not cursor.rest.strip() and cursor.balance.unclosed > 0 and not cursor.has_body(bracket.indent)


def _is_inline_brace(cursor: Cursor) -> bool:
    """Asks the syntax tree whether the brace before the cursor holds a part of a line, as in `import {|}`."""
    grammar = cursor.language.grammar
    if grammar is None or not grammar.inline_braces or not cursor.head.rstrip().endswith("{"):
        return False
    (row, column), lines = cursor.typed.state.last_point, [*cursor.above, cursor.head]
    rows = [*cursor.upper.parsed_rows, len(cursor.above)]
    source = "\n".join(lines[at] for at in rows) + cursor.parsed_suffix(cursor.whole_line.state)[0]
    if (tree := parse(cursor.language, source.encode())) is None:
        return False
    offset = len("\n".join([*(lines[at] for at in rows if at < row), lines[row][:column]]).encode())
    token = tree.root_node.descendant_for_byte_range(offset, offset + 1)
    return token is not None and token.parent is not None and token.parent.type in grammar.inline_braces


def _by_offside_rule(cursor: Cursor, offside: Offside) -> Scope:
    state = cursor.typed.state
    header = state.indent if state.last == ":" else state.blocks[-2] if _is_after_docstring(cursor) else None
    if header is not None:
        return Scope() if cursor.has_body(header) else Scope("block", header)
    return Scope() if _is_in_function(cursor, offside) else Scope("statement", cursor.head)


def _is_after_docstring(cursor: Cursor) -> bool:
    """Tells whether the last statement is a string that begins a body."""
    state = cursor.typed.state
    row, column = state.literal_point
    if state.last not in "\"'" or len(state.blocks) < 2 or not 0 <= row < len(cursor.above):
        return False
    before = cursor.upper.states[row]
    return before.last == ":" and before.starts_statement and cursor.above[row][:column].strip().lower() in ("", "r")


def _is_in_function(cursor: Cursor, offside: Offside) -> bool:
    depth = len(cursor.head)
    for line, state in zip(reversed(cursor.above), reversed(cursor.upper.states[:-1]), strict=True):
        if state.starts_statement and is_code(cursor.lexicon, line) and len(indent_of(line)) < depth:
            if compiled(offside.function).match(line):
                return True
            depth = len(indent_of(line))
    return False
