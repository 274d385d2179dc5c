"""Splits a few lines of code into tokens. A string, a comment and a line break are one token each.

Each line is lexed by itself, so a string or a comment of several lines is not recognised. The tree can tell those.
"""

import re
from collections.abc import Iterator, Sequence
from functools import cached_property, lru_cache

from ..languages.language import Language
from ..text import Point
from .lexer import LexerState, lex
from .lexicon import lexicon_of

NEWLINE = "\n"
OPENERS, CLOSERS = frozenset("([{"), frozenset(")]}")
_SEVERAL_WORDS = re.compile(r"[^\W_]_[^\W_]|[a-z][A-Z]|^_[^\W_]")
_WORD_OR_MARK = re.compile(r"\w+|\S")
_CODE_TOKEN = re.compile(r"[^\W\d][\w$]*|\d[\w.]*|[=!<>]==?|[-=]>|::|&&|\|\||[-+*/:|&]=|\S")


class Tokens:
    def __init__(self, language: Language, lines: Sequence[str], row: int = 0) -> None:
        """`row` is that of the first line. The text gets a line break at each end, so every line is between two."""
        self.text, self._row = "\n".join(["", *lines, ""]), row - 1
        self.texts, self.spans, self._comments = [NEWLINE], [(0, 1)], set[int]()
        offset = 1
        for line in lines:
            for start, end, is_comment in _tokens_in(language.name, line):
                if is_comment:
                    self._comments.add(len(self.texts))
                self.texts.append(line[start:end])
                self.spans.append((offset + start, offset + end))
            offset += len(line) + 1
            if line.strip():
                self.texts.append(NEWLINE)
                self.spans.append((offset - 1, offset))
            else:  # A blank line is a part of the line break before it.
                self.spans[-1] = self.spans[-1][0], offset

    def is_comment(self, index: int) -> bool:
        return index in self._comments

    def between(self, start: int, stop: int) -> str:
        """Gives the text of these tokens, with the white space that is between them."""
        return self.text[self.spans[start][0] : self.spans[stop - 1][1]] if start < stop else ""

    def gap(self, index: int) -> str:
        """Gives the white space before a token."""
        return self.text[self.spans[index - 1][1] : self.spans[index][0]]

    def indent(self, index: int) -> str:
        """Gives the indentation of a token's line."""
        return self.gap(next(at for at in range(index, 0, -1) if self.texts[at - 1] == NEWLINE))

    def point(self, offset: int) -> Point:
        return self._row + self.text.count("\n", 0, offset), offset - self.text.rfind("\n", 0, offset) - 1

    def opener_of(self, index: int) -> int | None:
        """Finds the bracket that is open just before a token."""
        return self._openers[index]

    def items(self, start: int) -> Iterator[range]:
        """Yields the items of a list that starts at this token, such as a call's arguments, without line breaks."""
        opener, first = self.opener_of(start), start
        for at in range(start, len(self.texts)):
            if self.opener_of(at) == opener and (self.texts[at] == "," or self.texts[at] in CLOSERS):
                item = range(first + (self.texts[first] == NEWLINE), at - (self.texts[at - 1] == NEWLINE))
                if item:
                    yield item
                if self.texts[at] != ",":
                    return
                first = at + 1

    @cached_property
    def _openers(self) -> list[int | None]:
        openers: list[int | None] = []
        stack: list[int] = []
        for at, text in enumerate(self.texts):
            openers.append(stack[-1] if stack else None)
            if text in OPENERS:
                stack.append(at)
            elif text in CLOSERS and stack:
                stack.pop()
        return openers


def words(lines: Sequence[str]) -> list[str]:
    """Splits code or prose into words and marks, those in strings and comments too."""
    return _WORD_OR_MARK.findall("\n".join(lines))


def is_word(token: object) -> bool:
    return isinstance(token, str) and token.replace("$", "_").isidentifier() and token != "$"


def is_distinctive(name: str) -> bool:
    """A name of several words, such as `page_size`, is unlikely to mean two things."""
    return is_word(name) and _SEVERAL_WORDS.search(name) is not None


def unpaired(tokens: Sequence[str]) -> tuple[int, int]:
    """Counts the closing brackets that have no partner among these tokens, and then the opening ones."""
    closers = depth = 0
    for token in tokens:
        closers += token in CLOSERS and not depth
        depth = max(0, depth + (token in OPENERS) - (token in CLOSERS))
    return closers, depth


@lru_cache(4096)
def _tokens_in(language: str, line: str) -> tuple[tuple[int, int, bool], ...]:
    """Gives each token's start and end, and whether it is a comment."""
    tokens: list[tuple[int, int, bool]] = []
    at = 0
    for literal in (*lex(lexicon_of(language), LexerState(), line).literals, None):
        code = _CODE_TOKEN.finditer(line, at, literal.start if literal else len(line))
        tokens += [(token.start(), token.end(), False) for token in code]
        if literal is not None:
            tokens.append(literal)
            at = literal.end
    return tuple(tokens)
