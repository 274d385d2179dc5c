"""Tells whether an insertion adds a syntax error, by comparing the file's errors with and without it."""

import re
from collections.abc import Callable, Sequence
from enum import IntEnum
from functools import cached_property, partial

from ...syntax.errors import allowing_newer, syntax_errors
from ...syntax.lexer import LexerState, closers_of, indent_of
from ...syntax.lexicon import found
from .cursor import Cursor

_RECOVERY_LINES = 2  # An error this soon after another may be caused by it.
_MAX_BYTES = 30_000  # We give up past this size, which only minified or generated code reaches.
_LAST_WORD = re.compile(r"\w*$")


class Verdict(IntEnum):
    BROKEN = 0
    UNFINISHED = 1  # right so far, but it needs more
    UNKNOWN = 2  # there is no grammar, or the errors are not the insertion's
    CLEAN = 3


class Syntax:
    def __init__(self, cursor: Cursor) -> None:
        self._cursor, self._grammar = cursor, cursor.language.grammar
        self._parser = _Parser(cursor, partial(syntax_errors, cursor.language))
        self._own_parser = self._own(is_strict=False)

    def verdict(self, text: str, state: LexerState, judged_chars: int) -> Verdict:
        """Judges `text` at the cursor. Anything after `judged_chars` was cut off mid-token, and is not judged."""
        cursor = self._cursor
        is_in_literal = state.literal is not None and state.literal_point < cursor.point and not state.literal.nested
        if self._grammar is None or is_in_literal:  # Only a string with code nested in it can be wrong.
            return Verdict.UNKNOWN
        verdict = self._parser.verdict(text, state, judged_chars)
        if self._grammar.is_partial or (verdict is Verdict.BROKEN and self.is_near_macro(text)):
            return max(verdict, Verdict.UNKNOWN)
        if self._own_parser is None or verdict is Verdict.BROKEN or judged_chars < len(text):
            return verdict
        stricter = self._own_parser.verdict(text, state, judged_chars)
        return min(verdict, stricter) if stricter < Verdict.UNKNOWN else verdict

    @property
    def parses_cleanly(self) -> bool | None:
        """Tells whether the text near the cursor parses as it stands, or gives None if that cannot be told."""
        errors = (self._own(is_strict=True) or self._parser).old_errors
        return None if errors is None else not errors

    def fails_at(self, text: str, offsets: Sequence[int]) -> bool:
        """Tells whether there is an error within `text`, or at one of these byte offsets into the suffix."""
        cursor, grammar, size = self._cursor, self._grammar, len(text.encode())
        if grammar is None or grammar.is_partial:
            return False
        if any(at < -len(cursor.head.encode()) for at in self._parser.old_errors or ()):
            return False  # The parser is lost before it gets here.
        state = cursor.lex_after(text + cursor.rest).state
        return any(0 <= at < size or at - size in offsets for at in self._parser.errors(text, state) or ())

    def is_near_macro(self, text: str = "") -> bool:
        cursor, grammar = self._cursor, self._grammar
        if grammar is None or not grammar.macro:
            return False
        lines = "\n".join([*cursor.above[-2:], cursor.head + text + cursor.rest])
        headers = (cursor.above[bracket.point[0]] for bracket in cursor.state.brackets)
        return found(grammar.macro, lines) or any(found(grammar.macro_header, header) for header in headers)

    def _own(self, is_strict: bool) -> "_Parser | None":
        if self._grammar is None or (own_parser := self._grammar.own_parser) is None:
            return None
        find_errors = partial(allowing_newer, self._cursor.language, lambda source: own_parser(source, is_strict))
        return _Parser(self._cursor, find_errors, finds_one=True)


