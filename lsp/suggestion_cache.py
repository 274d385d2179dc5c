"""Recent suggestions by the text around them, so that typing along one needs no model."""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, replace

from ..protocol import ContextSnippet, Suggestion
from ..text import Point
from .document import TextDocument

_NEAR_CHARS = 1000
_KEPT = 64
_MAX_CLOSERS = 8


@dataclass(frozen=True)
class Query:
    """A cursor, and the text around it when it was asked about."""

    document: TextDocument
    point: Point
    prefix: str
    suffix: str
    indent: str | None = None
    rows_ahead: int = 0  # how many of the lines before it are not typed yet
    is_inline: bool = True  # or else it is for a menu

    def after(self, text: str) -> "Query":
        """As it would be with `text` typed."""
        (row, column), (*above, last) = self.point, text.split("\n")
        point = (row + len(above), len(last) if above else column + len(last))
        return replace(self, point=point, prefix=self.prefix + text, rows_ahead=self.rows_ahead + len(above))

    def near(self) -> "Query":
        return replace(self, prefix=self.prefix[-_NEAR_CHARS:], suffix=self.suffix[:_NEAR_CHARS])

    def rest_of(self, text: str, now: "Query") -> str | None:
        """What is still missing of `text`, which was offered here. None if the user has done something else."""
        lines, rows = text.split("\n"), now.point[0] - self.point[0]
        if now.document is not self.document or now.indent != self.indent or not 0 <= rows < len(lines):
            return None
        count = sum(len(line) + 1 for line in lines[:rows]) + now.point[1] - (0 if rows else self.point[1])
        if not 0 <= count <= len(text) or not now.prefix.endswith(self.prefix[-_NEAR_CHARS:] + text[:count]):
            return None
        # The editor may have closed the brackets and quotes that were typed.
        for closers in range(min(_MAX_CLOSERS, len(text) - count) + 1):
            end = len(text) - closers
            if now.suffix[: closers + _NEAR_CHARS] == text[end:] + self.suffix[:_NEAR_CHARS]:
                return text[count:end]
        return None

    def is_being_typed(self, text: str, uri: str, rows: Sequence[int]) -> bool:
        """Whether the edit of those rows leaves the document as it was here, but for some of `text`."""
        document, suffix = self.document, self.suffix[:_NEAR_CHARS]
        own_rows = range(self.point[0], min(self.after(text).point[0] + 1, len(document.lines)))
        if uri != document.uri or any(row not in own_rows for row in rows):
            return False
        now = document.after(self.point, len(text) + _NEAR_CHARS)
        counts = (count for count in range(len(text) + 1) if now[count : count + _NEAR_CHARS] == suffix)
        return any(text.startswith(now[:count].rstrip(")]}\"'")) for count in counts)


class SuggestionCache:
    def __init__(self) -> None:
        self._entries: deque[tuple[Query, Sequence[ContextSnippet], Suggestion]] = deque(maxlen=_KEPT)

    def keep(self, query: Query, snippets: Sequence[ContextSnippet], suggestions: Sequence[Suggestion]) -> None:
        worth_keeping = (suggestion for suggestion in suggestions if suggestion.reason != "deadline")
        self._entries.extendleft(reversed([(query.near(), snippets, suggestion) for suggestion in worth_keeping]))

    def edited(self, uri: str, rows: Sequence[int]) -> None:
        """Forgets what was suggested elsewhere: a renamed parameter, say, is beyond the text that is compared."""

        def is_along(query: Query, suggestion: Suggestion) -> bool:
            first, last = query.point[0], query.after(suggestion.text).point[0]
            # A prefetched one lies below the edits that lead to it.
            return query.document.uri == uri and all(first - query.rows_ahead <= row <= last for row in rows)

        kept = [entry for entry in self._entries if rows and is_along(entry[0], entry[2])]
        self._entries = deque(kept, _KEPT)

    def recall(self, now: Query, snippets: Sequence[ContextSnippet]) -> Suggestion | None:
        for query, given, suggestion in self._entries:
            rest = query.rest_of(suggestion.text, now) if given == snippets else None
            if rest is not None and (rest.strip() or not suggestion.text):
                return Suggestion(text=rest, reason=suggestion.reason)
        return None
