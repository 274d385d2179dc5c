"""Finds all the secrets in a text. A keystroke changes one paragraph, so the others are not read again."""

import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import accumulate, pairwise
from zlib import crc32

from ..syntax.changes import common_ends
from .arguments import argument_secrets
from .assignments import named_secrets
from .formats import formatted_secrets
from .values import MASK_STEM, Span, is_plain, wordiness

# No rule looks across these line breaks. A private key may have a blank line after its header.
_PARAGRAPH_END = re.compile(r"\n(?:(?<=\n\n)|(?<=\}\n)|(?<=\},\n))(?![ \t]*[A-Za-z0-9+/]{40})")
_CACHED_CHARS, _CACHED_PARAGRAPHS = 8192, 8192
_PART_ROWS, _OVERLAP_ROWS = 32, 10
_OPEN_CHARS = 400  # of a text's end, which is read again for a secret that is not complete
# A closing quote, perhaps an operator such as `+`, and the string that carries the first one on.
_NEXT_STRING = re.compile(r"""(["'`])[ \t]*+(?:\.\.|[+.&\\_ ])*+\s{0,80}+[+.]?[ \t]*+[bru]?\1([^\s"'`]{4,}+)(?=\1)""")
_PIECE_CHARS = 12  # This much of a known secret is masked wherever it stands.
_EDGE_CHARS = 4  # And this much is, where a text begins or ends.
_SECTION_CHARS = 200  # A longer secret is looked for in sections, so that no comparison is long.
_MAX_ALIKE = 64  # Of the secrets that begin or end alike, only so many are tried.
_MAX_SEARCHES = 512


def find_secrets(text: str, owner: str = "") -> list[Span]:
    """The spans may overlap. What is cached for one `owner` never speeds up another, who could time that."""
    spans: list[Span] = []
    for offset, part in _parts(text):
        if found := _cached(part, owner) if len(part) <= _CACHED_CHARS else _scanned(part):
            spans += [(offset + start, offset + end) for start, end in found]
    return spans


def unfinished_secrets(text: str, end: int) -> list[Span]:
    """Finds a secret that stops short at `end`, because the user is still typing it or the text was cut there."""
    start = max(0, end - _OPEN_CHARS)
    start = max(start, text.rfind("\n", start, max(start, text.rfind("\n", start, end))) + 1)
    spans = _scanned(text[start:end], is_open=True)
    return [(start + first, end) for first, last in spans if start + last == end]


def secret_values(text: str, spans: Iterable[Span] | None = None) -> set[str]:
    """Gives the secrets that should be masked wherever else they stand. A password that is a common word is not."""
    values = (text[start:end] for start, end in (find_secrets(text) if spans is None else spans))
    return {value for value in values if len(value) >= 16 or (len(value) >= 6 and not is_plain(value))}


class KnownSecrets:
    """Finds secrets again where nothing shows what they are, whole or with one end cut off."""

    def __init__(self, values: Iterable[str]) -> None:
        self._values = {section for value in values for section in _sections(value)}
        self._short = {value for value in self._values if len(value) < _PIECE_CHARS}
        self._heads: dict[str, list[str]] = {}
        self._tails: dict[str, list[str]] = {}
        for value in sorted(self._values - self._short):
            self._heads.setdefault(value[:_PIECE_CHARS], []).append(value)
            self._tails.setdefault(value[-_PIECE_CHARS:], []).append(value)

    def spans(self, text: str) -> Iterator[Span]:
        for at, piece in _occurrences(text, self._short):
            if not (_is_glued(text, at) or _is_glued(text, at + len(piece))):
                yield at, at + len(piece)
        done = 0  # the end of the last span
        for at, piece in sorted(_occurrences(text, self._heads.keys() | self._tails.keys())):
            for value in self._heads.get(piece, ())[:_MAX_ALIKE] if at >= done else ():
                length = common_ends(value, text[at : at + len(value)])[0]
                if length == len(value) or wordiness(value[:length]) < 0.7:
                    done = at + length
                    yield at, done
            end = at + _PIECE_CHARS
            for value in self._tails.get(piece, ())[:_MAX_ALIKE] if end > done else ():
                length = common_ends(value[::-1], text[max(0, end - len(value)) : end][::-1])[0]
                if length == len(value) or wordiness(value[-length:]) < 0.7:
                    done = end
                    yield end - length, end

    def at_edges(self, text: str, end: int) -> Iterator[Span]:
        """Finds a few characters of a secret at the text's start, or just before `end`."""
        for value in self._values:
            for length in range(_EDGE_CHARS, min(_PIECE_CHARS, len(value))):
                if text.startswith(value[-length:]) and not is_plain(value[-length:]):
                    yield 0, length
                if text.endswith(value[:length], 0, end) and wordiness(value[:length]) < 0.5:
                    yield end - length, end


def _sections(value: str) -> list[str]:
    """The last section overlaps the one before it, so that none is short enough to occur by chance."""
    starts = range(0, len(value) - _SECTION_CHARS, _SECTION_CHARS)
    return [*(value[start : start + _SECTION_CHARS] for start in starts), value[-_SECTION_CHARS:]]


def _parts(text: str) -> Iterator[tuple[int, str]]:
    """Yields the paragraphs with their offsets. A long one is cut into parts that overlap."""
    offset = 0
    for paragraph in _PARAGRAPH_END.split(text):
        if len(paragraph) <= _CACHED_CHARS or "--BEGIN " in paragraph:
            yield offset, paragraph
        else:
            # The lines' own text chooses the cuts, so that they stay in place when a line is added above.
            lines = paragraph.split("\n")
            starts = [0, *accumulate(len(line) + 1 for line in lines)]
            cuts = [row for row, line in enumerate(lines) if crc32(line.encode(errors="replace")) % _PART_ROWS == 0]
            for first, stop in pairwise(sorted({0, *cuts, len(lines)})):
                start = starts[max(0, first - _OVERLAP_ROWS)]
                yield offset + start, paragraph[start : starts[stop] - 1]
        offset += len(paragraph) + 1


@lru_cache(_CACHED_PARAGRAPHS)
def _cached(paragraph: str, owner: str) -> tuple[Span, ...]:
    """`owner` is only a part of the cache's key."""
    return _scanned(paragraph)


def _scanned(text: str, *, is_open: bool = False) -> tuple[Span, ...]:
    spans = {*formatted_secrets(text, is_open), *named_secrets(text, is_open), *argument_secrets(text)}
    for _, end in sorted(spans):  # A long secret may be written as several strings in a row.
        while (more := _NEXT_STRING.match(text, end)) and wordiness(more[2]) < 0.6 and more.span(2) not in spans:
            if sum(map(str.isalnum, more[2])) < 4:
                break
            spans.add(more.span(2))
            end = more.end(2)
    return tuple((start, end) for start, end in sorted(spans) if start < end and MASK_STEM not in text[start:end])


def _occurrences(text: str, wanted: set[str]) -> Iterator[tuple[int, str]]:
    """A search for each string is faster, until there are so many that it pays to look each place up."""
    if len(wanted) <= _MAX_SEARCHES:
        for piece in wanted:
            at = -1
            while (at := text.find(piece, at + 1)) >= 0:
                yield at, piece
        return
    for length in set(map(len, wanted)):
        yield from ((at, text[at : at + length]) for at in range(len(text)) if text[at : at + length] in wanted)


def _is_glued(text: str, at: int) -> bool:
    """Tells whether the place is inside a word. The `n` of `\\n` is no part of one."""
    return 0 < at < len(text) and text[at - 1 : at + 1].isalnum() and text[at - 2 : at - 1] != "\\"
