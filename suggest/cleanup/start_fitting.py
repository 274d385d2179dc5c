"""Fits the start of a line to the text after the cursor. A start may leave brackets open, but never doubles a closer.

In `f(|)`, the start `len(a` is inserted, and `a).then(b` replaces the `)`. After `f(len(a|)`, the start `), b` is
inserted, since the line still needs both brackets.
"""

import re
from collections.abc import Callable
from typing import NamedTuple

from ...syntax.lexer import CLOSERS, LexedLine, closers_of, is_word
from ...text import has_in_order
from ..cursor.cursor import Cursor
from ..cursor.scope import Scope, scope_at
from .cleaner import Cleaner
from .line_suffix import Ending
from .overlaps import overlaps
from .replacement import CLOSER, is_replaceable

_TAG_START = re.compile(r"<(?:/[\w:.-]*)?\Z")
_QUOTES = "\"'`"


class Fitted(NamedTuple):
    text: str
    replaced: str = ""  # the start of the rest of the line, if `text` takes its place


def fitted_start(
    cursor: Cursor, written: str, cleaner_at: Callable[[Cursor, Scope], Cleaner], *, may_replace: bool
) -> Fitted | None:
    """Gives None if this start does not fit, though a shorter one may. `written` has one line of code."""
    has_closers = is_replaceable(cursor)
    # A parser often misjudges a line that has lost its closers, so it gets a second look with them.
    for place in (cursor.without_rest, cursor) if has_closers else (cursor,):
        cleaner = cleaner_at(place, scope_at(place))
        cleaner.add(written, Ending.CUT)
        if (text := cleaner.text.rstrip()) or cleaner.reason != "syntax":
            break
    if not text or not cursor.rest.strip():
        return Fitted(text) if text else None
    # Directly inside a pair such as `{}`, Enter has the editor lay the lines out.
    if "\n" in text and (not has_closers or cursor.head.rstrip().endswith(tuple(CLOSERS))):
        return None
    typed = cursor.lex_after(text)
    if typed.comment_column is not None and not cursor.is_in_comment:
        return None  # The comment would swallow the rest of the line.
    if not has_closers:
        # The model may be writing the user's own words again, and a bracket that it opens would close in their midst.
        is_clear = not _own_closers(cursor, text, typed) and not overlaps(" . " + text, cursor.rest.strip())
        return Fitted(text) if is_clear and _surplus(cursor, text, typed, 0) <= cursor.balance.surplus else None
    count = _closers_written(cursor, text, typed)
    if count is None or (count and not may_replace):
        return None
    return Fitted(text, cursor.rest[:count])


def _closers_written(cursor: Cursor, text: str, typed: LexedLine) -> int | None:
    """Counts the characters after the cursor that the text has written again, or gives None if no count is right."""
    rest = cursor.rest_code.rstrip()
    ends = (closer.end() for closer in CLOSER.finditer(rest))
    counts = [count for count in (0, *ends) if has_in_order(text, rest[:count])]
    surplus, count = min((_surplus(cursor, text, typed, count), count) for count in counts)
    if surplus > cursor.balance.surplus:
        return None
    # The lexer cannot tell that a mark such as `;` or `:` is doubled. It is, if the text has it outside all brackets.
    left = rest[count:].lstrip()
    if left.startswith("</") and _TAG_START.search(text):
        return None
    if left and left[0] not in ")]}" + _QUOTES:
        for end in range(len(text)):
            if text[end] == left[0] and _is_outside(cursor, text[:end]):
                return len(rest) if text[end:].split() == left.split() else None
    return count


def _surplus(cursor: Cursor, text: str, typed: LexedLine, replaced: int) -> int:
    """Counts the file's stray closers, once the user has closed what the text leaves open."""
    closed = text + _own_closers(cursor, text, typed) + cursor.rest[replaced:]
    return cursor.balance_with(cursor.lex_after(closed)).surplus


def _own_closers(cursor: Cursor, text: str, typed: LexedLine) -> str:
    line, state, quote = (cursor.head + text).rpartition("\n")[2], typed.state, ""
    if typed.unclosed_column is not None and ("\n" in text or typed.unclosed_column >= len(cursor.head)):
        quote = next((character for character in line[typed.unclosed_column :] if character in _QUOTES), "")
    elif state.literal is not None and state.literal_point >= cursor.point:
        quote = state.literal.closer
    own = (bracket for bracket in state.brackets if bracket.point >= cursor.point and not is_word(bracket.closer))
    return quote + closers_of(own)


def _is_outside(cursor: Cursor, text: str) -> bool:
    """Tells whether no bracket or string of the cursor's line is open after `text`."""
    typed = cursor.lex_after(text)
    is_in_string = typed.unclosed_column is not None or typed.state.literal is not None
    return not is_in_string and all(bracket.point[0] < cursor.point[0] for bracket in typed.state.brackets)
