"""Remembers recent suggestions, so that the server is not asked again while the user types what was suggested."""

from collections import deque
from collections.abc import Sequence
from dataclasses import replace

from ...protocol import ContextSnippet, Suggestion
from .query import NEAR_CHARS, Offer, Query

_KEPT = 64


class SuggestionCache:
    def __init__(self) -> None:
        # Each entry also has the snippets that were sent, and the server's answer. The newest is first.
        self._entries: deque[tuple[Offer, Sequence[ContextSnippet], Suggestion]] = deque(maxlen=_KEPT)

    def add(self, query: Query, snippets: Sequence[ContextSnippet], suggestions: Sequence[Suggestion]) -> None:
        for answer in reversed(suggestions):
            suffix = query.suffix[: len(answer.replaced) + NEAR_CHARS]
            near = replace(query, prefix=query.prefix[-NEAR_CHARS:], suffix=suffix)
            if answer.reason != "deadline":
                self._entries.appendleft((Offer(near, answer.text, answer.replaced), snippets, answer))

    def get(self, now: Query, snippets: Sequence[ContextSnippet]) -> Suggestion | None:
        for offer, sent, answer in self._entries:
            rest = offer.remainder(now) if sent == snippets else None
            if rest is not None and (rest.text.strip() or not offer.text):
                return rest.model_copy(update={"reason": answer.reason, "confidence": answer.confidence})
        return None

    def edited(self, uri: str, rows: Sequence[int]) -> None:
        """Keeps only the offers on the edited rows. An edit elsewhere, such as a rename, may have made them wrong."""

        def contains_edit(offer: Offer) -> bool:
            # A prefetched offer lies below the rows on which the user is still typing the one before it.
            first, last = offer.query.point[0] - offer.query.rows_ahead, offer.accepted().point[0]
            return offer.query.document.uri == uri and all(first <= row <= last for row in rows)

        self._entries = deque((entry for entry in self._entries if rows and contains_edit(entry[0])), _KEPT)
