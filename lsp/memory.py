"""Recent suggestions by the text around them, so that typing along one needs no model."""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, replace

from ..protocol import Excerpt, Suggestion
from .document import Document, Spot

_NEAR_CHARS = 1000
_KEPT = 64
_MAX_CLOSERS = 8


@dataclass(frozen=True)
class Query:
    """A cursor, and the text around it when it was asked about."""

    document: Document
    spot: Spot
    prefix: str
    suffix: str
    indent: str | None = None

    def after(self, text: str) -> "Query":
        """As it would be with `text` typed."""
        (row, column), (*above, last) = self.spot, text.split("\n")
        spot = (row + len(above), len(last) if above else column + len(last))
        return replace(self, spot=spot, prefix=self.prefix + text)

    def near(self) -> "Query":
        return replace(self, prefix=self.prefix[-_NEAR_CHARS:], suffix=self.suffix[:_NEAR_CHARS])

    def rest_of(self, text: str, now: "Query") -> str | None:
        """What is still missing of `text`, which was offered here. None if the user has done something else."""
        lines, rows = text.split("\n"), now.spot[0] - self.spot[0]
        if now.document is not self.document or now.indent != self.indent or not 0 <= rows < len(lines):
            return None
        count = sum(len(line) + 1 for line in lines[:rows]) + now.spot[1] - (0 if rows else self.spot[1])
        if not 0 <= count <= len(text) or not now.prefix.endswith(self.prefix[-_NEAR_CHARS:] + text[:count]):
            return None
        # The editor may have closed the brackets and quotes that were typed.
        for closers in range(min(_MAX_CLOSERS, len(text) - count) + 1):
            end = len(text) - closers
            if now.suffix[: closers + _NEAR_CHARS] == text[end:] + self.suffix[:_NEAR_CHARS]:
                return text[count:end]
        return None

    def is_being_typed(self, text: str) -> bool:
        """Whether all that has changed here since is that some of `text` went in."""
        document, suffix = self.document, self.suffix[:_NEAR_CHARS]
        if self.spot[0] >= len(document.lines):
            return False
        now = document.after(self.spot, len(text) + _NEAR_CHARS)
        counts = (count for count in range(len(text) + 1) if now[count : count + _NEAR_CHARS] == suffix)
        return any(text.startswith(now[:count].rstrip(")]}\"'")) for count in counts)


class Memory:
    def __init__(self) -> None:
        self._entries: deque[tuple[Query, Sequence[Excerpt], Suggestion]] = deque(maxlen=_KEPT)

    def keep(self, query: Query, snippets: Sequence[Excerpt], suggestions: Sequence[Suggestion]) -> None:
        worth_keeping = (suggestion for suggestion in suggestions if suggestion.reason != "deadline")
        self._entries.extendleft(reversed([(query.near(), snippets, suggestion) for suggestion in worth_keeping]))

    def recall(self, now: Query, snippets: Sequence[Excerpt]) -> Suggestion | None:
        for query, given, suggestion in self._entries:
            rest = query.rest_of(suggestion.text, now) if given == snippets else None
            if rest is not None and (rest.strip() or not suggestion.text):
                return Suggestion(text=rest, reason=suggestion.reason)
        return None
