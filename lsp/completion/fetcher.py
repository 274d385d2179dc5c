"""Turns a query and its context into a masked request to the server, and checks and caches the reply."""

from collections.abc import Callable
from enum import Enum, auto

from ...context.chooser import Context
from ...context.exclusions import FileFilter
from ...masking.requests import masked_suggestion_request, safe_suggestion
from ...protocol import EditorReply, EditorRequest
from ...text import whole_characters
from ..connection import Connection
from ..user_settings import Preferences
from .cache import SuggestionCache
from .calibration import Calibration
from .query import Query

_ALTERNATIVES = 3
_PATIENCE_MS = 1500
_LOADING_WAIT_S = 2.0


class Purpose(Enum):
    """Why the server is being asked. The user waits for the first two; the others run in the background."""

    TYPED = auto()  # The user typed. If the prompt would take long to prefill, a short window will do.
    INVOKED = auto()  # The user asked for suggestions.
    PREFETCH = auto()  # We want the suggestion that will follow the one being shown.
    WARM_UP = auto()  # We want only the prompt prefilled.
    SHORT_WARM_UP = auto()  # The same, but a short window will do.


_COUNTS = {Purpose.TYPED: 1, Purpose.INVOKED: _ALTERNATIVES, Purpose.PREFETCH: 1}


class Fetcher:
    def __init__(
        self,
        connection: Connection,
        file_filter: FileFilter,
        calibration: Calibration,
        preferences: Callable[[], Preferences],
    ) -> None:
        self.connection, self.cache = connection, SuggestionCache()
        self._file_filter, self._calibration, self._preferences = file_filter, calibration, preferences

    async def fetch(self, query: Query, context: Context, purpose: Purpose) -> EditorReply:
        """The reply has no suggestion at all if the server is not ready, or the request fails."""
        count, is_awaited = _COUNTS.get(purpose, 0), purpose in (Purpose.TYPED, Purpose.INVOKED)
        preferences, language = self._preferences(), query.document.language.name
        request = EditorRequest(
            prefix=query.prefix,
            suffix=query.suffix,
            path=whole_characters(self._file_filter.name(query.document.path)),
            language=language,
            indent=query.indent,
            count=count,
            patience_ms=_PATIENCE_MS * max(count, 1),
            is_speculative=not is_awaited,
            is_automatic=count == 1 and query.is_inline,  # A menu has no manual trigger, so it hides nothing.
            min_confidence=preferences.min_confidence,
            confidence_shift=self._calibration.shift(self.connection.model, language),
            skips_comments=preferences.skips_comments,
            may_shorten=purpose in (Purpose.TYPED, Purpose.SHORT_WARM_UP),
            may_replace=query.may_replace,
            **context.request_fields(query.rows_ahead),
        )
        masked = masked_suggestion_request(request, context.secrets)
        if (reply := await self.connection.suggest(masked, _LOADING_WAIT_S if is_awaited else 0)) is None:
            return EditorReply(suggestions=[])
        safe = (safe_suggestion(masked, suggestion) for suggestion in reply.suggestions)
        distinct = {(suggestion.text, suggestion.replaced): suggestion for suggestion in filter(query.allows, safe)}
        if count:  # An empty answer from a short window is not kept, since the full window may do better.
            kept = [suggestion for suggestion in distinct.values() if suggestion.text or not reply.is_shortened]
            self.cache.add(query, context.snippets, kept)
        return reply.model_copy(update={"suggestions": list(distinct.values())})
