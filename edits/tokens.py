"""Splits a few lines of code into tokens. A string, a comment and a line break are one token each."""

from collections.abc import Iterator, Sequence
from functools import cache, cached_property

import regex

from ..languages.language import Language
from ..text import Point

NEWLINE = "\n"
OPENERS, CLOSERS = frozenset("([{"), frozenset(")]}")
WORD = r"[^\W\d][\w$]*"
_SEVERAL_WORDS = regex.compile(r"[^\W_]_[^\W_]|\p{Ll}\p{Lu}|^_[^\W_]")
_OTHER_TOKENS = (WORD, r"\d[\w.]*", r"[=!<>]==?|[-=]>|::|&&|\|\||[-+*/:|&]=|\S")


class Tokens:
    def __init__(self, language: Language, lines: Sequence[str], row: int = 0) -> None:
        """`row` is that of the first line. The text gets a line break at each end, so every line is between two."""
        self.text, self._row = "\n".join(["", *lines, ""]), row - 1
        found = list(_pattern(language).finditer(self.text))
        self.texts = [NEWLINE if token.lastgroup == "newline" else token[0] for token in found]
        self.spans = [token.span() for token in found]
        self._found = found

    def is_comment(self, index: int) -> bool:
        return self._found[index]["comment"] is not None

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


@cache
def _pattern(language: Language) -> regex.Pattern[str]:
    """A string or comment of several lines is not recognised here. The syntax tree rules those out afterwards."""
    line_comment = language.comment_pattern or regex.escape(language.line_comment)
    comments, strings = [f"(?:{line_comment}).*"] * bool(line_comment), [language.atoms] * bool(language.atoms)
    for kind in language.literals:
        if "{name}" not in kind.closer and not kind.is_heredoc and not kind.is_optional_closer:
            inside = r"(?:\\.|[^\\\n])" if kind.has_escapes else "."
            (comments if kind.is_comment else strings).append(f"(?:{kind.opener}){inside}*?{regex.escape(kind.closer)}")
    named = (r"(?P<newline>\n(?:[ \t]*\n)*)", f"(?P<comment>{'|'.join(comments) or '(?!)'})")
    return regex.compile("|".join((*named, *(f"(?:{one})" for one in (*strings, *_OTHER_TOKENS)))))