class _Parser:
    def __init__(
        self, cursor: Cursor, find_errors: Callable[[bytes], list[int] | None], finds_one: bool = False
    ) -> None:
        self._cursor, self._find_errors, self._finds_one = cursor, find_errors, finds_one

    @cached_property
    def _before(self) -> bytes:
        cursor, grammar = self._cursor, self._cursor.language.grammar
        text = "\n".join([*(cursor.above[row] for row in cursor.upper.parsed_rows), cursor.head])
        preamble = grammar.preamble if grammar else ""
        return (text if preamble.strip() in text else preamble + text).encode()

    def verdict(self, text: str, state: LexerState, judged_chars: int) -> Verdict:
        cursor, errors = self._cursor, self.errors(text, state)
        if not errors:
            return Verdict.UNKNOWN if errors is None else Verdict.CLEAN
        first, old = errors[0], self.old_errors
        if first < -len(cursor.head.encode()):
            return Verdict.UNKNOWN
        # An existing error earlier on the line is not ours, unless it is in the word that the insertion finishes.
        if first < -len(_LAST_WORD.findall(cursor.head[-100:])[0].encode()) and (old is None or first in old):
            return Verdict.UNKNOWN
        if first < len(text[:judged_chars].rstrip().encode()) and text[:judged_chars].strip():
            return Verdict.BROKEN
        beyond, rest = first - len(text.encode()), len(cursor.rest.rstrip().encode())
        if old is None:
            return Verdict.UNKNOWN
        if rest and beyond < rest:
            is_at_junction = beyond <= len(indent_of(cursor.rest))
            if beyond in old and not is_at_junction:
                return Verdict.UNKNOWN
            is_open_ended = text.rstrip().endswith((*"+-*/%=<&|.,", " >"))
            return Verdict.UNFINISHED if is_at_junction and is_open_ended and old else Verdict.BROKEN
        if beyond < 0:
            return Verdict.UNFINISHED
        if old and old[0] <= beyond and (rest or not self._parses_without_line):
            # An old error beyond the next line of code has nothing to do with us.
            is_far = cursor.next_code and cursor.next_code.encode() in cursor.suffix.encode()[rest:beyond]
            return Verdict.CLEAN if is_far and beyond in old else Verdict.UNKNOWN
        # The code below parsed before, and now does not. The insertion is broken, unless it is merely unfinished.
        is_closable = self._errors_near(f"{text}{cursor.rest}\n{closers_of(state.brackets)}") == []
        is_over = is_closable and state.last not in "{([:," and not state.opens_block and not state.is_continued
        if not is_over or cursor.has_own_opener(state):
            return Verdict.UNFINISHED
        lacks_mark = not rest and any(self.errors(text + mark, state) == [] for mark in ";,")
        return Verdict.UNFINISHED if lacks_mark else Verdict.BROKEN

    @cached_property
    def _parses_without_line(self) -> bool:
        """Tells whether the file parses without the cursor's line, which is half typed and so an error itself."""
        cursor = self._cursor
        if cursor.whole_line.state.brackets != cursor.state.brackets:
            return False
        blank = Cursor(cursor.prefix.removesuffix(cursor.head), cursor.suffix[len(cursor.rest) :], cursor.language.name)
        return _Parser(blank, self._find_errors, self._finds_one).old_errors == []

    @cached_property
    def old_errors(self) -> list[int] | None:
        return self.errors("", self._cursor.whole_line.state)

    def errors(self, text: str, state: LexerState) -> list[int] | None:
        suffix, is_cut = self._cursor.parsed_suffix(state)
        if is_cut and "\n" in suffix.rstrip() and self._could_go_on(text + suffix, state):
            return []
        errors = self._errors_near(text + suffix)
        seen = len((text + suffix.rstrip().rpartition("\n")[0]).encode())  # Our own cut may break the last line.
        return [at for at in errors if at < seen] if errors and is_cut and "\n" in suffix.rstrip() else errors

    def _could_go_on(self, after: str, state: LexerState) -> bool:
        """Tells whether a cut text parses once its brackets are closed."""
        source = self._before + f"{after}\n{self._cursor.closers_after_parsed(state)}\n".encode()
        return not self._finds_one and len(source) <= _MAX_BYTES and self._find_errors(source) == []

    def _errors_near(self, after: str) -> list[int] | None:
        """Gives the errors' byte offsets from the cursor, leaving out those well above it."""
        before, source = self._before, self._before + after.encode()
        if len(source) > _MAX_BYTES or (errors := self._find_errors(source)) is None:
            return None
        near = [at for at in errors if self._finds_one or len(before[at:].split(b"\n")) <= _RECOVERY_LINES + 1]
        return [at - len(before) for at in near]
