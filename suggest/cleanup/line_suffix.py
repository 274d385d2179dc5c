"""Fits a suggestion's last line to the text that already follows the cursor.

A suggestion only ever inserts, so whatever the model wrote a second time has to come off its end.
"""

import re
from dataclasses import dataclass
from enum import Enum, auto

from ..cursor.cursor import Balance, Cursor
from ..cursor.lexer import CLOSERS, LexedLine, LexerState, indent_of
from ..cursor.syntax import Syntax, Verdict

_MAX_CUTS = 8
_NEAR_ROWS = 12
_LAST_TOKEN = re.compile(r"(?:\w{1,200}|[^\w\s]{1,3})\s*$")
_PUNCTUATION = re.compile(r"[)\]};]|^[,:]$")

_FIRST_TOKEN = re.compile(r"[^\W_]+\b|[:=]=|=>|\S")


class Ending(Enum):
    NEWLINE = auto()  # the model wrote the rest of the line as it sees it
    STOP = auto()  # it may have written just the missing part
    CUT = auto()  # by the token limit


@dataclass(frozen=True)
class MergedLine:
    line: str
    joined: LexedLine  # with the rest of the cursor's line after it
    balance: Balance
    verdict: Verdict


class LineSuffixMerger:
    """`earlier` is the suggestion before its last line, and `state` holds at the start of that line."""

    def __init__(self, cursor: Cursor, syntax: Syntax, earlier: str, state: LexerState, ending: Ending) -> None:
        self._cursor, self._syntax, self._earlier, self._state, self._ending = cursor, syntax, earlier, state, ending
        self._lead = "" if earlier else cursor.head
        self._rest = cursor.rest.strip()
        if (comment := cursor.whole_line.comment_column) is not None and comment > len(cursor.head):
            self._rest = cursor.rest[: comment - len(cursor.head)].strip()

    def merge(self, line: str) -> MergedLine | None:
        """The line or a start of it, which is blank if it has nothing new. None if no start of it is sound."""
        alone = self._cursor.lex(self._state, self._lead + line)
        at = -1 if alone.comment_column is None else alone.comment_column - len(self._lead)
        is_stop = self._ending is Ending.STOP
        if at < 0 or not (self._rest if is_stop else self._cursor.rest.strip()) or self._cursor.is_in_comment:
            return self._merge(line, alone)
        # The model's comment would swallow the rest of the line, which is right only if that is prose.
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
        return Verdict.CLEAN if self._cursor.lexicon.is_exact else Verdict.UNKNOWN

    def _merge(self, line: str, alone: LexedLine) -> MergedLine | None:
        rest, text = self._rest, line.strip()
        if rest and text == rest and not self._supplies_closer(line):
            return self._nothing
        if self._ending is not Ending.STOP and rest.startswith(text) and len(text) > 1:
            return self._nothing
        whole = self._checked(line)
        if rest and (at := line.rfind(rest)) > 0:
            is_at_end = line[at:].strip() == rest
            is_suspect = is_at_end or whole is None or (self._ending is not Ending.STOP and len(rest) > 2)
            if is_suspect and (short := self._checked(self._before(line, at))) is not None:
                return short if whole is None else self._better(short, whole)
        if not self._earlier and (closer := closer_in_string(self._cursor, line, alone)) is not None:
            return self._checked(line[:closer])
        # A line that was written to its end has the model's own idea of the rest in it.
        if whole is None or repeats_mark(self._cursor, line) or (rest and self._ending is Ending.NEWLINE):
            return self._first_checked(line, self._cuts(line, alone)) or whole
        cuts = [(at, self._best_verdict) for at, _ in anchors(line, rest) if whole.verdict < self._best_verdict]
        return self._first_checked(line, cuts) or whole

    def _cuts(self, line: str, alone: LexedLine) -> list[tuple[int, Verdict]]:
        """Where the line may turn into the model's own version of what follows, and how sound a cut there must be."""
        found = anchors(line, self._rest)
        cuts = [(at, self._best_verdict) for at, is_sure in found if is_sure]
        cuts += [(echo_start(line, self._rest, at), Verdict.UNFINISHED) for at in reversed(self._closers(line, alone))]
        cuts += [(at, self._best_verdict) for at, is_sure in found if not is_sure]
        if not self._rest and self._ending is Ending.NEWLINE and line.endswith(";"):
            cuts.append((len(line) - 1, Verdict.CLEAN))  # the statement goes on below
        return cuts

    def _first_checked(self, line: str, cuts: list[tuple[int, Verdict]]) -> MergedLine | None:
        for at, needed in cuts[:_MAX_CUTS]:
            merged = self._checked(self._before(line, at))
            if merged is not None and (merged.verdict >= needed or (not merged.line and needed is Verdict.UNFINISHED)):
                return merged
        return None

    def _closers(self, line: str, alone: LexedLine) -> list[int]:
        """The line's closers that match nothing, or that the text after the cursor may have too."""
        cursor, offset = self._cursor, len(self._lead)
        ahead = cursor.rest if self._rest else cursor.next_line.lstrip()[:1]
        if (literal := cursor.whole_line.state.literal) is not None and cursor.may_close_below(literal):
            ahead += literal.closer
        joined = cursor.lex(self._state, self._lead + line + cursor.rest)
        is_surplus = cursor.balance_with(joined).surplus > cursor.balance.surplus or cursor.steals_closer(joined.state)
        return [
            at
            for end in alone.ends
            if (at := end.column - offset) >= 0 and (is_surplus or self._rest)
            if (end.opened < cursor.point and line[at] in ahead if end.opened else cursor.lexicon.is_exact)
        ][:_MAX_CUTS]

    def _checked(self, line: str) -> MergedLine | None:
        if not line.strip():
            return self._nothing
        cursor, text = self._cursor, self._earlier + line
        joined = cursor.lex(self._state, self._lead + line + cursor.rest)
        balance, whole_chars = cursor.balance_with(joined), len(text)
        surplus = balance.surplus - cursor.balance.surplus
        if not self._rest:  # a bracket that the line leaves open for the user parts no closer below from its own
            theirs = tuple(bracket for bracket in joined.state.brackets if bracket.point < cursor.point)
            filled = cursor.balance_with(joined._replace(state=joined.state._replace(brackets=theirs)))
            surplus = min(surplus, filled.surplus - cursor.balance.surplus)
        if self._ending is Ending.CUT and (last := _LAST_TOKEN.search(text, max(0, len(text) - 300))):
            whole_chars = last.start()
        if joined.unclosed_column is not None and not self._rest and cursor.lexicon.is_exact:
            if self._ending is Ending.NEWLINE and cursor.lexicon.language not in ("javascript", "tsx"):
                return None
            # The string is not over yet, or this is the text of a JSX element.
            whole_chars = len(self._earlier) + max(0, joined.unclosed_column - len(self._lead))
            surplus -= cursor.whole_line.unclosed_column is None
        if cursor.steals_closer(joined.state) or (not cursor.lexicon.is_exact and self._doubles_closer(line, joined)):
            return None
        verdict, literal = self._syntax.verdict(text, joined.state, whole_chars), joined.state.literal
        is_left_open = literal is not None and cursor.point <= joined.state.literal_point
        if literal and is_left_open and (verdict < self._best_verdict or not cursor.may_close_below(literal)):
            return None  # it would swallow the file
        # Where the parser is content, it is the lexer that has misread something.
        if verdict is Verdict.BROKEN or (surplus > 0 and verdict is not Verdict.CLEAN):
            return None
        return MergedLine(line, joined, balance, verdict)

    def _better(self, short: MergedLine, whole: MergedLine) -> MergedLine | None:
        """Chooses between two readings of a line that ends as the cursor's line does."""
        row, rest = self._cursor.point[0], self._rest

        def merit(merged: MergedLine) -> tuple[bool, int, int, bool, int]:
            # The closers of those further up may be out of sight.
            rows = (row - one.point[0] - _NEAR_ROWS * (one.closer != "}") for one in merged.joined.state.brackets)
            unclosed = min(sum(distance <= 0 for distance in rows), merged.balance.unclosed)
            unpaired = abs(excess(self._lead + merged.line + rest, rest[0]))  # in a string or a comment
            return (
                merged.verdict is Verdict.CLEAN,
                -merged.balance.surplus,
                -unclosed,
                merged.verdict > Verdict.UNFINISHED,
                -unpaired,
            )

        if merit(short) != merit(whole):
            return max(short, whole, key=merit)
        is_telling = _PUNCTUATION.search(rest) or (len(rest) > 3 and any(map(str.isalpha, rest)))
        if self._ending is not Ending.STOP or (is_telling and not self._cursor.is_in_prose):
            return short
        return self._nothing  # too short to be more than chance, as the last `s` of `class` is

    def _supplies_closer(self, line: str) -> bool:
        """Whether a line that equals the rest, such as `)`, is needed as well."""
        whole = self._checked(line)
        return whole is not None and whole.balance < self._cursor.balance

    def _doubles_closer(self, line: str, joined: LexedLine) -> bool:
        """With no grammar, a closer that matches nothing is a fault only if it matched before."""
        start, before = len(self._lead + line), self._cursor.whole_line
        strays = sum(end.opened is None and end.column >= start for end in joined.ends)
        had = sum(end.opened is None and end.column >= len(self._cursor.head) for end in before.ends)
        opens_string = joined.unclosed_column is not None and joined.unclosed_column >= start
        return strays > had or (opens_string and before.unclosed_column is None)

    def _before(self, line: str, at: int) -> str:
        return line[:at].rstrip() if self._cursor.rest[:1].isspace() or not self._cursor.rest else line[:at]


