"""Fits a suggestion's last line to the text that already follows the cursor on its line.

A suggestion only inserts, so whatever the model wrote a second time must come off its end. In `print(|)`, the output
`len(items))` becomes `len(items)`.
"""

import re
from dataclasses import dataclass
from enum import Enum, auto

from ...syntax.lexer import LexedLine, LexerState, is_block, is_word, leading_closer
from ..cursor.cursor import Balance, Cursor
from ..cursor.syntax import Syntax, Verdict
from .overlaps import (
    closer_in_string,
    continuation_overlap,
    excess,
    glues_words,
    overlap_start,
    overlaps,
    repeats_punctuation,
)

_MAX_CUTS = 8
_NEAR_ROWS = 12
_LAST_TOKEN = re.compile(r"(?:\w{1,200}|[^\w\s]{1,3})\s*$")
_PUNCTUATION = re.compile(r"[)\]};]|^[,:]$")


class Ending(Enum):
    NEWLINE = auto()  # The model ended the line, so it has probably written its own version of the rest.
    STOP = auto()  # The model stopped, so it may have written only the missing part.
    CUT = auto()  # The token limit cut the line off.


@dataclass(frozen=True)
class MergedLine:
    line: str
    joined: LexedLine  # the lexed line, with the rest of the cursor's line after it
    balance: Balance
    verdict: Verdict


