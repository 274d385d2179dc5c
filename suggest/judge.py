"""Decides how much of a suggestion the user sees unasked: all of it, its sure start, or nothing."""

import asyncio
import re
from collections.abc import AsyncGenerator, Callable, Iterable
from contextlib import aclosing
from dataclasses import dataclass, replace
from functools import reduce
from itertools import islice

from ..engine.backend import Piece
from ..engine.streams import joined
from .cleanup.cleaner import Cleaner
from .cleanup.replacement import is_replaceable
from .cleanup.start_fitting import Fitted, fitted_start
from .cursor.completeness import leaves_syntax_error
from .cursor.cursor import Cursor
from .cursor.scope import Scope
from .outcome import Outcome, outcome_of
from .starts import MIN_KEYS, SureOutput, best_start, keys_in, repeated_starts

_MAX_TRIES = 8  # Each start that is tried costs a parse.
_MARKER_CHARS = 2  # as in `//` or `/*`
_FIRST_LINE = re.compile(r"\s*[^\n]*")


@dataclass(frozen=True)
class Judge:
    cursor: Cursor
    sure: SureOutput
    cleaner_at: Callable[[Cursor, Scope], Cleaner]
    may_replace: bool
    skips_comments: bool

    async def judged(self, cleaned: AsyncGenerator[Piece]) -> AsyncGenerator[Piece]:
        """Waits for the clean-up of the sure output, and yields one piece. If that has no text, it has a reason."""
        async with aclosing(cleaned):
            whole = reduce(joined, [piece async for piece in cleaned])
        yield await asyncio.to_thread(self._decide, whole.text, outcome_of(whole.finish))

    def _decide(self, text: str, outcome: Outcome) -> Piece:
        cursor, sure, shown = self.cursor, self.sure, Fitted(text, outcome.replaced)
        if text and sure.lacks_scores:
            return self._unscored(text, outcome)
        if text and not (sure.is_cut or outcome.replaced) and leaves_syntax_error(cursor, text):
            shown, outcome = Fitted(""), replace(outcome, empty_reason="unfinished")
        # A line that fails as a whole may still begin well.
        if sure.is_cut or (sure.has_scores and outcome.empty_reason in ("syntax", "unfinished")):
            shown, outcome = self._start(shown), replace(outcome, reason="length")
        elif sure.has_scores and outcome.reason == "stop" and "\n" not in text and is_replaceable(cursor):
            shown = self._with_closers(shown)
        if (first := self._first_of_chain(shown)) is not None:
            shown, outcome = first, replace(outcome, reason="length")
        if self.skips_comments and _begins_comment(cursor, shown.text):
            return Piece(finish=replace(outcome, replaced="", empty_reason="comment"))
        if not sure.has_scores or not (shown.text or sure.is_cut):
            return Piece(shown.text, finish=outcome)
        outcome = replace(outcome, replaced="", confidence=sure.confidence_in(shown.text))
        if not _is_worth_a_tab(shown):
            return Piece(finish=replace(outcome, empty_reason="unsure", withheld=shown.text))
        return Piece(shown.text, finish=replace(outcome, replaced=shown.replaced, empty_reason=None))

    def _unscored(self, text: str, outcome: Outcome) -> Piece:
        shown = self._first_fit(self.cursor, repeated_starts(self.cursor.prefix, text))
        if not _is_worth_a_tab(shown):
            return Piece(finish=replace(outcome, replaced="", empty_reason="unsure"))
        if self.skips_comments and _begins_comment(self.cursor, shown.text):
            return Piece(finish=replace(outcome, replaced="", empty_reason="comment"))
        return Piece(shown.text, finish=replace(outcome, reason="length", replaced=shown.replaced))

    def _start(self, cleaned: Fitted) -> Fitted:
        """Gives the lines that are whole, with the start of the next, or else the start of the first."""
        cursor, written = self.cursor, self.sure.text
        # A text that ends in white space has closed its block, and would leave the cursor outside it.
        if not (self.sure.has_whole_line and cleaned.text[-1:].strip()):
            return self._longest_fit(cursor, 0)
        if cursor.rest.strip() and "\n" not in cleaned.text:  # The clean-up has kept only what fits in the brackets.
            return max(cleaned, self._longest_fit(cursor, 0), key=lambda fitted: len(fitted.text))
        lines = written[: written.rstrip().rfind("\n")].rstrip()
        if cursor.rest.strip() or lines.split() != cleaned.text.split():
            return cleaned
        below = Cursor(cursor.prefix + cleaned.text, cursor.suffix, cursor.language.name)
        return Fitted(cleaned.text + self._longest_fit(below, len(lines)).text)

    def _first_of_chain(self, longest: Fitted) -> Fitted | None:
        """Gives a shorter start, if two Tabs would save more keys on average than one."""
        starts = [start for start in self.sure.starts_within(longest.text) if keys_in(start.text) >= MIN_KEYS]
        if not starts or (best := best_start(starts)) is starts[0]:
            return None
        if _FIRST_LINE.fullmatch(best.text):
            first = self._longest_fit(self.cursor, 0, len(best.text))
        else:
            same_words = r"\s*" + r"\s+".join(map(re.escape, best.text.split()))
            found = None if self.cursor.rest.strip() else re.match(same_words, longest.text)
            first = Fitted(found[0] if found else "")
        return first if _is_worth_a_tab(first) else None

    def _longest_fit(self, cursor: Cursor, offset: int, end: int | None = None) -> Fitted:
        """Tries the sure starts of the output's first line after `offset`, as far as `end`."""
        texts = (start.text[offset:] for start in self.sure.starts() if end is None or len(start.text) <= end)
        return self._first_fit(cursor, (text for text in texts if text.strip() and _FIRST_LINE.fullmatch(text)))

    def _first_fit(self, cursor: Cursor, texts: Iterable[str]) -> Fitted:
        for text in islice(texts, _MAX_TRIES):
            if fitted := fitted_start(cursor, text, self.cleaner_at, may_replace=self.may_replace):
                return fitted
        return Fitted("")

    def _with_closers(self, whole: Fitted) -> Fitted:
        """Takes in the closers that the model is sure of, so that the Tab also moves the cursor past them."""
        cursor = self.cursor
        fitted = self._longest_fit(cursor, 0)
        lines = (option.text + cursor.rest.removeprefix(option.replaced) for option in (whole, fitted))
        # An earlier start may have left a bracket or a string open. The clean-up would pair that with the wrong closer.
        has_open_bracket = any(bracket.point[0] == cursor.point[0] for bracket in cursor.whole_line.state.brackets)
        is_open = has_open_bracket or cursor.whole_line.unclosed_column is not None
        return fitted if fitted.text and (len(set(lines)) == 1 or is_open) else whole


def _begins_comment(cursor: Cursor, text: str) -> bool:
    """Tells whether the first thing that the text adds is a comment. Code with a comment after it is still offered."""
    first = text[: len(text) - len(text.lstrip()) + _MARKER_CHARS]
    return bool(text) and Cursor(cursor.prefix + first, "", cursor.language.name).is_in_comment


def _is_worth_a_tab(shown: Fitted) -> bool:
    keys = keys_in(shown.text)
    return keys >= MIN_KEYS and keys > len(shown.replaced)
