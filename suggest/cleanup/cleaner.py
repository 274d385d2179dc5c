"""Turns a model's output, as it arrives, into a suggestion. It decides a line at a time, and never takes one back."""

import copy
from dataclasses import dataclass

from ...protocol import Reason
from ...syntax.lexer import LexedLine, LexerState, indent_of, is_code, leading_closer
from ..cursor.cursor import Cursor
from ..cursor.scope import Scope
from ..cursor.syntax import Syntax, Verdict
from .chatter import is_sentence
from .indentation import Indenter, fits_offside_rule, may_end
from .line_suffix import Ending, LineSuffixMerger, MergedLine
from .output_filter import OutputFilter
from .repetition import loop_start, loops, repeats_key, safe_lines
from .scope_end import goes_on, is_outside, is_too_shallow, may_be_continued

_MAX_BLANK_LINES = 2


@dataclass(frozen=True)
class Candidate:
    text: str
    lines: int  # how many non-blank lines it has
    is_finished: bool  # False if the last line needs another after it, as `if a:` does


class Cleaner:
    """Records a candidate after each line at which the suggestion could end. The last candidate is the result.

    The result does not depend on how the output was split into pieces.
    """

    def __init__(
        self, cursor: Cursor, scope: Scope, output: OutputFilter, indent: str | None = None, least_indent: int = 0
    ) -> None:
        self.is_over = False
        self.has_whole_line = False  # The model has ended a line, so `text` cannot stop in the middle of one.
        self.reason: Reason = "blank"  # why there is no text, if there turns out to be none
        self._cursor, self._scope, self._output, self._least_indent = cursor, scope, output, least_indent
        self._syntax, self._indenter = Syntax(cursor), Indenter(cursor, indent, scope.kind == "block")
        self._pending = ""  # the start of a line that the model is still writing
        self._text = ""  # the complete lines before that one
        self._state = cursor.state  # the lexer's state after `_text`
        self._lines: list[str] = []  # the non-blank lines so far, the first one with the cursor's `head`
        self._blanks = 0
        self._candidates: list[Candidate] = []
        self._tail = ""  # a line break and indent that push a closing bracket onto its own line

    @property
    def has_lines(self) -> bool:
        return any(candidate.is_finished for candidate in self._candidates)

    @property
    def text(self) -> str:
        """Gives the text that no later output can change. Once `is_over` is set, that is the whole suggestion."""
        if self.is_over:
            return self._candidates[-1].text + self._tail if self._candidates else ""
        safe = safe_lines(self._lines)
        texts = [candidate.text for candidate in self._candidates if candidate.is_finished and candidate.lines <= safe]
        return texts[-1] if texts else ""

    def add(self, piece: str, ending: Ending | None = None) -> None:
        """Takes the next piece of output. Pass `ending` with the last one."""
        *lines, self._pending = (self._pending + self._output.push(piece, is_last=ending is not None)).split("\n")
        for line in lines:
            if not self.is_over:
                self._add_line(line, Ending.NEWLINE)
                self.has_whole_line |= bool(line.strip())
        if self.is_over:
            return
        if self._output.has_ended or ending is not None:
            self._add_line(self._pending, Ending.STOP if self._output.has_ended or ending is None else ending)
            self.is_over = True
        elif self._pending.strip():
            self._reindent_or_end(copy.copy(self._indenter), self._pending, None)  # Stops a bad line early.

    def expire(self) -> None:
        """Ends the suggestion at the deadline, keeping the lines that are complete."""
        if not self.is_over:
            self._end_early("deadline")

    def _add_line(self, written: str, ending: Ending) -> None:
        """Applies the rules to one complete line. A rule that rejects it calls `_end`, keeping earlier lines."""
        if not written.strip():
            return self._add_blank_line() if ending is Ending.NEWLINE or not self._lines else None
        if ending is Ending.CUT and self._lines:
            return self._end_early("syntax")
        line = self._reindent_or_end(self._indenter, written, ending)
        if line is None:
            return None
        cursor, before = self._cursor, self._state
        if not self._text and cursor.head.strip():
            self._scope = Scope()  # The model is continuing the cursor's line, not starting a body.
        elif not self._lines and not cursor.head and self._scope.kind == "statement":
            self._scope = Scope("statement", indent_of(line))  # Some clients strip a blank line's indent.
        whole = line if self._text else cursor.head + line
        lexed = cursor.lex(before, whole)
        if self._is_echo(whole, line):
            return self._end("echo")
        if not self._lines and not cursor.head.strip() and is_sentence(cursor, before, whole):
            return self._end("syntax")
        if not self._is_well_indented(before, whole) or ("\ufffd" in line and "\ufffd" not in cursor.prefix):
            return self._end("syntax")
        self._lines.append(whole)
        if (kept := loop_start(self._lines)) is not None:
            self._candidates = [candidate for candidate in self._candidates if candidate.lines <= kept]
            return self._end_early("repetition")

        return self._merge_line(line, lexed, ending)

    def _merge_line(self, line: str, lexed: LexedLine, ending: Ending) -> None:
        """Records a candidate if the suggestion may end with this line, and decides whether to read on."""
        cursor, before, state = self._cursor, self._state, lexed.state
        start = len(self._lines[-1]) - len(line)
        is_ended, has_rest = ending is Ending.NEWLINE, bool(cursor.rest.strip())
        closes_users_bracket = any(end.column >= start and (end.opened or (0, -1)) < cursor.point for end in lexed.ends)
        # Either the suggestion has opened something, as in `x = f(`, or the user has opened a block, as in `def |`.
        is_open = is_ended and cursor.has_own_opener(state) and not (closes_users_bracket and has_rest)
        lacks_end = is_ended and self._scope.kind == "line" and cursor.lacks_block_end(state)
        # The suggestion cannot end in the middle of such a thing, so there is nothing to merge.
        is_inside = len(self._lines) > 1 and (lacks_end or (is_open and cursor.has_own_opener(before)))
        merged = None if is_inside else LineSuffixMerger(cursor, self._syntax, self._text, before, ending).merge(line)
        needs_more_lines = lacks_end or (is_open and not self._has_body_already(line, merged, state))
        if needs_more_lines and has_rest:
            merged = None  # The rest of the cursor's line must wait for the line that closes what this one opened.
        if merged is None and not needs_more_lines:
            return self._end("syntax")
        if self._repeats_key(before, line, merged):
            return self._end("echo")
        self.reason = "echo" if merged is not None and not merged.line else "syntax"
        if merged is not None and merged.line:
            self._add_candidate(merged, ending)
            needs_more_lines |= self._is_cut_off(merged, is_open, ending)
        if self._scope.kind == "line" and not needs_more_lines and may_be_continued(cursor, state):
            self._scope = Scope("continuation", state.indent)
        is_trimmed = merged is not None and merged.line != line
        may_go_on = needs_more_lines or goes_on(cursor, self._scope, self._lines, state, closes_users_bracket)
        self.is_over = is_trimmed or not may_go_on
        self._text, self._state, self._blanks = f"{self._text}{line}\n", state, 0
        return None

    def _add_blank_line(self) -> None:
        cursor = self._cursor
        self._blanks += 1
        if not self._text and cursor.rest.strip() and self._scope.kind == "block":
            # In `{|}`, the body goes on lines of its own, and the closing brace moves to the line after it.
            typed = cursor.typed.state
            self._tail = "\n" + (typed.indent if typed.literal else typed.brackets[-1].indent)
            self._cursor = cursor = Cursor(cursor.prefix, self._tail + cursor.suffix, cursor.language.name)
            self._syntax = Syntax(cursor)
        allowed = _MAX_BLANK_LINES if self._lines or not cursor.head or self._scope.kind == "block" else 1
        if self._blanks > allowed or (cursor.rest.strip() and not self._lines):
            return self._end("blank")
        if self._lines or cursor.head.strip() or not cursor.head:  # An indented blank line is filled, not skipped.
            self._state = cursor.lex(self._state, "" if self._text else cursor.head).state
            self._text += "\n"
        return None

    def _reindent_or_end(self, indenter: Indenter, written: str, ending: Ending | None) -> str | None:
        """Reindents a line or the start of one. If it is out of scope or loops, ends the suggestion instead."""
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
            self._end_early("repetition")
        return None if self.is_over else line

    def _add_candidate(self, merged: MergedLine, ending: Ending) -> None:
        """Of several unfinished lines in a row, a later one counts only if it opens a block."""
        if (new := self._candidate_at(merged, ending)) is None:
            return
        follows_unfinished = self._candidates and not self._candidates[-1].is_finished
        if new.is_finished or not follows_unfinished or merged.joined.state.last in ":{":
            self._candidates.append(new)

    def _candidate_at(self, merged: MergedLine, ending: Ending) -> Candidate | None:
        """Gives None if ending with this line leaves something open that would take in the lines below."""
        cursor, state, text = self._cursor, merged.joined.state, self._text + merged.line
        is_open = cursor.leaves_open(merged.joined)
        own = [bracket for bracket in state.brackets if bracket.point >= cursor.point and is_open]
        if any(bracket.point[0] < state.row - 1 or cursor.stays_open(bracket) for bracket in own):
            return None
        if self._is_dangling(state) and cursor.next_line and ending is Ending.NEWLINE:
            return None
        is_finished = not is_open and merged.verdict is not Verdict.UNFINISHED and not state.is_continued
        if cursor.language.offside and state.starts_statement:
            is_finished &= state.last != ":" and not cursor.is_annotation(self._lines[-1])
            if (is_finished or self._text) and not may_end(cursor, text, state):
                return None
        if not is_finished and ending is Ending.NEWLINE and self._is_whole_without_comma(text, state):
            return Candidate(text[:-1], len(self._lines), True)
        return Candidate(text, len(self._lines), is_finished)

    def _is_dangling(self, state: LexerState) -> bool:
        """Tells whether the last line ends in a mark such as `\\`, although the line below does not continue it."""
        cursor = self._cursor
        if not state.is_continued or cursor.state.is_continued or cursor.has_body(state.indent):
            return False
        return not cursor.lex(LexerState(), cursor.next_line).state.is_continued

    def _is_whole_without_comma(self, text: str, state: LexerState) -> bool:
        """Tells whether `text` ends a list with a comma, in a language that forbids that."""
        cursor = self._cursor
        if not text.endswith(",") or cursor.rest.strip() or not leading_closer(cursor.lexicon, cursor.next_code):
            return False
        return self._syntax.verdict(text[:-1], state, len(text) - 1) is Verdict.CLEAN

    def _is_cut_off(self, merged: MergedLine, is_open: bool, ending: Ending) -> bool:
        """Tells whether the statement needs another line that the file does not have, as `a +` does."""
        cursor, state = self._cursor, merged.joined.state
        if cursor.rest.strip() or cursor.has_body(state.indent):
            return False
        is_unfinished = merged.verdict is Verdict.UNFINISHED and state.last != ":" and not is_open
        lacks_terminator = ending is Ending.NEWLINE and cursor.lacks_terminator(state)
        return is_unfinished or self._is_dangling(state) or lacks_terminator

    def _is_echo(self, whole: str, line: str) -> bool:
        below = self._cursor.next_line.rstrip()
        if self._cursor.rest.strip() or self._cursor.has_own_opener(self._state):
            return False
        if self._cursor.is_annotation(whole) and self._cursor.below[:1] == ("",):  # It is for another definition.
            return False
        is_long = len(below.strip()) > 8 and not leading_closer(self._cursor.lexicon, below)
        return whole.rstrip() == below or (whole != line and is_long and line.strip() == below.strip())

    def _repeats_key(self, before: LexerState, line: str, merged: MergedLine | None) -> bool:
        cursor, start = self._cursor, self._lines[-1].removesuffix(line)
        whole = start + (line if merged is None else merged.line + cursor.rest)
        return not before.is_in_text and repeats_key(cursor, self._lines[:-1], whole)

    def _is_well_indented(self, state: LexerState, line: str) -> bool:
        cursor = self._cursor
        if not cursor.language.offside or not state.starts_statement or not is_code(cursor.lexicon, line):
            return True
        return bool(not self._text and cursor.head.strip()) or fits_offside_rule(state, indent_of(line))

    def _has_body_already(self, line: str, merged: MergedLine | None, state: LexerState) -> bool:
        """Tells whether the file already has the body that the first line opens, as when a header is retyped."""
        cursor = self._cursor
        if len(self._lines) > 1:
            return False
        if merged and merged.line not in ("", line) and merged.balance.unclosed <= cursor.balance.unclosed:
            return True  # The opening bracket is the one in the rest of the line.
        if state.literal is not None:
            return merged is not None and state.literal_point >= cursor.point
        joined = cursor.lex(self._state, self._lines[0] + cursor.rest)
        is_closed = cursor.balance_with(joined).surplus <= cursor.balance.surplus and not cursor.leaves_open(joined)
        return is_closed or cursor.has_body(state.brackets[-1].indent)

    def _end_early(self, reason: Reason) -> None:
        """Ends early. A candidate whose last line only opens a block is kept only if there is no finished one."""
        literal, literal_row = self._state.literal, self._state.literal_point[0]
        if self.has_lines:
            self._candidates = [candidate for candidate in self._candidates if candidate.is_finished]
        elif not self._candidates and literal and not literal.is_heredoc and literal_row == self._cursor.point[0]:
            # If a docstring or a comment never ended, we close it after its first line.
            line = self._text.partition("\n")[0]
            closed = line + " " * literal.is_comment + literal.closer
            merged = LineSuffixMerger(self._cursor, self._syntax, "", self._cursor.state, Ending.STOP).merge(closed)
            if merged is not None and merged.line == closed and any(map(str.isalnum, line)):
                self._candidates.append(Candidate(closed, 1, True))
        self._end(reason)

    def _end(self, reason: Reason) -> None:
        self.is_over, self.reason = True, reason