class LineSuffixMerger:
    """`earlier` is the suggestion before its last line, and `state` is the lexer's state after that."""

    def __init__(self, cursor: Cursor, syntax: Syntax, earlier: str, state: LexerState, ending: Ending) -> None:
        self._cursor, self._syntax, self._earlier, self._state, self._ending = cursor, syntax, earlier, state, ending
        self._lead = "" if earlier else cursor.head
        self._rest = cursor.rest_code.strip()
        self._written = ""  # the line as the model wrote it

    def merge(self, line: str) -> MergedLine | None:
        """Trims what `line` repeats, which may be all of it. Gives None if every way to trim it damages the file."""
        self._written, alone = line, self._cursor.lex(self._state, self._lead + line)
        at = -1 if alone.comment_column is None else alone.comment_column - len(self._lead)
        is_stop = self._ending is Ending.STOP
        if at < 0 or not (self._rest if is_stop else self._cursor.rest.strip()) or self._cursor.is_in_comment:
            return self._merge(line, alone)
        # A comment at the end of the suggestion would swallow the rest of the line. That is right only for prose.
        bare = self._merge(line[:at].rstrip(), alone)
        if not is_stop:
            return bare
        is_bracketed = excess(line[at:], self._rest[0]) < 0
        if not bare or not bare.line or bare.verdict < self._best_verdict or self._rest[0].isalnum() or is_bracketed:
            return self._merge(line, alone)
        return bare if self._rest[0] in ")]}\"';" or self._rest == ":" else self._nothing

    @property
    def _nothing(self) -> MergedLine:
        return MergedLine("", self._cursor.whole_line, self._cursor.balance, Verdict.UNKNOWN)

    @property
    def _best_verdict(self) -> Verdict:
        return Verdict.CLEAN if self._cursor.lexicon.trusts_parser else Verdict.UNKNOWN

    def _merge(self, line: str, alone: LexedLine) -> MergedLine | None:
        rest, text = self._rest, line.strip()
        if rest and text == rest and not self._supplies_closer(line):
            return self._nothing
        if self._ending is not Ending.STOP and rest.startswith(text) and len(text) > 1:
            return self._nothing
        whole = self._checked(line)
        if not rest and (short := self._before_next_line(line, whole)) is not None:
            return short
        if rest and (at := line.rfind(rest)) > 0:
            is_at_end = line[at:].strip() == rest
            is_suspect = is_at_end or whole is None or (self._ending is not Ending.STOP and len(rest) > 2)
            if is_suspect and (short := self._checked(self._before(line, at))) is not None:
                return short if whole is None else self._better(short, whole)
        if not self._earlier and (closer := closer_in_string(self._cursor, line, alone)) is not None:
            return self._checked(line[:closer])
        # If the model finished the line, cut it where its own version of the rest begins.
        if whole is None or repeats_punctuation(self._cursor, line) or (rest and self._ending is Ending.NEWLINE):
            return self._first_checked(line, self._cuts(line, alone)) or whole
        cuts = [(at, self._best_verdict) for at, _ in self._overlaps(line) if whole.verdict < self._best_verdict]
        return self._first_checked(line, cuts) or whole

    def _before_next_line(self, line: str, whole: MergedLine | None) -> MergedLine | None:
        """Cuts off what the file has on its next line, such as SQL's `FROM users` or a `{` on a line of its own."""
        cursor, ahead = self._cursor, self._cursor.next_code.strip()
        if not cursor.is_in_code or cursor.is_in_prose:
            return None
        if (at := continuation_overlap(cursor, line)) is not None:
            return self._checked(line[:at].rstrip())
        if whole and ahead == "{" and line.endswith(ahead) and cursor.leaves_open(whole.joined):
            short = self._checked(line[:-1].rstrip())
            return short if short and short.line and short.balance < whole.balance else None
        if whole and whole.verdict is Verdict.CLEAN:
            return None
        is_open = whole and (whole.verdict is Verdict.UNFINISHED or cursor.has_own_opener(whole.joined.state))
        is_rewritten = self._ending is Ending.NEWLINE and not is_open
        cuts = [at for at, _ in overlaps(line.lower(), ahead.lower()) if is_rewritten or line[at:].rstrip() == ahead]
        cuts += [len(line) - 1] if is_rewritten and line.endswith(";") else []
        shorter = (self._checked(line[:at].rstrip()) for at in cuts[:_MAX_CUTS])
        return next((short for short in shorter if short and short.verdict is Verdict.CLEAN), None)

    def _cuts(self, line: str, alone: LexedLine) -> list[tuple[int, Verdict]]:
        """Lists the columns to try cutting at, best first, each with the least verdict that a cut there needs."""
        found = self._overlaps(line)
        cuts = [(at, self._best_verdict) for at, is_sure in found if is_sure]
        cuts += [
            (overlap_start(line, self._rest, at), Verdict.UNFINISHED) for at in reversed(self._closers(line, alone))
        ]
        cuts += [(at, self._best_verdict) for at, is_sure in found if not is_sure]
        if line.endswith(";") and self._rest.endswith(";") and self._cursor.rest[0] == " " and self._lead.strip():
            cuts.append((len(line) - 1, Verdict.UNKNOWN))  # The statement goes on, as in `a = | + 1;`.
        return cuts

    def _overlaps(self, line: str) -> list[tuple[int, bool]]:
        """Gives no columns if the rest begins with a closer, since only the lexer can tell which one repeats that."""
        return [] if leading_closer(self._cursor.lexicon, self._rest) else overlaps(line, self._rest)

    def _first_checked(self, line: str, cuts: list[tuple[int, Verdict]]) -> MergedLine | None:
        for at, needed in cuts[:_MAX_CUTS]:
            merged = self._checked(self._before(line, at))
            if merged is not None and (merged.verdict >= needed or (not merged.line and needed is Verdict.UNFINISHED)):
                return merged
        return None

    def _closers(self, line: str, alone: LexedLine) -> list[int]:
        """Finds the line's closing brackets that match nothing, or that the text after the cursor may have too."""
        cursor, offset, is_balanced = self._cursor, len(self._lead), self._cursor.language.is_balanced
        ahead = (
            cursor.rest
            if self._rest
            else leading_closer(cursor.lexicon, cursor.next_line) or cursor.next_line.lstrip()[:1]
        )
        if (literal := cursor.whole_line.state.literal) is not None and cursor.may_close_below(literal):
            ahead += literal.closer
        joined = cursor.lex(self._state, self._lead + line + cursor.rest)
        is_surplus = cursor.balance_with(joined).surplus > cursor.balance.surplus or cursor.steals_closer(joined.state)
        return [
            at
            for end in alone.ends
            if (at := end.column - offset) >= 0 and (is_surplus or self._rest)
            if (end.opened < cursor.point and end.text in ahead if end.opened else is_balanced or is_word(end.text))
        ][:_MAX_CUTS]

    def _checked(self, line: str) -> MergedLine | None:
        """Tries `line` in the file. Gives None if it adds a syntax error or a stray closing bracket."""
        if not line.strip():
            return self._nothing
        cursor, text = self._cursor, self._earlier + line
        if glues_words(cursor, self._lead + line, self._written[len(line) :], is_infill=self._ending is Ending.STOP):
            return None
        joined = cursor.lex(self._state, self._lead + line + cursor.rest)
        balance, judged_chars = cursor.balance_with(joined), len(text)
        surplus = balance.surplus - cursor.balance.surplus
        if not self._rest:
            # A bracket that the line leaves open, as in `x = f(`, makes a `]` below look unmatched. The user will
            # close it, so count again without it and take the better result.
            surplus = min(surplus, cursor.balance_without_own(joined).surplus - cursor.balance.surplus)
        if self._ending is Ending.CUT and (last := _LAST_TOKEN.search(text, max(0, len(text) - 300))):
            judged_chars = last.start()
        if joined.unclosed_column is not None and not self._rest and cursor.language.is_balanced:
            if self._ending is Ending.NEWLINE and not cursor.language.has_markup_text:
                return None
            # An unclosed quote is a string that is not over yet, or JSX text. Do not judge it, or count it as stray.
            judged_chars = len(self._earlier) + max(0, joined.unclosed_column - len(self._lead))
            surplus -= cursor.whole_line.unclosed_column is None
        if cursor.steals_closer(joined.state) or (
            not cursor.lexicon.trusts_parser and self._doubles_closer(line, joined)
        ):
            return None
        verdict, literal = self._syntax.verdict(text, joined.state, judged_chars), joined.state.literal
        is_left_open = (
            literal is not None and not literal.is_optional_closer and cursor.point <= joined.state.literal_point
        )
        if literal and is_left_open and (verdict < self._best_verdict or not cursor.may_close_below(literal)):
            return None  # The open string or comment would swallow the rest of the file.
        # A clean parse overrules the bracket count, because the lexer can misread code.
        if verdict is Verdict.BROKEN or (
            surplus > 0 and not (verdict is Verdict.CLEAN and cursor.lexicon.trusts_parser)
        ):
            return None
        return MergedLine(line, joined, balance, verdict)

    def _better(self, short: MergedLine, whole: MergedLine) -> MergedLine | None:
        """Decides whether a line that ends with `rest` repeats it (`short`) or needs both, as `len(x)` in `f(|)`."""
        row, rest = self._cursor.point[0], self._rest

        def rank(merged: MergedLine) -> tuple[bool, int, int, bool, int]:
            # Only brackets that opened nearby count, since the others may close beyond the text that we see.
            brackets = merged.joined.state.brackets
            rows = (row - bracket.point[0] - _NEAR_ROWS * (not is_block(bracket.closer)) for bracket in brackets)
            unclosed = min(sum(distance <= 0 for distance in rows), merged.balance.unclosed)
            unpaired = abs(excess(self._lead + merged.line + rest, rest[0]))  # This also sees strings and comments.
            return (
                merged.verdict is Verdict.CLEAN,
                -merged.balance.surplus,
                -unclosed,
                merged.verdict > Verdict.UNFINISHED,
                -unpaired,
            )

        if rank(short) != rank(whole):
            return max(short, whole, key=rank)
        is_distinctive = _PUNCTUATION.search(rest) or (len(rest) > 3 and any(map(str.isalpha, rest)))
        if self._ending is not Ending.STOP or (is_distinctive and not self._cursor.is_in_prose):
            return short
        return self._nothing  # The overlap may be chance, like the last `s` of `class`, so we offer nothing.

    def _supplies_closer(self, line: str) -> bool:
        """Tells whether a line that equals the rest, such as `)`, closes a bracket that would otherwise stay open."""
        whole = self._checked(line)
        return whole is not None and whole.balance < self._cursor.balance

    def _doubles_closer(self, line: str, joined: LexedLine) -> bool:
        """Tells whether the line leaves a closer in the rest unmatched, as `a)` does in `f(|)`. It needs no grammar."""
        start, before = len(self._lead + line), self._cursor.whole_line
        strays = sum(end.opened is None and end.column >= start for end in joined.ends)
        had = sum(end.opened is None and end.column >= len(self._cursor.head) for end in before.ends)
        opens_string = joined.unclosed_column is not None and joined.unclosed_column >= start
        return strays > had or (opens_string and before.unclosed_column is None)

    def _before(self, line: str, at: int) -> str:
        return line[:at].rstrip() if self._cursor.rest[:1].isspace() or not self._cursor.rest else line[:at]
