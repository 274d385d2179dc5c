"""A place where a suggestion is wanted, and how one that was made there fits after more typing."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from ...protocol import PREFIX_CHARS, SUFFIX_CHARS, Suggestion
from ...text import Point, has_in_order
from ..document import TextDocument

NEAR_CHARS = 1000  # This much text on each side of the cursor is compared.
_NEAR_ROWS = 100
_MAX_CLOSERS = 8
_CLOSERS = tuple(")]}\"'`")


@dataclass(frozen=True)
class Query:
    """A cursor position, and the text around it at the time of a request."""

    document: TextDocument
    point: Point
    prefix: str
    suffix: str
    indent: str | None = None
    rows_ahead: int = 0  # the lines at the end of `prefix` that are suggested but not typed yet
    may_replace: bool = False  # A suggestion may replace the rest of the line.
    is_inline: bool = True  # False for the completion menu

    @classmethod
    def between(cls, start: Point, end: Point, document: TextDocument, earlier_cells: str) -> "Query":
        """Gives the query for text that will stand in place of this range."""
        suffix = document.after(end, SUFFIX_CHARS)
        if document.language.is_commit_message:  # Git's notes below it may have the diff of an excluded file.
            suffix = suffix.partition(f"\n{document.language.line_comment}")[0]
        return cls(document, start, earlier_cells + document.before(start, PREFIX_CHARS), suffix)

    @property
    def rest(self) -> str:
        """Gives the rest of the cursor's line."""
        return self.suffix.partition("\n")[0]

    def allows(self, suggestion: Suggestion) -> bool:
        """Tells whether the editor can apply the suggestion, and would keep every character of the user's."""
        replaced = suggestion.replaced
        is_kept = self.rest.startswith(replaced) and has_in_order(suggestion.text, replaced)
        return not replaced or (self.may_replace and is_kept)

    def after(self, text: str) -> "Query":
        """Gives the query as it would be with `text` typed at the cursor."""
        (row, column), (*above, last) = self.point, text.split("\n")
        point = (row + len(above), len(last) if above else column + len(last))
        return replace(self, point=point, prefix=self.prefix + text, rows_ahead=self.rows_ahead + len(above))


@dataclass(frozen=True)
class Offer:
    """A suggestion's text, and the query that it answered."""

    query: Query
    text: str
    replaced: str = ""  # as in `Suggestion`

    def accepted(self) -> Query:
        return replace(self.query.after(self.text), suffix=self.query.suffix.removeprefix(self.replaced))

    def leads_to(self, now: Query) -> bool:
        """Tells whether accepting the offer would give the document and the cursor of `now`."""
        return Offer(self.accepted(), "").remainder(now) is not None

    def is_near(self, document: TextDocument, row: int) -> bool:
        return document is self.query.document and self.query.point[0] <= row <= self.accepted().point[0] + 1

    def typed_since(self, now: Query) -> str | None:
        """Gives what stands between the offer's cursor and that of `now`, if the user has simply typed on."""
        then = self.query
        if now.document is not then.document or not then.point <= now.point <= (then.point[0] + _NEAR_ROWS, 0):
            return None
        typed = now.document.snapshot.between(then.point, now.point)
        return typed if now.prefix.endswith(then.prefix[-NEAR_CHARS:] + typed) else None

    def remainder(self, now: Query) -> Suggestion | None:
        """Gives what is still needed to make the same document, or None if the user has typed something else."""
        then, text = self.query, self.text
        lines, rows = text.split("\n"), now.point[0] - then.point[0]
        if now.document is not then.document or now.indent != then.indent or not 0 <= rows < len(lines):
            return None
        typed = sum(len(line) + 1 for line in lines[:rows]) + now.point[1] - (0 if rows else then.point[1])
        if not 0 <= typed <= len(text) or not now.prefix.endswith(then.prefix[-NEAR_CHARS:] + text[:typed]):
            return None
        # The text stands in for what it replaces, and for the brackets and quotes that the editor has closed since.
        following = self.accepted().suffix[:NEAR_CHARS]
        counts = range(len(self.replaced) + _MAX_CLOSERS + 1 if typed or text else 1)
        covered = (now.suffix[:count] for count in counts if now.suffix[count : count + NEAR_CHARS] == following)
        return next(filter(None, (self._in_place_of(closers, text[typed:], now) for closers in covered)), None)

    def is_being_typed(self, uri: str, rows: Sequence[int]) -> bool:
        """Tells whether, after an edit of these rows, the document differs only by a start of the offered text."""
        document, accepted, text = self.query.document, self.accepted(), self.text
        own_rows = range(self.query.point[0], min(accepted.point[0] + 1, len(document.lines)))
        if uri != document.uri or any(row not in own_rows for row in rows):
            return False
        now, suffix = document.after(self.query.point, len(text) + NEAR_CHARS), accepted.suffix[:NEAR_CHARS]
        counts = (count for count in range(len(text) + 1) if now[count : count + NEAR_CHARS] == suffix)
        return any(text.startswith(now[:count].rstrip(")]}\"'" + self.replaced)) for count in counts)

    def _in_place_of(self, closers: str, untyped: str, now: Query) -> Suggestion | None:
        """Gives a suggestion that turns the `closers` after the cursor into `untyped`, if there is one."""
        # The editor may also have closed a bracket that the offer leaves open. That closer stays.
        if not self.replaced or not closers.endswith(self.replaced):
            while closers[-1:] in _CLOSERS and not has_in_order(untyped, closers):
                closers = closers[:-1]
        replacement = Suggestion(text=untyped, replaced=closers)
        is_from_user = not self.replaced.endswith(closers) and re.search(r"[\w\n]", closers.removesuffix(self.replaced))
        can_replace = closers not in ("", untyped) and not is_from_user and now.allows(replacement)
        # An insertion shows better, but an offer keeps its form while the rest of the line is unchanged.
        if untyped.endswith(closers) and not (can_replace and closers == self.replaced):
            return Suggestion(text=untyped.removesuffix(closers))
        return replacement if can_replace and has_in_order(untyped, closers) else None
