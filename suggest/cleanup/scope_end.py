"""Tells where a suggestion leaves the scope that `cursor/scope.py` chose for it."""

from collections.abc import Sequence

from ...syntax.lexer import LexerState, indent_of, is_word, leading_closer
from ...syntax.lexicon import found
from ..cursor.cursor import Cursor
from ..cursor.scope import Scope
from .chatter import is_chatter


def is_outside(
    cursor: Cursor, scope: Scope, lines: Sequence[str], state: LexerState, line: str, is_whole: bool
) -> bool:
    """Tells whether `line` is past the end of the scope. Its first few characters are often enough to tell."""
    floor, text = scope.floor, line.strip()
    if is_chatter(cursor, state, line, is_whole):
        return True
    if scope.kind == "line" or cursor.has_own_opener(state) or state.literal is not None:
        return False
    if floor is None:
        closer = leading_closer(cursor.lexicon, line)
        # `end` may yet turn into `endpoint`.
        return closer is not None and (is_whole or not is_word(closer)) and _is_closed_below(cursor, state)
    if len(indent_of(line)) > len(floor):
        return False
    if indent_of(line) != floor:
        return True
    if scope.kind == "statement" and (offside := cursor.language.offside):
        may_be_clause = not is_whole and any(clause.startswith(text) for clause in offside.clauses)
        return not (
            not lines or cursor.is_annotation(lines[-1]) or may_be_clause or line.lstrip().startswith(offside.clauses)
        )
    if scope.kind == "continuation":
        # The line that ends the construct, such as `End While`, comes after a deeper one. An opening `{` does not.
        follows_body = len(indent_of(lines[-1])) > len(floor)
        if not is_whole:
            return not follows_body and text != "{"
        return not (
            text == "{" or (follows_body and (cursor.is_clause(line) or found(cursor.language.block_end, text)))
        )
    # The block's own `end` belongs to the suggestion, unless the file has it already.
    if not state.brackets or not is_word(state.brackets[-1].closer) or _is_closed_below(cursor, state):
        return True
    return is_whole and leading_closer(cursor.lexicon, line) != state.brackets[-1].closer


def _is_closed_below(cursor: Cursor, state: LexerState) -> bool:
    """Tells whether the file already has the closer of the innermost bracket."""
    return not cursor.balance.unclosed or cursor.steals_closer(state._replace(brackets=state.brackets[:-1]))


def is_too_shallow(cursor: Cursor, state: LexerState, line: str, least_indent: int) -> bool:
    """Applies a client's least indent, except inside a string or a bracket that the suggestion has yet to close."""
    return len(indent_of(line)) < least_indent and state.literal is None and not cursor.has_own_opener(state)


def may_be_continued(cursor: Cursor, state: LexerState) -> bool:
    """Tells whether only the model's next line can show that a line is complete, as with `While a` or `run: |`."""
    language = cursor.language
    if language.offside or language.kind == "prose" or not language.name or not cursor.is_in_code:
        return False
    if cursor.rest.strip() or state.literal or cursor.has_body(state.indent):
        return False
    if state.opens_block or state.last in ",|&":  # After these, the next line of the file might parse by chance.
        return True
    if language.needs_semicolons and state.last == ")":  # A `{` may follow on a line of its own.
        return True
    return not cursor.lexicon.trusts_parser and state.last != ";"


def goes_on(cursor: Cursor, scope: Scope, lines: Sequence[str], state: LexerState, has_left: bool) -> bool:
    """Tells whether more may follow `lines`. `has_left` means that the last one closed a bracket of the user's."""
    if scope.kind == "statement":
        opens = state.opens_block or cursor.is_annotation(lines[-1])
        return len(lines) > 1 or (opens and not cursor.has_body(scope.floor or ""))
    return scope.kind == "continuation" or (scope.kind == "block" and not has_left)
