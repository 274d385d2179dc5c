"""Follows brackets, strings, comments and indentation a line at a time. Unlike a parser, it takes any text.

Keyword pairs such as `do` and `end`, and tags such as `<p>` and `</p>`, count as brackets too.
"""

from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

import regex

from ..languages.language import LiteralKind
from ..text import Point
from .lexicon import START_TAG, Lexicon, compiled, found, literal_end

CLOSERS = {"(": ")", "[": "]", "{": "}"}
_MAX_DEPTH = 100
_HEADER_CHARS = 400  # Only the end of a longer line is searched for a header.


class Bracket(NamedTuple):
    closer: str  # such as `)`, `end` or `</p>`
    point: Point
    indent: str  # of the statement that opened it


class Closer(NamedTuple):
    """The place where a bracket, a string or a block comment closes."""

    column: int
    text: str  # spelled as in `Bracket.closer`
    opened: Point | None  # None for a closer that matches nothing


class LexerState(NamedTuple):
    """The lexer's state between two lines."""

    row: int = 0
    brackets: tuple[Bracket, ...] = ()
    literal: LiteralKind | None = None  # the string or block comment that is open
    literal_point: Point = (-1, 0)  # where the latest one opened
    indent: str = ""  # of the last statement
    blocks: tuple[str, ...] = ()  # the indents of the blocks that the last statement is in
    last: str = ""  # the last character of code
    last_point: Point = (-1, 0)
    opens_block: bool = False  # The last line of code is a header, such as `if a:`, so an indented body follows.
    is_continued: bool = False  # The last line of code ends in a mark, such as `\`, that joins the next to it.
    needs_tab: bool = False  # A next line that is indented must begin with a tab, as in a makefile's rule.
    text_floor: str | None = None  # Lines deeper than this are text, as after YAML's `run: |`.

    @property
    def is_in_text(self) -> bool:
        return self.literal is not None or self.text_floor is not None

    @property
    def starts_statement(self) -> bool:
        return not self.brackets and self.literal is None and not self.is_continued


class Literal(NamedTuple):
    """The part of a line that a string, a comment or an atom takes up."""

    start: int
    end: int
    is_comment: bool


class LexedLine(NamedTuple):
    state: LexerState
    ends: list[Closer]
    abandoned: int  # brackets that a `}` ended although they were never closed, as in `{ f( }`
    comment_column: int | None
    unclosed_column: int | None  # of a string that should have ended on this line
    literals: list[Literal]


def indent_of(line: str) -> str:
    return line[: len(line) - len(line.lstrip(" \t"))]


def is_code(lexicon: Lexicon, line: str) -> bool:
    text, comment = line.strip(), lexicon.language.line_comment
    return bool(text) and not (comment and text.startswith(comment))


def is_word(closer: str) -> bool:
    """Tells whether a bracket's closer is a keyword or a tag, rather than one character."""
    return len(closer) > 1


def is_block(closer: str) -> bool:
    """Tells whether a bracket usually holds whole lines, and closes at the indent where it opened."""
    return closer not in (")", "]")


def closers_of(brackets: Iterable[Bracket]) -> str:
    """Gives a text that closes these brackets, the innermost first."""
    return "".join("\n" * is_word(bracket.closer) + bracket.closer for bracket in reversed(list(brackets)))


def leading_closer(lexicon: Lexicon, line: str) -> str | None:
    """Gives the closer that a line begins with, such as `}` or `end`."""
    ends = lex(lexicon, LexerState(), line[:_HEADER_CHARS]).ends
    return next((end.text for end in ends[:1] if end.opened is None and end.column == len(indent_of(line))), None)


def depth_closed(brackets: tuple[Bracket, ...], closer: str) -> int | None:
    """Finds the open bracket that `closer` closes. The end of a block may skip some unclosed brackets inside it."""
    reach = _MAX_DEPTH if closer.startswith("</") else 4 if is_block(closer) else 1
    depths = range(len(brackets) - 1, -1, -1)[:reach]
    return next((depth for depth in depths if brackets[depth].closer == closer), None)


def is_ignored(lexicon: Lexicon, brackets: tuple[Bracket, ...], closer: str) -> bool:
    return bool(brackets) and (brackets[-1].closer, closer) in lexicon.ignored


def lex_lines(lexicon: Lexicon, state: LexerState, text: str) -> LexedLine:
    """Lexes a text of one or more lines, and gives the last."""
    *earlier, last = text.split("\n")
    for line in earlier:
        state = lex(lexicon, state, line).state
    return lex(lexicon, state, last)


def lex(lexicon: Lexicon, state: LexerState, line: str) -> LexedLine:
    return _LineLexer(lexicon, state, line).run()


