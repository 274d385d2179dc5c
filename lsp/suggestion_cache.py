"""Remembers recent suggestions, so that the server is not asked again while the user types what was suggested."""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, replace

from ..protocol import ContextSnippet, Suggestion
from ..text import Point
from .document import TextDocument

_NEAR_CHARS = 1000  # This much text on each side of the cursor is compared.
_KEPT = 64
_MAX_CLOSERS = 8


@dataclass(frozen=True)
class Query:
    """A cursor position, and the text around it at the time of a request."""

    document: TextDocument
    point: Point
    prefix: str
    suffix: str
    indent: str | None = None
    rows_ahead: int = 0  # the lines at the end of `prefix` that are suggested but not typed yet
    is_inline: bool = True  # False for the completion menu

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

    def accepted(self) -> Query:
        return self.query.after(self.text)

    def leads_to(self, now: Query) -> bool:
        """Tells whether accepting the offer would give the document and the cursor of `now`."""
        return Offer(self.accepted(), "").remainder(now) is not None

    def is_near(self, document: TextDocument, row: int) -> bool:
        return document is self.query.document and self.query.point[0] <= row <= self.accepted().point[0] + 1

    def remainder(self, now: Query) -> str | None:
        """Gives the part of the text that is not typed yet, or None if the user has typed something else."""
        then, text = self.query, self.text
        lines, rows = text.split("\n"), now.point[0] - then.point[0]
        if now.document is not then.document or now.indent != then.indent or not 0 <= rows < len(lines):
            return None
        typed = sum(len(line) + 1 for line in lines[:rows]) + now.point[1] - (0 if rows else then.point[1])
        if not 0 <= typed <= len(text) or not now.prefix.endswith(then.prefix[-_NEAR_CHARS:] + text[:typed]):
            return None
        # The editor may have closed the brackets and quotes that were typed.
        for closers in range(min(_MAX_CLOSERS, len(text) - typed) + 1):
            end = len(text) - closers
            if now.suffix[: closers + _NEAR_CHARS] == text[end:] + then.suffix[:_NEAR_CHARS]:
                return text[typed:end]
        return None

    def is_being_typed(self, uri: str, rows: Sequence[int]) -> bool:
        """Tells whether, after an edit of these rows, the document differs only by a start of the offered text."""
        document, suffix, text = self.query.document, self.query.suffix[:_NEAR_CHARS], self.text
        own_rows = range(self.query.point[0], min(self.accepted().point[0] + 1, len(document.lines)))
        if uri != document.uri or any(row not in own_rows for row in rows):
            return False
        now = document.after(self.query.point, len(text) + _NEAR_CHARS)
        counts = (count for count in range(len(text) + 1) if now[count : count + _NEAR_CHARS] == suffix)
        return any(text.startswith(now[:count].rstrip(")]}\"'")) for count in counts)


class SuggestionCache:
    def __init__(self) -> None:
        # Each entry has the snippets that were sent, and the reason if the offer is empty. The newest is first.
        self._entries: deque[tuple[Offer, Sequence[ContextSnippet], str | None]] = deque(maxlen=_KEPT)

    def add(self, query: Query, snippets: Sequence[ContextSnippet], suggestions: Sequence[Suggestion]) -> None:
        near = replace(query, prefix=query.prefix[-_NEAR_CHARS:], suffix=query.suffix[:_NEAR_CHARS])
        finished = [one for one in suggestions if one.reason != "deadline"]
        self._entries.extendleft((Offer(near, one.text), snippets, one.reason) for one in reversed(finished))

    def get(self, now: Query, snippets: Sequence[ContextSnippet]) -> Suggestion | None:
        for offer, sent, reason in self._entries:
            rest = offer.remainder(now) if sent == snippets else None
            if rest is not None and (rest.strip() or not offer.text):
                return Suggestion(text=rest, reason=reason)
        return None

    def edited(self, uri: str, rows: Sequence[int]) -> None:
        """Keeps only the offers on the edited rows. An edit elsewhere, such as a rename, may have made them wrong."""

        def contains_edit(offer: Offer) -> bool:
            # A prefetched offer lies below the rows on which the user is still typing the one before it.
            first, last = offer.query.point[0] - offer.query.rows_ahead, offer.accepted().point[0]
            return offer.query.document.uri == uri and all(first <= row <= last for row in rows)

        self._entries = deque((entry for entry in self._entries if rows and contains_edit(entry[0])), _KEPT)
