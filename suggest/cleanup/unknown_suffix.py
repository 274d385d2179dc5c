"""Keeps a suggestion from damaging a rest of the line that the client has not shown us.

Copilot asks in `f(|);` as if the line ended at the cursor. That rest is closers and at most one of `:{;,`. It then
deletes as many of them as it can find, in order, anywhere in the suggestion, whatever they mean there.
"""

from itertools import groupby

from ..cursor.cursor import Cursor
from ..cursor.lexer import Bracket, LexedLine, LexerState, indent_of, is_code
from ..cursor.syntax import Syntax, Verdict

_WHOLE_SUFFIX_CHARS = 2000  # Copilot has room for more, so one that is shorter ends where the file does
_MARKS = ":,;"


def may_have_line_suffix(cursor: Cursor) -> bool:
    """Tells whether the client may have left something out. On a blank line it can only be a `)` or a `]`."""
    brackets = cursor.typed.state.brackets
    return not cursor.rest.strip() and bool(cursor.head.strip() or (brackets and brackets[-1].closer != "}"))


def protect_line_suffix(cursor: Cursor, text: str) -> str:
    """The suggestion with what the rest would lose to it, and with no last comment that would swallow the rest."""
    if cursor.is_in_comment or not text:
        return text
    hidden, syntax, lexed = _hidden_brackets(cursor), Syntax(cursor), _last_line(cursor, text)
    if lexed.state.literal is not None or lexed.unclosed_column is not None:
        is_exposed = not cursor.is_in_code and any(mark in text for mark in ("'", '"', *(one.closer for one in hidden)))
        return "" if is_exposed and lexed.state.literal_point[0] == cursor.point[0] else text
    if lexed.comment_column is not None:
        bare = text[: len(text) - len((cursor.head + text).rpartition("\n")[2]) + lexed.comment_column].rstrip()
        if not hidden and not _lacking_mark(cursor, syntax, bare):
            return text
        text = bare

    still_open = sum(bracket in lexed.state.brackets for bracket in hidden)
    characters = iter(text)
    if still_open and all(one.closer in characters for one in hidden[: len(hidden) - still_open + 1]):
        kept = len(cursor.typed.state.brackets) - len(hidden)
        text, still_open = text + "".join(one.closer for one in reversed(lexed.state.brackets[kept:])), 0
    mark = "" if still_open or not any(mark in text for mark in _MARKS) else _lacking_mark(cursor, syntax, text)
    return text + mark if mark in text else text


def _last_line(cursor: Cursor, text: str) -> LexedLine:
    *earlier, last = (cursor.head + text).split("\n")
    state = cursor.state
    for line in earlier:
        state = cursor.lex(state, line).state
    return cursor.lex(state, last)


def _lacking_mark(cursor: Cursor, syntax: Syntax, text: str) -> str:
    """The one without which the file would not parse."""

    def is_clean(text: str) -> bool:
        return syntax.verdict(text, _last_line(cursor, text).state, len(text)) is Verdict.CLEAN

    if is_clean(text):
        return ""
    # No parse is clean if the suffix ends inside the list.
    state, sibling = _last_line(cursor, text).state, cursor.next_code.rstrip()
    is_listed = state.brackets and state.brackets[-1].closer != "}" and indent_of(sibling) == state.indent
    is_item = is_listed and sibling.endswith(",") and text.endswith((")", "]", "}"))
    return next((mark for mark in _MARKS if is_clean(text + mark)), "," if is_item else "")


def _hidden_brackets(cursor: Cursor) -> list[Bracket]:
    """Those open at the cursor that the lines below leave without closing, the innermost first."""
    hidden: list[Bracket] = []
    for indent, of_one_line in groupby(reversed(cursor.typed.state.brackets), lambda bracket: bracket.indent):
        brackets, closed = list(of_one_line), _closed_below(cursor, indent)
        for bracket in brackets[: 0 if closed is None else max(0, len(brackets) - closed)]:
            if bracket.closer == "}" and bracket.point[0] < cursor.point[0]:
                return hidden  # a body that the file has yet to close
            hidden.append(bracket)
        if closed != 0:
            break
    return hidden


def _closed_below(cursor: Cursor, indent: str) -> int | None:
    """How many brackets the rest of a statement with this indent closes. None if it runs out of sight."""
    state, count = LexerState(literal=cursor.typed.state.literal), 0
    for line in cursor.below:
        is_counted = state.literal is None and is_code(cursor.lexicon, line) and not line.startswith("#")
        is_closing = indent_of(line) == indent and line.lstrip().startswith((")", "]", "}"))
        if is_counted and len(indent_of(line)) <= len(indent) and not is_closing:
            return count
        lexed = cursor.lex(state, line)
        state, count = lexed.state, count + sum(end.opened is None for end in lexed.ends)
    return count if len(cursor.suffix) < _WHOLE_SUFFIX_CHARS else None
