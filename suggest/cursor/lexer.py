"""Follows brackets, strings, comments and indentation a line at a time. Unlike a parser, it takes any text."""

import re
from typing import NamedTuple

from ...text import Point
from .lexicon import Lexicon, LiteralKind

CLOSERS = {"(": ")", "[": "]", "{": "}"}
_MAX_DEPTH = 100

# These keywords cannot appear inside brackets, so they end any bracket that was left open above.
_PYTHON_STATEMENT = re.compile(r"\s*(?:assert|class|def|del|elif|except|import|pass|raise|return|try|while|with)\b")


class Bracket(NamedTuple):
    closer: str
    point: Point
    indent: str  # of the statement that opened it


class Closer(NamedTuple):
    """The place where a bracket, a string or a block comment closes."""

    column: int
    opened: Point | None  # None for a closer that matches nothing


class LexerState(NamedTuple):
    """The lexer's state between two lines."""

    row: int = 0
    brackets: tuple[Bracket, ...] = ()
    literal: LiteralKind | None = None  # the string or block comment that is open
    literal_point: Point = (-1, 0)
    indent: str = ""  # of the last statement
    blocks: tuple[str, ...] = ()  # the indents of the blocks that the last statement is in
    last: str = ""  # the last character of code
    last_point: Point = (-1, 0)

    @property
    def starts_statement(self) -> bool:
        return not self.brackets and self.literal is None and self.last != "\\"


class LexedLine(NamedTuple):
    state: LexerState
    ends: list[Closer]
    abandoned: int  # brackets that a `}` ended although they were never closed, as in `{ f( }`
    comment_column: int | None
    unclosed_column: int | None  # of a string that should have ended on this line


def indent_of(line: str) -> str:
    return line[: len(line) - len(line.lstrip(" \t"))]


def is_code(lexicon: Lexicon, line: str) -> bool:
    text = line.strip()
    return bool(text) and not (lexicon.line_comment and text.startswith(lexicon.line_comment))


def lex(lexicon: Lexicon, state: LexerState, line: str) -> LexedLine:
    row, brackets, literal, literal_point, indent, blocks, last, last_point = state
    if literal is None and last != "\\" and is_code(lexicon, line):
        indent = indent_of(line)
        if brackets and lexicon.is_python and _PYTHON_STATEMENT.match(line):
            brackets = ()
        if not brackets:
            blocks = (*(block for block in blocks if len(block) < len(indent)), indent)

    ends: list[Closer] = []
    at, abandoned, comment_column, unclosed_column = 0, 0, None, None
    while True:
        if literal is not None:
            if (close := literal.end(line, at)) is None:
                if not literal.is_multiline and not line.endswith("\\"):
                    literal, unclosed_column = None, literal_point[1] if literal_point[0] == row else 0
                break
            ends.append(Closer(close, literal_point))
            at = close + len(literal.closer)
            if not literal.is_comment:
                last, last_point = line[at - 1], (row, at - 1)
            literal = None

        token = lexicon.tokens.search(line, at)
        if code := line[at : len(line) if token is None else token.start()].rstrip():
            last, last_point = code[-1], (row, at + len(code) - 1)
        if token is None:
            break
        (start, at), text = token.span(), token[0]
        if token.lastgroup == "comment":
            comment_column = start
            break
        if text != "/*":
            last, last_point = text[-1], (row, at - 1)
        if token.lastgroup == "opener":
            literal, literal_point = lexicon.literal(text), (row, start)
        elif token.lastgroup == "whole":
            ends.append(Closer(at - 1, (row, start)))
        elif text in CLOSERS:
            brackets = (*brackets[-_MAX_DEPTH:], Bracket(CLOSERS[text], (row, start), indent))
        elif (depth := depth_closed(brackets, text)) is None:
            ends.append(Closer(start, None))
        else:
            ends.append(Closer(start, brackets[depth].point))
            abandoned += len(brackets) - depth - 1
            indent, brackets = brackets[depth].indent, brackets[:depth]
    after = LexerState(row + 1, brackets, literal, literal_point, indent, blocks, last, last_point)
    return LexedLine(after, ends, abandoned, comment_column, unclosed_column)


def depth_closed(brackets: tuple[Bracket, ...], closer: str) -> int | None:
    """Finds the open bracket that `closer` closes. A `}` may skip up to three unclosed brackets inside it."""
    reach = range(len(brackets) - 1, -1, -1)[: 4 if closer == "}" else 1]
    return next((depth for depth in reach if brackets[depth].closer == closer), None)