def anchors(line: str, rest: str) -> list[tuple[int, bool]]:
    """Where the line has the first token of `rest`, the best match first, and whether more than that agrees."""
    if (token := _FIRST_TOKEN.match(rest)) is None or token[0] in ")]}\"'`":
        return []
    pattern = rf"\b{token[0]}\b" if token[0].isalnum() else re.escape(token[0])
    starts = [found.start() for found in re.finditer(pattern, line) if line[: found.start()].strip()]
    shared = {at: _shared_start(line[at:], rest)[token.end() :].strip() for at in starts}
    return [(at, len(shared[at]) > 1) for at in sorted(starts, key=lambda at: -len(shared[at]))]


def echo_start(line: str, rest: str, closer_at: int) -> int:
    """Where the line begins to agree with `rest`, if it does so up to that closer."""
    starts = (closer_at - at for at, character in enumerate(rest[:200]) if character == line[closer_at])
    return min((at for at in starts if at >= 0 and rest.startswith(line[at : closer_at + 1])), default=closer_at)


def closer_in_string(cursor: Cursor, line: str, alone: LexedLine) -> int | None:
    """Brackets pair up inside a string too, as in `f"{name}"`. `alone` is the line after what is typed."""
    closer, offset = cursor.rest.strip()[:1], len(cursor.head)
    if cursor.is_in_code or cursor.is_in_prose or excess(cursor.head + cursor.rest, closer):
        return None
    inside = line[: next((end.column - offset for end in alone.ends if end.column >= offset), None)]
    is_quoted = not any(end.column == offset + len(indent_of(cursor.rest)) for end in cursor.whole_line.ends)
    if not is_quoted or excess(inside, closer) <= 0 or excess(line, closer) <= 0:
        return None
    return next(at for at in range(len(inside)) if excess(inside[: at + 1], closer) > 0)


def repeats_mark(cursor: Cursor, line: str) -> bool:
    """What a syntax check would have caught: a second `;`, or a `>` with no `<`."""
    mark, text = cursor.rest.strip()[:1], cursor.head + line
    if cursor.lexicon.is_exact or cursor.is_in_comment:
        return False
    if mark == ">":
        return cursor.head.count("<") > cursor.head.count(">") and text.count(">") >= text.count("<")
    return mark == ";" and line.rstrip().endswith(";") and not line.rstrip().endswith("\\;")


def excess(text: str, closer: str) -> int:
    """How many more of `closer` than of its opener there are, counting blindly."""
    opener = next((one for one, other in CLOSERS.items() if other == closer), None)
    return 0 if opener is None else text.count(closer) - text.count(opener)


def _shared_start(one: str, other: str) -> str:
    return one[: next((at for at, (a, b) in enumerate(zip(one, other, strict=False)) if a != b), len(other))]
