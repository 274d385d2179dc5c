"""Lets a suggestion replace the rest of its line, so that it can go on past brackets that the editor has closed.

In `foo(|)`, the output `a, b);` replaces the `)`. Every character that is replaced occurs in the suggestion, in order.
"""

import operator
import re
from collections.abc import Callable

from ...protocol import Reason
from ...text import has_in_order
from ..cursor.completeness import leaves_syntax_error
from ..cursor.cursor import Cursor
from ..cursor.scope import Scope, scope_at
from .cleaner import Cleaner
from .line_suffix import Ending

# Only what an editor adds by itself may be replaced. The user's own words must not be scattered over a suggestion.
CLOSER = re.compile(r"""[\s)\]}>"'`;:,{]|</[\w:.-]{0,99}>|/>|\*/""")
_REPLACEABLE = re.compile(f"(?:{CLOSER.pattern}){{1,40}}")


def is_replaceable(cursor: Cursor) -> bool:
    return bool(cursor.rest_code.strip() and _REPLACEABLE.fullmatch(cursor.rest_code)) and not cursor.is_in_comment


class Replacer:
    """Cleans the output twice: as an insertion, and as if the rest of the line were not there.

    It is used like a `Cleaner`, whose `text` is the insertion. Once it is over, ask it for its `replacement`.
    """

    def __init__(self, cursor: Cursor, scope: Scope, cleaner_at: Callable[[Cursor, Scope], Cleaner]) -> None:
        self._cursor = cursor
        self._bare = cursor.without_rest
        self._inserter, self._cleaner = cleaner_at(cursor, scope), cleaner_at(self._bare, scope_at(self._bare))
        self._is_cut = False

    @property
    def is_over(self) -> bool:
        return self._inserter.is_over and self._cleaner.is_over

    @property
    def has_lines(self) -> bool:
        return self._inserter.has_lines or self._cleaner.has_lines

    @property
    def has_whole_line(self) -> bool:
        return self._inserter.has_whole_line

    @property
    def text(self) -> str:
        return self._inserter.text

    @property
    def reason(self) -> Reason:
        return self._inserter.reason

    def add(self, piece: str, ending: Ending | None = None) -> None:
        if not self._inserter.is_over:
            self._inserter.add(piece, ending)
        if not self._cleaner.is_over:
            self._cleaner.add(piece, ending)
            self._is_cut = ending is Ending.CUT and not self._cleaner.has_whole_line

    def expire(self) -> None:
        self._inserter.expire()
        self._cleaner.expire()

    def replacement(self) -> str:
        """Gives the text to put in place of the rest of the line, or "" if the insertion is as good."""
        cursor, insertion, written = self._cursor, self.text, self._cleaner.text.rstrip()
        closers = cursor.rest_code.rstrip()
        comment = cursor.rest[len(closers) :]  # or only white space
        ends_first_line = comment.strip() or closers.endswith(("{", ":"))  # A header's body is the user's to place.
        if self._is_cut or not written or (ends_first_line and "\n" in written):
            return ""
        # A model may leave the last closers to the file, or end its statement without the user's `;`.
        for kept in (len(closers), *reversed([closer.start() for closer in CLOSER.finditer(closers)])):
            text = written + closers[kept:]
            if text.split() == (insertion + closers).split():
                break
            if has_in_order(text, closers) and self._fits(text):
                return text + comment if len(text) > len(insertion + closers) else ""
        return ""

    def _fits(self, text: str) -> bool:
        """Tells whether `text` closes all that the rest of the line closed, and leaves nothing else unfinished."""
        cursor, bare = self._cursor, self._bare
        last = bare.lex_after(text)
        if last.comment_column is not None and (text != self._cleaner.text.rstrip() or cursor.rest != cursor.rest_code):
            return False  # What we add would land in the model's comment.
        is_closed = set(last.state.brackets) <= set(cursor.whole_line.state.brackets) or last.state.opens_block
        is_ended = last.unclosed_column is None and last.state.literal == cursor.whole_line.state.literal
        is_balanced = all(map(operator.le, bare.balance_with(last), cursor.balance))
        return is_closed and is_ended and is_balanced and not leaves_syntax_error(bare, text)
