"""Protects the rest of the cursor's line when the client has not sent it.

In `f(|);`, Copilot asks as if the line ended at the cursor. What it hides is closing brackets and at most one of
`:{;,`. On accepting, it deletes each hidden character that it can find, in order, anywhere in the suggestion. So
`g(x)` would cost the user's `)`, and we must send `g(x))`.
"""

from itertools import groupby

from ...syntax.lexer import Bracket, LexerState, closers_of, indent_of, is_block, is_code, is_word
from ..cursor.cursor import Cursor
from ..cursor.syntax import Syntax, Verdict

_WHOLE_SUFFIX_CHARS = 2000  # Copilot would send more than this, so a shorter suffix reaches the end of the file.
_MARKS = ":,;"


def may_have_line_suffix(cursor: Cursor) -> bool:
    """Tells whether the client may have left something out. On a blank line it can only be a `)` or a `]`."""
    brackets = cursor.typed.state.brackets
    return not cursor.rest.strip() and bool(cursor.head.strip() or (brackets and not is_block(brackets[-1].closer)))


def protect_line_suffix(cursor: Cursor, text: str) -> str:
    """Adds back what the client will delete on accepting, and drops a final comment that would swallow the rest.

    It gives "" if the text leaves the cursor's string open and holds a character that the client might delete.
    """
    if cursor.is_in_comment or not text:
        return text
    hidden, syntax, lexed = _hidden_brackets(cursor), Syntax(cursor), cursor.lex_after(text)
    if lexed.state.literal is not None or lexed.unclosed_column is not None:
        at_risk = ("'", '"', *(bracket.closer for bracket in hidden))
        is_exposed = not cursor.is_in_code and any(mark in text for mark in at_risk)
        return "" if is_exposed and lexed.state.literal_point[0] == cursor.point[0] else text
    if lexed.comment_column is not None:
        bare = text[: len(text) - len((cursor.head + text).rpartition("\n")[2]) + lexed.comment_column].rstrip()
        if not hidden and not _lacking_mark(cursor, syntax, bare):
            return text
        text = bare

    still_open = sum(bracket in lexed.state.brackets for bracket in hidden)
    # If the client would find the closer of a bracket that is still open, close them all ourselves. The iterator
    # makes `in` search in order, as the client does.
    characters = iter(text)
    if still_open and all(bracket.closer in characters for bracket in hidden[: len(hidden) - still_open + 1]):
        kept = len(cursor.typed.state.brackets) - len(hidden)
        text, still_open = text + closers_of(lexed.state.brackets[kept:]), 0
    # Likewise, a hidden `;` is lost only if the text contains one.
    mark = "" if still_open or not any(mark in text for mark in _MARKS) else _lacking_mark(cursor, syntax, text)
    return text + mark if mark in text else text


def _lacking_mark(cursor: Cursor, syntax: Syntax, text: str) -> str:
    """Gives the `:`, `,` or `;` that the file needs after `text` in order to parse, or "" if there is none."""

    def is_clean(text: str) -> bool:
        return syntax.verdict(text, cursor.lex_after(text).state, len(text)) is Verdict.CLEAN

    if is_clean(text):
        return ""
    # If the suffix ends inside a list, nothing parses. The next item's comma then shows that we need one.
    state, sibling = cursor.lex_after(text).state, cursor.next_code.rstrip()
    is_listed = state.brackets and not is_block(state.brackets[-1].closer) and indent_of(sibling) == state.indent
    is_item = is_listed and sibling.endswith(",") and text.endswith((")", "]", "}"))
    return next((mark for mark in _MARKS if is_clean(text + mark)), "," if is_item else "")


def _hidden_brackets(cursor: Cursor) -> list[Bracket]:
    """Finds the brackets that are open at the cursor and not closed below, and so must close in the hidden text."""
    hidden: list[Bracket] = []
    for indent, of_one_line in groupby(reversed(cursor.typed.state.brackets), lambda bracket: bracket.indent):
        brackets, closed = list(of_one_line), _closed_below(cursor, indent)
        for bracket in brackets[: 0 if closed is None else max(0, len(brackets) - closed)]:
            if is_word(bracket.closer) or (bracket.closer == "}" and bracket.point[0] < cursor.point[0]):
                return hidden  # This is a block whose end the user has not typed yet.
            hidden.append(bracket)
        if closed != 0:
            break
    return hidden


def _closed_below(cursor: Cursor, indent: str) -> int | None:
    """Counts the brackets that the statement closes on the lines below. Gives None if we cannot see its end."""
    state, count = LexerState(literal=cursor.typed.state.literal), 0
    for line in cursor.below:
        is_counted = state.literal is None and is_code(cursor.lexicon, line) and not line.startswith("#")
        is_closing = indent_of(line) == indent and line.lstrip().startswith((")", "]", "}"))
        if is_counted and len(indent_of(line)) <= len(indent) and not is_closing:
            return count
        lexed = cursor.lex(state, line)
        state, count = lexed.state, count + sum(end.opened is None for end in lexed.ends)
    return count if len(cursor.suffix) < _WHOLE_SUFFIX_CHARS else None
