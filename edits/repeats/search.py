"""Finds the other places for a change that the user has made at least twice.

A place must have the old text, and also whatever surroundings all the examples share.
"""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise, takewhile
from typing import TypeVar

from ...languages.language import Language
from ...syntax.parsing import is_keyword
from ...syntax.snapshot import Snapshot
from ...syntax.tokens import CLOSERS, NEWLINE, OPENERS, Tokens, is_distinctive, is_word
from ..plan import MAX_LINE_CHARS
from .examples import CONTEXT_TOKENS, ROWS_AROUND, Example, Template, call_at
from .rewriting import Rewrite, rewrite_at

_MAX_ROWS_TRIED = 100
_RECEIVERS = ("self", "this", "cls", "Self")
_CONSTANTS = ("false", "nil", "null", "true", "undefined", "False", "None", "True")

_Shared = TypeVar("_Shared")


@dataclass(frozen=True)
class Repeat:
    examples: tuple[Example, ...]  # of one rewrite, the newest first
    left: tuple[str, ...]  # the tokens that must come before a place, the nearest first
    right: tuple[str, ...]
    callee: str | None  # the function whose brackets must be around it

    @classmethod
    def of(cls, examples: Sequence[Example]) -> "Repeat":
        # Old text that has a distinctive name needs little context.
        reach = 1 if any(map(is_distinctive, _tokens_in(examples[0].old))) else CONTEXT_TOKENS
        left = _common_start([example.left for example in examples])
        right = _common_start([example.right for example in examples])
        callee = _shared([example.call.name if example.call else None for example in examples])
        return cls(tuple(examples), left[:reach], right[:reach], callee)

    def loosened(self) -> "Repeat":
        """A change to a call is told by the function's name. What else the examples share may be mere chance."""
        old, new = self.examples[0].rewrite
        if self._changes_argument:
            return replace(self, left=_only(self.left, "("), right=_only(self.right, ")"))
        if old and new and any(is_word(token) and after == "(" for token, after in pairwise((*old, *self.right[:1]))):
            receiver = self.left[:2] if self.left[:1] == (".",) else ()
            return replace(self, left=receiver, right=_only(self.right, "("), callee=None)
        return self

    @property
    def _changes_argument(self) -> bool:
        old, new = self.examples[0].rewrite
        return self.callee is not None and not (old and new) and "," in (old or new)

    @cached_property
    def anchors(self) -> list[str]:
        """Lists the names and strings that every place must have. Marks and numbers alone would match too much."""
        tokens = _tokens_in((*self.examples[0].old, *self.left, *self.right, self.callee))
        return [token for token in tokens if is_word(token) or (token[0] in "\"'`" and len(token) > 3)]

    def is_anchored(self, language: Language) -> bool:
        """A whole line, a constant or an operator needs a name, since `try:` or `return 1` could be anywhere."""
        old, new = self.examples[0].rewrite
        is_line = not (old and new) and (old or new)[-1] == NEWLINE
        has_name = any(isinstance(part, int) or (is_word(part) and part not in _CONSTANTS) for part in old + new)
        is_value = old and not has_name
        common = (word for word in self.anchors if is_keyword(language, word) or word in (*_CONSTANTS, *_RECEIVERS))
        return bool(set(self.anchors) - set(common if is_line or is_value else ()))

    def rewrites(self, name: str, file: Snapshot, first_row: int, stop_row: int | None) -> Iterator[Rewrite]:
        """Yields the places from one row down to another. With no `stop_row`, it goes on from the top of the file."""
        anchor = min(self.anchors, key=lambda anchor: (file.text.count(anchor), anchor))
        rows = [row for row, line in enumerate(file.lines[:stop_row]) if anchor in line]
        first_index = bisect_left(rows, first_row)
        rows = rows[first_index:] + (rows[:first_index] if stop_row is None else [])
        seen: set[Rewrite] = set()
        for row in rows[:_MAX_ROWS_TRIED]:
            near = range(max(0, row - ROWS_AROUND), row + ROWS_AROUND + 1)
            if max(map(len, file.lines[near.start : near.stop])) <= MAX_LINE_CHARS:
                for rewrite in self._rewrites_in(name, file.tokens(near)):
                    (first, _), (last, _) = rewrite.place.start, rewrite.place.end
                    if rewrite not in seen and (first >= row - 1 or last >= row) and last < len(file.lines):
                        seen.add(rewrite)
                        yield rewrite

    def _rewrites_in(self, name: str, tokens: Tokens) -> Iterator[Rewrite]:
        example, texts, left = self.examples[0], tokens.texts, list(self.left[::-1])
        # A last argument may be followed by a comma and a line break, so the bracket is not part of the pattern.
        is_last_argument = self._changes_argument and self.right == (")",) and (example.old or example.new)[0] == ","
        right = () if is_last_argument else self.right
        pattern = (*example.old, *right)
        for start in range(max(1, len(left)), len(texts)):
            if pattern and isinstance(pattern[0], str) and texts[start] != pattern[0]:
                continue
            if texts[start - len(left) : start] != left or (found := _match(tokens, start, pattern)) is None:
                continue
            span = range(start, found[1] - len(right))
            if span.stop == len(texts) or (is_last_argument and not _ends_arguments(tokens, span)):
                continue
            if self._fits_call(tokens, start) and self._fits(tokens, span, found[0]):
                yield rewrite_at(name, example, tokens, span, found[0])

    def _fits_call(self, tokens: Tokens, at: int) -> bool:
        if self.callee is None:
            return True
        if (call := call_at(tokens, at)) is None or call.name != self.callee:
            return False
        calls = [example.call for example in self.examples if example.call]
        # `requests.get` is not `settings.get`, and an argument with no name has its position.
        if not is_distinctive(call.name) and _shared([other.receiver for other in calls]) not in (None, call.receiver):
            return False
        is_positional = self.anchors == [self.callee] and not {"=", ":"} & set(self.examples[0].new)
        return not is_positional or _shared([other.argument for other in calls]) in (None, call.argument)

    def _fits(self, tokens: Tokens, span: range, values: dict[int, range]) -> bool:
        example, texts = self.examples[0], tokens.texts
        # The examples may also share that they follow no dot, or that they begin no line.
        excluded = (".", NEWLINE) if not example.old or not is_word(example.old[0]) else (".",)
        if texts[span.start - 1] in excluded and all(other.left[0] != texts[span.start - 1] for other in self.examples):
            return False
        if example.old[:1] == (0,) and not self.left and not _is_operand(tokens, values[0]):
            return False
        if example.old == (0,) and not (self.left and self.right):
            return False
        is_between_arguments = example.new[:1] == (",",) and texts[span.start] in (",", ")")
        if not (example.old or self.left or self.right or is_between_arguments):
            return False
        return not _is_done(example, tokens, span.start, span.stop, values)