class _LineLexer:
    def __init__(self, lexicon: Lexicon, before: LexerState, line: str) -> None:
        self._lexicon, self._language, self._before, self._line = lexicon, lexicon.language, before, line
        self._row, self._brackets = before.row, before.brackets
        self._indent, self._blocks = before.indent, before.blocks
        self._literal, self._literal_point = before.literal, before.literal_point
        self._heredoc: tuple[LiteralKind, Point] | None = None  # one that begins on the next line
        self._code_end = 0  # the column after the last character of code
        self._ends: list[Closer] = []
        self._literals: list[Literal] = []
        self._abandoned = 0
        self._comment_column: int | None = None
        self._unclosed_column: int | None = None

    def run(self) -> LexedLine:
        line, at = self._line, 0
        if self._literal is None and not self._before.is_continued and is_code(self._lexicon, line):
            self._start_statement()
        while (start := self._skip_literal(at)) is not None:
            token = self._lexicon.tokens.search(line, start)
            if code := line[start : len(line) if token is None else token.start()].rstrip():
                self._code_end = start + len(code)
            if token is None:
                break
            if (kind := self._lexicon.kind_of(token)) == "comment":
                self._comment_column = token.start()
                self._literals.append(Literal(token.start(), len(line), is_comment=True))
                break
            self._take(token, kind)
            at = token.end()
        if self._heredoc is not None and self._literal is None:
            self._literal, self._literal_point = self._heredoc
        columns = self._comment_column, self._unclosed_column
        return LexedLine(self._state(), self._ends, self._abandoned, *columns, self._literals)

    def _start_statement(self) -> None:
        language, line = self._language, self._line
        indent = indent_of(line)
        if language.list_marker and (marker := compiled(language.list_marker).match(line, len(indent))):
            indent += " " * len(marker[0])
        if self._brackets and language.offside and compiled(language.offside.statement).match(line):
            self._brackets = ()
        if not self._brackets:
            self._blocks = (*(block for block in self._blocks if len(block) < len(indent)), indent)
        self._indent = indent

    def _skip_literal(self, at: int) -> int | None:
        """Gives the column at which code goes on, or None if a literal takes the rest of the line."""
        if (literal := self._literal) is None:
            return at
        start = self._literal_point[1] if self._literal_point[0] == self._row else 0
        if (close := literal_end(literal, self._line, at)) is None:
            self._literals.append(Literal(start, len(self._line), literal.is_comment))
            if not literal.is_multiline and not self._line.endswith("\\"):
                self._literal, self._unclosed_column = None, start
            return None
        is_self_closing = literal.is_start_tag and self._line[at:close].endswith("/")
        # A void element, such as `<br/>`, has opened no bracket.
        if is_self_closing and self._brackets and self._brackets[-1].point == self._literal_point:
            self._close(self._brackets[-1].closer, close - 1)
        self._ends.append(Closer(close - is_self_closing, literal.closer, self._literal_point))
        self._literal, end = None, close + len(literal.closer)
        if not literal.is_start_tag:
            self._literals.append(Literal(start, end, literal.is_comment))
        if not literal.is_comment:
            self._code_end = end
        return end

    def _take(self, token: regex.Match[str], group: str) -> None:
        language, text, point = self._language, token[0], (self._row, token.start())
        kind, _, index = group.partition("_")
        if kind == "literal":
            literal = language.literals[int(index)]
            if "{name}" in literal.closer:
                literal = replace(literal, closer=_named(literal.closer, token))
            if literal.is_heredoc:
                self._heredoc = literal, point
            else:
                self._literal, self._literal_point = literal, point
            if literal.is_comment:
                return
        elif kind == "atom":
            self._ends.append(Closer(token.end() - 1, text[-1], point))
            self._literals.append(Literal(*token.span(), is_comment=False))
        elif kind in ("opener", "closer"):
            closer = _named(language.keyword_pairs[int(index)].closer, token)
            if not is_ignored(self._lexicon, self._brackets, closer):
                self._open(closer, point) if kind == "opener" else self._close(closer, token.start())
        elif kind != "bracket" and (tags := language.tags):
            name = token["name"].lower() if tags.ignores_case else token["name"]
            if kind == "starttag":
                self._literal, self._literal_point = START_TAG, point
            if name not in tags.void:
                self._open(f"</{name}>", point) if kind == "starttag" else self._close(f"</{name}>", token.start())
        elif text in CLOSERS:
            self._open(CLOSERS[text], point)
        elif not is_ignored(self._lexicon, self._brackets, text):
            self._close(text, token.start())
        self._code_end = token.end()

    def _open(self, closer: str, point: Point) -> None:
        self._brackets = (*self._brackets[-_MAX_DEPTH:], Bracket(closer, point, self._indent))

    def _close(self, closer: str, column: int) -> None:
        brackets = self._brackets
        if (depth := depth_closed(brackets, closer)) is None:
            self._ends.append(Closer(column, closer, None))
        else:
            self._ends.append(Closer(column, closer, brackets[depth].point))
            self._abandoned += len(brackets) - depth - 1
            self._indent, self._brackets = brackets[depth].indent, brackets[:depth]

    def _state(self) -> LexerState:
        language, before, row, end = self._language, self._before, self._row, self._code_end
        so_far = (row + 1, self._brackets, self._literal, self._literal_point, self._indent, self._blocks)
        if not end:
            unchanged = before.last, before.last_point, before.opens_block
            return LexerState(*so_far, *unchanged, False, before.needs_tab, before.text_floor)
        code = self._line[max(0, end - _HEADER_CHARS) : end]
        opens_pair = any(is_word(bracket.closer) and bracket.point[0] == row for bracket in self._brackets[-1:])
        is_header = opens_pair or (not code[-1].isspace() and found(language.header, code))
        is_in_rule = before.needs_tab and (before.is_continued or code.startswith("\t"))
        needs_tab = is_in_rule or (not before.is_continued and found(language.tab_header, code))
        is_continued = found(language.continuation, code[-4:])
        if (floor := before.text_floor) is not None and len(indent_of(self._line)) > len(floor):
            is_header = False
        else:
            floor = self._indent if found(language.text_header, code) else None
        return LexerState(*so_far, code[-1], (row, end - 1), is_header, is_continued, needs_tab, floor)


def _named(closer: str, token: regex.Match[str]) -> str:
    return closer.replace("{name}", token["name"]) if "{name}" in closer else closer
