"""Turns a model's output, as it arrives, into a suggestion. It decides a line at a time, and never takes one back."""

import copy
import operator
from dataclasses import dataclass

from ...protocol import Reason
from ..cursor.cursor import Cursor
from ..cursor.lexer import LexedLine, LexerState, indent_of, is_code
from ..cursor.scope import Scope
from ..cursor.syntax import Syntax, Verdict
from .indentation import Indenter, fits_python, may_end
from .line_suffix import Ending, LineSuffixMerger, MergedLine
from .output_filter import OutputFilter
from .repetition import loop_start, loops, safe_lines
from .scope_end import goes_on, is_outside, is_too_shallow

_MAX_BLANK_LINES = 2


@dataclass(frozen=True)
class _Offer:
    text: str
    lines: int  # of code
    is_finished: bool  # its last line needs no other after it


class Cleaner:
    """The result does not depend on how the output was split into pieces."""

    def __init__(
        self, cursor: Cursor, scope: Scope, output: OutputFilter, indent: str | None = None, least_indent: int = 0
    ) -> None:
        self.is_over = False
        self.reason: Reason = "blank"  # if there turns out to be no text
        self._cursor, self._scope, self._output, self._least_indent = cursor, scope, output, least_indent
        self._syntax, self._indenter = Syntax(cursor), Indenter(cursor, indent, scope.kind == "block")
        self._pending = ""  # a line that has not ended
        self._text = ""  # the lines before it
        self._state = cursor.state  # at its start
        self._lines: list[str] = []  # as they would stand in the file, but for blank ones
        self._blanks = 0
        self._offers: list[_Offer] = []
        self._tail = ""

    @property
    def has_lines(self) -> bool:
        return any(offer.is_finished for offer in self._offers)

    @property
    def text(self) -> str:
        """What can no longer change: all of the suggestion once it is over."""
        if self.is_over:
            return self._offers[-1].text + self._tail if self._offers else ""
        safe = safe_lines(self._lines)
        return next((offer.text for offer in reversed(self._offers) if offer.is_finished and offer.lines <= safe), "")

    def add(self, piece: str, ending: Ending | None = None) -> None:
        """The last piece comes with its `ending`."""
        *lines, self._pending = (self._pending + self._output.push(piece, is_last=ending is not None)).split("\n")
        for line in lines:
            if not self.is_over:
                self._take(line, Ending.NEWLINE)
        if self.is_over:
            return
        if self._output.has_ended or ending is not None:
            self._take(self._pending, Ending.STOP if self._output.has_ended or ending is None else ending)
            self.is_over = True
        elif self._pending.strip():
            self._stops_at(copy.copy(self._indenter), self._pending, None)

    def expire(self) -> None:
        """Time is up: keeps the whole lines."""
        if not self.is_over:
            self._give_up("deadline")

    def _take(self, written: str, ending: Ending) -> None:
        if not written.strip():
            return self._take_blank() if ending is Ending.NEWLINE or not self._lines else None
        if ending is Ending.CUT and self._lines:
            return self._give_up("syntax")
        line = self._stops_at(self._indenter, written, ending)
        if line is None:
            return None
        cursor, before = self._cursor, self._state
        if not self._text and cursor.head.strip():
            self._scope = Scope()  # the model goes on with the line, rather than starting the body
        elif not self._lines and not cursor.head and self._scope.kind == "statement":
            self._scope = Scope("statement", indent_of(line))  # some clients leave a blank line's indent out
        whole = line if self._text else cursor.head + line
        lexed = cursor.lex(before, whole)
        if self._is_echo(whole, line):
            return self._end("echo")
        if not self._is_well_indented(before, whole) or ("\ufffd" in line and "\ufffd" not in cursor.prefix):
            return self._end("syntax")
        self._lines.append(whole)
        if (kept := loop_start(self._lines)) is not None:
            self._offers = [offer for offer in self._offers if offer.lines <= kept]
            return self._give_up("repetition")

        return self._judge(line, lexed, ending)

    def _judge(self, line: str, lexed: LexedLine, ending: Ending) -> None:
        """Offers the suggestion as far as this line if it may end here, and decides whether to read on."""
        cursor, before, state = self._cursor, self._state, lexed.state
        start = len(self._lines[-1]) - len(line)
        has_left = any(end.column >= start and (end.opened or (0, -1)) < cursor.point for end in lexed.ends)
        is_open = ending is Ending.NEWLINE and cursor.has_own_opener(state) and not has_left
        is_passing = is_open and (len(self._lines) > 1 and cursor.has_own_opener(before))
        merged = None if is_passing else LineSuffixMerger(cursor, self._syntax, self._text, before, ending).merge(line)
        has_more = is_open and not self._is_filled(line, merged, state)
        if has_more and cursor.rest.strip():
            merged = None  # the rest of the cursor's line belongs after what closes this one
        if merged is None and not has_more:
            return self._end("syntax")
        self.reason = "echo" if merged is not None and not merged.line else "syntax"
        if merged is not None and merged.line:
            self._offer(merged, before)
            is_cut_off = merged.verdict is Verdict.UNFINISHED and state.last != ":" and not is_open
            has_more |= is_cut_off and not cursor.rest.strip() and not cursor.has_body(state.indent)
        is_trimmed = merged is not None and merged.line != line
        self.is_over = is_trimmed or not (has_more or goes_on(cursor, self._scope, self._lines, state, has_left))
        self._text, self._state, self._blanks = f"{self._text}{line}\n", state, 0
        return None

    def _take_blank(self) -> None:
        cursor = self._cursor
        self._blanks += 1
        if not self._text and cursor.rest.strip() and self._scope.kind == "block":
            # The body goes between the pair, and the closer to a line of its own.
            typed = cursor.typed.state
            self._tail = "\n" + (typed.indent if typed.literal else typed.brackets[-1].indent)
            self._cursor = cursor = Cursor(cursor.prefix, self._tail + cursor.suffix, cursor.lexicon.language)
            self._syntax = Syntax(cursor)
        allowed = _MAX_BLANK_LINES if self._lines or not cursor.head or self._scope.kind == "block" else 1
        if self._blanks > allowed or (cursor.rest.strip() and not self._lines):
            return self._end("blank")
        if self._lines or cursor.head.strip() or not cursor.head:  # an indented blank line is used, not left behind
            self._state = cursor.lex(self._state, "" if self._text else cursor.head).state
            self._text += "\n"
        return None

    def _stops_at(self, indenter: Indenter, written: str, ending: Ending | None) -> str | None:
        """The line in the file's indentation, or None if it ends the suggestion. It may be only a start."""
        cursor = self._cursor
        if self._text:
            line = indenter.later(written, self._state)
        elif self._blanks:
            line = indenter.later(written, self._state)
            if not line.startswith(cursor.head):
                self._end("blank")
                return None
            line = line.removeprefix(cursor.head)
        else:
            line = indenter.first(written)
        if self._text and (
            is_outside(cursor, self._scope, self._lines, self._state, line, ending is not None)
            or is_too_shallow(cursor, self._state, line, self._least_indent)
        ):
            self._end("blank")
        elif loops(written, is_cut=ending is Ending.CUT):
            self._give_up("repetition")
        return None if self.is_over else line

    def _offer(self, merged: MergedLine, before: LexerState) -> None:
        """Only the last line may leave something open."""
        cursor, state, text = self._cursor, merged.joined.state, self._text + merged.line
        is_open = merged.balance.unclosed > cursor.balance.unclosed and cursor.has_own_opener(state)
        if is_open and any(cursor.point <= bracket.point < (before.row, 0) for bracket in state.brackets):
            return
        is_finished = not is_open and merged.verdict is not Verdict.UNFINISHED and state.last != "\\"
        if cursor.lexicon.is_python and state.starts_statement:
            is_finished &= state.last != ":" and not self._lines[-1].lstrip().startswith("@")
            if (is_finished or self._text) and not may_end(cursor, text, state):
                return
        is_still_open = not is_finished and self._offers and not self._offers[-1].is_finished
        if not is_still_open or state.last in ":{":
            self._offers.append(_Offer(text, len(self._lines), is_finished))

    def _is_echo(self, whole: str, line: str) -> bool:
        below = self._cursor.next_line.rstrip()
        if self._cursor.rest.strip() or self._cursor.has_own_opener(self._state):
            return False
        return whole.rstrip() == below or (whole != line and len(below.strip()) > 8 and line.strip() == below.strip())

    def _is_well_indented(self, state: LexerState, line: str) -> bool:
        cursor = self._cursor
        if not cursor.lexicon.is_python or not state.starts_statement or not is_code(cursor.lexicon, line):
            return True
        return bool(not self._text and cursor.head.strip()) or fits_python(state, indent_of(line))

    def _is_filled(self, line: str, merged: MergedLine | None, state: LexerState) -> bool:
        """Whether what the first line opens is already there, as when the user retypes a header."""
        cursor = self._cursor
        if len(self._lines) > 1:
            return False
        if (
            merged is not None
            and merged.line
            and merged.line != line
            and merged.balance.unclosed <= cursor.balance.unclosed
        ):
            return True  # the opener was the one in the rest of the line
        if state.literal is not None:
            return merged is not None and state.literal_point >= cursor.point
        joined = cursor.lex(self._state, self._lines[0] + cursor.rest)
        is_closed = all(map(operator.le, cursor.balance_with(joined), cursor.balance))
        return is_closed or cursor.has_body(state.brackets[-1].indent)

    def _give_up(self, reason: Reason) -> None:
        """The model was interrupted, so a line that only opens something is kept only if there is no other."""
        if self.has_lines:
            self._offers = [offer for offer in self._offers if offer.is_finished]
        elif (
            not self._offers
            and (literal := self._state.literal)
            and self._state.literal_point[0] == self._cursor.point[0]
        ):
            # Of a docstring or a comment that never ended, the first line can stand alone.
            line = self._text.partition("\n")[0]
            closed = line + " " * literal.is_comment + literal.closer
            merged = LineSuffixMerger(self._cursor, self._syntax, "", self._cursor.state, Ending.STOP).merge(closed)
            if merged is not None and merged.line == closed and any(map(str.isalnum, line)):
                self._offers.append(_Offer(closed, 1, True))
        self._end(reason)

    def _end(self, reason: Reason) -> None:
        self.is_over, self.reason = True, reason
