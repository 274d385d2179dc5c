"""Decides whether a suggestion may end after a line. Each such place gives a candidate for the result."""

from collections.abc import Sequence
from dataclasses import dataclass

from ...syntax.lexer import LexerState, leading_closer
from ..cursor.cursor import Cursor
from ..cursor.syntax import Syntax, Verdict
from .indentation import may_end
from .line_suffix import Ending, MergedLine


@dataclass(frozen=True)
class Candidate:
    text: str
    lines: int  # how many non-blank lines it has
    is_finished: bool  # False if the last line needs another after it, as `if a:` does


def candidate_at(
    cursor: Cursor, syntax: Syntax, earlier: str, lines: Sequence[str], merged: MergedLine, ending: Ending
) -> Candidate | None:
    """Gives None if ending here leaves something open that would take in the lines below.

    `earlier` is the suggestion before the line that was merged, and `lines` are all of its non-blank lines.
    """
    state, text = merged.joined.state, earlier + merged.line
    is_open = cursor.leaves_open(merged.joined)
    own = [bracket for bracket in state.brackets if bracket.point >= cursor.point and is_open]
    if any(bracket.point[0] < state.row - 1 or cursor.stays_open(bracket) for bracket in own):
        return None
    if is_dangling(cursor, state) and cursor.next_line and ending is Ending.NEWLINE:
        return None
    is_finished = not is_open and merged.verdict is not Verdict.UNFINISHED and not state.is_continued
    if cursor.language.offside and state.starts_statement:
        is_finished &= state.last != ":" and not cursor.is_annotation(lines[-1])
        if (is_finished or earlier) and not may_end(cursor, text, state):
            return None
    if not is_finished and ending is Ending.NEWLINE and _is_whole_without_comma(cursor, syntax, text, state):
        return Candidate(text[:-1], len(lines), True)
    return Candidate(text, len(lines), is_finished)


def is_dangling(cursor: Cursor, state: LexerState) -> bool:
    """Tells whether the last line ends in a mark such as `\\`, although the line below does not continue it."""
    if not state.is_continued or cursor.state.is_continued or cursor.has_body(state.indent):
        return False
    return not cursor.lex(LexerState(), cursor.next_line).state.is_continued


def _is_whole_without_comma(cursor: Cursor, syntax: Syntax, text: str, state: LexerState) -> bool:
    """Tells whether `text` ends a list with a comma, in a language that forbids that."""
    if not text.endswith(",") or cursor.rest.strip() or not leading_closer(cursor.lexicon, cursor.next_code):
        return False
    return syntax.verdict(text[:-1], state, len(text) - 1) is Verdict.CLEAN
