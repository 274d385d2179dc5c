"""Tells where a suggestion leaves the scope that `cursor/scope.py` chose for it."""

from collections.abc import Sequence

from ..cursor.cursor import Cursor
from ..cursor.lexer import CLOSERS, LexerState, indent_of
from ..cursor.scope import Scope

_CLAUSES = ("else:", "elif ", "except:", "except ", "finally:")
_END_WORDS = ("end", "fi", "done", "esac")


def is_outside(
    cursor: Cursor, scope: Scope, lines: Sequence[str], state: LexerState, line: str, is_whole: bool
) -> bool:
    """Tells whether `line` is past the end of the scope. Its first few characters are often enough to tell."""
    floor, text = scope.floor, line.strip()
    if (
        line.startswith("```") and cursor.lexicon.line_comment and state.literal is None
    ):  # A chat model closes its code fence.
        return True
    if scope.kind == "line" or cursor.has_own_opener(state) or state.literal is not None:
        return False
    if floor is None:
        closed = state._replace(brackets=state.brackets[:-1])
        return text[0] in CLOSERS.values() and (not cursor.balance.unclosed or cursor.steals_closer(closed))
    if len(indent_of(line)) > len(floor):
        return False
    if indent_of(line) != floor:
        return True
    if scope.kind == "statement":
        is_decorated = not lines or lines[-1].lstrip().startswith("@")
        may_be_clause = not is_whole and any(clause.startswith(text) for clause in _CLAUSES)
        return not (is_decorated or may_be_clause or line.lstrip().startswith(_CLAUSES))
    is_ended_below = indent_of(cursor.next_code) == floor and cursor.next_code.strip().startswith(_END_WORDS)
    is_end = text in _END_WORDS or (not is_whole and any(word.startswith(text) for word in _END_WORDS))
    return cursor.lexicon.has_grammar or is_ended_below or not is_end


def is_too_shallow(cursor: Cursor, state: LexerState, line: str, least_indent: int) -> bool:
    """Applies a client's least indent, except inside a string or a bracket that the suggestion has yet to close."""
    return len(indent_of(line)) < least_indent and state.literal is None and not cursor.has_own_opener(state)


def goes_on(cursor: Cursor, scope: Scope, lines: Sequence[str], state: LexerState, has_left: bool) -> bool:
    """Tells whether more may follow `lines`. `has_left` means that the last one closed a bracket of the user's."""
    if scope.kind == "statement":
        opens = state.last == ":" or lines[-1].lstrip().startswith("@")
        return len(lines) > 1 or (opens and not cursor.has_body(scope.floor or ""))
    is_end_word = indent_of(lines[-1]) == scope.floor and lines[-1].strip() in _END_WORDS
    return scope.kind == "block" and not has_left and not is_end_word
