"""Finds the faults that indentation and punctuation show. These need no grammar, and hold beside other errors.

`accepted` is the cursor after the suggestion, and `state` is the lexer's state there.
"""

from ...syntax.lexer import LexerState, indent_of, is_block, leading_closer
from .cursor import Cursor


def has_layout_fault(cursor: Cursor, accepted: Cursor) -> bool:
    state = accepted.typed.state
    return (
        _leaves_string_open(cursor, accepted)
        or _skips_block_end(cursor, state)
        or _orphans_body(cursor, accepted)
        or _lacks_comma(cursor, state)
        or _precedes_other_cases(cursor, accepted)
        or _ends_list_with_comma(cursor, state)
        or (bool(cursor.next_code) and cursor.lacks_terminator(state))
    )


def _orphans_body(cursor: Cursor, accepted: Cursor) -> bool:
    """Tells whether the suggestion ends its statement, as `return 0;` does, directly above lines that are deeper."""
    state, language, below = accepted.typed.state, cursor.language, cursor.next_line
    if not cursor.is_in_code or state.literal or state.opens_block or state.last_point < cursor.point:
        return False
    if language.terminator:  # The clauses of one statement may all have the same indent.
        is_item = state.last == "," and cursor.state.last == "," and cursor.has_body(state.indent)
        goes_on = (
            (bool(indent_of(below)) or cursor.is_clause(below)) and cursor.below[0] == below and not state.brackets
        )
        return is_item or (state.last == language.terminator and goes_on)
    if not cursor.has_body(state.indent) or below != cursor.next_code:
        return False
    if language.offside:
        return state.starts_statement
    if language.tags:
        return not cursor.head.strip() and accepted.balance.surplus >= cursor.balance.surplus > 0
    # Tabs and spaces cannot be compared, and a label such as `case 1:` may have a statement on its own line.
    is_level = indent_of(below)[:1] == state.indent[:1] and ": " not in accepted.head
    return (
        language.needs_semicolons
        and state.last == ";"
        and is_level
        and all(is_block(one.closer) for one in state.brackets[-1:])
    )


def _precedes_other_cases(cursor: Cursor, accepted: Cursor) -> bool:
    """Tells whether the suggestion is a switch's `default:`, although another case follows it."""
    indent = indent_of(accepted.head)
    siblings = (line for line in cursor.below if line.strip() and len(indent_of(line)) <= len(indent))
    return accepted.head.strip() == "default:" and next(siblings, "").startswith(
        (f"{indent}case ", f"{indent}default:")
    )


def _ends_list_with_comma(cursor: Cursor, state: LexerState) -> bool:
    """Tells whether a comma would stand directly before a `)`, in a language such as SQL that forbids it."""
    return (
        bool(cursor.language.terminator)
        and state.last == ","
        and leading_closer(cursor.lexicon, cursor.next_code) == ")"
    )


def _leaves_string_open(cursor: Cursor, accepted: Cursor) -> bool:
    """Tells whether the suggestion opens a string, such as a docstring, that would end where the next one begins."""
    state = accepted.typed.state
    if (literal := state.literal) is None or state.literal_point < cursor.point:
        return False
    is_symmetric = literal.is_multiline and literal.opener == literal.closer
    return is_symmetric and accepted.balance.surplus >= cursor.balance.surplus


def _skips_block_end(cursor: Cursor, state: LexerState) -> bool:
    """Tells whether the user has dedented to where an `end` or a closing tag is missing, and the text is not it."""
    below, indent = cursor.next_code, indent_of(cursor.head)
    if not cursor.state.brackets or not below or state.opens_block or cursor.state.last == ":":
        return False
    bracket = cursor.state.brackets[-1]
    is_dedented = indent == bracket.indent and len(cursor.state.indent) > len(indent)
    return is_dedented and cursor.stays_open(bracket) and not cursor.is_clause(below) and bracket in state.brackets


def _lacks_comma(cursor: Cursor, state: LexerState) -> bool:
    """Tells whether a new item between two others of a list has no comma, where no parser would notice."""
    before, below, language = cursor.state, cursor.next_code, cursor.language
    if cursor.lexicon.trusts_parser or not language.is_balanced or language.has_trailing_closers or state.literal:
        return False
    is_in_list = before.brackets and before.brackets == state.brackets and not is_block(before.brackets[-1].closer)
    indent = indent_of(cursor.head)
    is_between = before.last == "," and indent_of(below) == indent and below[len(indent) :][:1].isalnum()
    return bool(is_in_list) and is_between and state.last != "," and not cursor.is_clause(below)
