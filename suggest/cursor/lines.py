"""The lexed lines above or below a cursor. They do not change while one line is typed, so they are cached."""

import re
from collections import Counter
from collections.abc import Sequence
from contextvars import ContextVar
from functools import cached_property, lru_cache
from itertools import pairwise
from typing import NamedTuple

from ...languages.language import LiteralKind
from ...syntax.lexer import LexerState, closers_of, indent_of, is_code, is_word, lex
from ...syntax.lexicon import Lexicon
from ...syntax.snapshot import Snapshot

_PARSED_CHARS = 3000  # after the cursor
_KEPT = 64

cache_owner: ContextVar[str] = ContextVar("cache_owner", default="")
"""The API key that is asking. Each has its own cache entries, or timing would reveal what another has sent."""

_NEAR_LINES = 30
_STARTS = re.compile(r"\s*(?!(?:case|catch|default|elif|else|except|finally|where|while)\b)[@\w/#]")


class Unmatched(NamedTuple):
    """The closing brackets in the lines below a cursor that match nothing within those lines."""

    closers: list[tuple[str, str | None]]  # each with its indent if it begins a line
    last: LexerState
    parsed_lines: int  # how many lines a parser needs; they end outside any literal
    parsed_closers: int  # how many of `closers` are in the parsed lines
    left_open: str  # the closers for the brackets that the parsed lines leave open


class LexedLines:
    def __init__(self, lexicon: Lexicon, lines: list[str]) -> None:
        self._snapshot = Snapshot(lexicon.language, lines)
        self.lexicon, self.lines = lexicon, self._snapshot.lines
        self._unmatched: dict[LiteralKind | None, Unmatched] = {}

    @property
    def states(self) -> list[LexerState]:
        return self._snapshot.lexer_states

    @cached_property
    def parsed_rows(self) -> list[int]:
        return needed_rows(self.lines, self.states, self.lexicon.language.offside is not None)

    @cached_property
    def first_characters(self) -> frozenset[str]:
        return frozenset(line[0] for line in self._plain)

    @cached_property
    def steps(self) -> Counter[str]:
        """Counts how often each indent, such as four spaces, is the step from a header to its body."""
        deeper = (pair for pair in pairwise(self._plain) if len(indent_of(pair[1])) > len(indent_of(pair[0])))
        headers = ((lex(self.lexicon, LexerState(), header).state, indent_of(line)) for header, line in deeper)
        return Counter(
            indent.removeprefix(header.indent)
            for header, indent in headers
            if header.opens_block and indent != header.indent
        )

    def unmatched(self, literal: LiteralKind | None) -> Unmatched:
        """`literal` is the string or comment that is open before the first line, if any."""
        if literal not in self._unmatched:
            state, chars = LexerState(literal=literal), 0
            closers: list[tuple[str, str | None]] = []
            cuts: list[tuple[bool, int, int, LexerState]] = []
            for line in self.lines:
                state, ends, *_ = lex(self.lexicon, state, line)
                for end in (end for end in ends if end.opened is None):
                    indent = indent_of(line) if end.column == len(indent_of(line)) else None
                    # In prose, a `)` in the middle of a line is as likely to be a smiley.
                    if self.lexicon.language.is_balanced or indent is not None or is_word(end.text):
                        closers.append((end.text, indent))
                chars += len(line) + 1
                if state.literal is None and chars > _PARSED_CHARS:
                    # A blank line most likely follows a whole statement.
                    is_apart = not line.strip() and chars < _PARSED_CHARS * 3 // 2
                    cuts.append((not is_apart, state.row, len(closers), state))
            _, row, count, at_cut = min(cuts, default=(False, len(self.lines), len(closers), state))
            self._unmatched[literal] = Unmatched(closers, state, row, count, closers_of(at_cut.brackets))
        return self._unmatched[literal]

    @cached_property
    def _plain(self) -> list[str]:
        return [line for line in self.lines if is_plain(self.lexicon, line)]


def lines_of(lexicon: Lexicon, text: str | None) -> LexedLines:
    return _kept_lines(cache_owner.get(), lexicon, text)


@lru_cache(_KEPT)
def _kept_lines(cache_owner: str, lexicon: Lexicon, text: str | None) -> LexedLines:
    return LexedLines(lexicon, [] if text is None else text.split("\n"))


def is_plain(lexicon: Lexicon, line: str) -> bool:
    """Tells whether this is a line whose indent shows its depth, unlike a comment or a preprocessor directive."""
    return is_code(lexicon, line) and not line.lstrip().startswith(("*", "/*", "#"))


def needed_rows(lines: Sequence[str], states: Sequence[LexerState], is_offside: bool) -> list[int]:
    """Picks the rows that a parser gets: those near the end, and the headers of the blocks that enclose them.

    Finished statements far above the cursor would slow the parser, and their errors would mislead it.
    """

    def is_boundary(row: int) -> bool:
        state, line = states[row], lines[row]
        is_apart = not lines[row - 1].strip() or (end - row > 3 * _NEAR_LINES and (is_offside or state.last in ";})"))
        if state.literal is not None or not is_apart or not _STARTS.match(line):
            return False
        if is_offside:
            return state.starts_statement and state.last != ":" and indent_of(line) in state.blocks and "#" not in line
        if state.brackets:
            return state.brackets[-1].closer == "}" and state.last in ";}"
        return not indent_of(line) and state.last not in "=,"

    def header_end(row: int) -> int:
        if not is_offside:
            return states[row].brackets[-1].point[0] + 1 if states[row].brackets else 0
        depth = len(indent_of(lines[row]))
        outer = (at for at in range(row, 0, -1) if states[at].last == ":" and len(states[at].indent) < depth)
        return next((at for at in outer if states[at].starts_statement), 0) if depth else 0

    rows: list[int] = []
    end, last = len(lines), states[-1].last_point[0]
    while end:
        # At the top level, one statement is enough. Inside a block, an `else` or a `case` may need the lines before.
        starts = (row for row in range(last, 0, -1) if end - row > _NEAR_LINES or not indent_of(lines[row]))
        start = next(filter(is_boundary, starts), 0)
        rows[:0] = range(start, end)
        end = header_end(start) if start else 0
        last = end - 1
    return rows