def _tokens_in(parts: Sequence[str | int | None]) -> list[str]:
    return [part for part in parts if isinstance(part, str)]


def _ends_arguments(tokens: Tokens, span: range) -> bool:
    following = (token for token in tokens.texts[span.stop : span.stop + 3] if token not in (",", NEWLINE))
    return tokens.texts[span.start - 1] not in ("(", ",", NEWLINE) and next(following, None) == ")"


def _only(context: tuple[str, ...], token: str) -> tuple[str, ...]:
    return (token,) if context[:1] == (token,) else ()


def _match(tokens: Tokens, at: int, pattern: Template) -> tuple[dict[int, range], int] | None:
    """Gives the variables' tokens and the end of the match. A variable takes the least that it can of one argument."""
    texts = tokens.texts
    for index, part in enumerate(pattern):
        if at >= len(texts) or (isinstance(part, str) and texts[at] != part):
            return None
        if isinstance(part, int):
            level = tokens.opener_of(at)
            for stop in range(at + 1, len(texts)):
                last = texts[stop - 1]
                if tokens.opener_of(stop - 1) == level and (last in (",", ";", NEWLINE) or last in CLOSERS):
                    return None
                if tokens.opener_of(stop) == level and (rest := _match(tokens, stop, pattern[index + 1 :])):
                    return {part: range(at, stop), **rest[0]}, rest[1]
            return None
        at += 1
    return {}, at


def _is_operand(tokens: Tokens, span: range) -> bool:
    """Tells whether the tokens are a whole chain such as `a.b(c).d`."""
    outer = [at for at in span if tokens.opener_of(at) == tokens.opener_of(span.start)]
    is_chain = all(
        tokens.texts[at] in (".", *OPENERS) or (is_word(tokens.texts[at]) and tokens.texts[at - 1] == ".")
        for at in outer[1:]
    )
    return is_chain and is_word(tokens.texts[span.start]) and tokens.texts[span.start - 1] != "."


def _is_done(example: Example, tokens: Tokens, start: int, stop: int, values: dict[int, range]) -> bool:
    """Tells whether the new text is already here. It may hold the old, as `await f()` holds `f()`."""
    texts = tokens.texts
    new = [
        text
        for part in example.new
        for text in ([part] if isinstance(part, str) else [texts[at] for at in values[part]])
    ]
    starts = range(max(0, stop - len(new)), start + 1)
    if len(new) > stop - start and any(texts[at : at + len(new)] == new for at in starts):
        return True
    if example.old == (0,):  # The variable may have matched text that is already wrapped.
        return _match(tokens, start, example.new) is not None
    opener, name = tokens.opener_of(start), next(filter(is_word, new), None)
    if example.swap and opener is not None and texts[stop] in ("=", ":"):  # The list may have that keyword already.
        return any(texts[item.start : item.start + 2] == [name, texts[stop]] for item in tokens.items(opener + 1))
    if example.old or opener is None or "," not in new:
        return False
    return any(texts[item.start] == name for item in tokens.items(opener + 1)) and "." not in new[:3]


def _common_start(sequences: Sequence[tuple[str, ...]]) -> tuple[str, ...]:
    return tuple(column[0] for column in takewhile(lambda column: len(set(column)) == 1, zip(*sequences, strict=False)))


def _shared(values: Sequence[_Shared]) -> _Shared | None:
    return values[0] if len(set(values)) == 1 else None
