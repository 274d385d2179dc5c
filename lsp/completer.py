"""Decides what to ask the server, and when to cancel it."""

import asyncio
import time
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from enum import Enum, auto
from typing import Any

from ..context.chooser import Context
from ..context.exclusions import Exclusion
from ..masking.requests import masked_suggestion_request, safe_suggestion
from ..protocol import PREFIX_CHARS, SUFFIX_CHARS, EditorReply, EditorRequest, Suggestion
from ..text import Point, whole_characters
from .acceptances import Acceptances
from .calibration import Calibration
from .client.connection import Connection
from .document import TextDocument
from .messages import DocumentId
from .preferences import Preferences
from .range_support import RangeSupport
from .silence import is_mid_line, undoing_reason
from .status import ExcludedFile, StatusReporter
from .suggestion_cache import Offer, Query, SuggestionCache
from .usage import UsageLog
from .workspace import Workspace

_ALTERNATIVES = 3
_PATIENCE_MS = 1500
_LOADING_WAIT_S = 2.0
_PREFETCH_WAIT_S = 2.0  # A busy server runs a prefetch last. After this long we ask again, at a higher priority.
_WARM_UP_DELAY_S = 0.15  # A cursor that is only passing through, or a burst of opened files, starts no work.
_PAUSE_S = 0.4  # After this long with no keystroke, the project is searched for the new cursor.
_CLOSING_MARKS = " \t)]}\"'`;:,"


class _Purpose(Enum):
    """Why the server is being asked. The user waits for the first two; the others run in the background."""

    AUTOMATIC = auto()  # The user typed.
    INVOKED = auto()  # The user asked for suggestions.
    PREFETCH = auto()  # We want the suggestion that will follow the one being shown.
    WARM_UP = auto()  # We want only the prompt prefilled.


@dataclass(frozen=True)
class _Idle:
    """There is no background work."""


@dataclass(frozen=True)
class _WarmingUp:
    """The server is prefilling a prompt that the user is likely to need, or has finished that."""

    task: asyncio.Task[Any]


@dataclass(frozen=True)
class _Prefetching:
    """The suggestion after the shown one is being fetched, or is ready. This lasts until the user departs from it."""

    task: asyncio.Task[Any]
    offer: Offer


class Completer:
    """Each document has at most one request in flight. Besides those, one task at a time works in the background."""

    def __init__(
        self,
        workspace: Workspace,
        connection: Connection,
        reporter: StatusReporter,
        usage: UsageLog,
        calibration: Calibration,
        preferences: Callable[[], Preferences],
    ) -> None:
        self._calibration, self._preferences = calibration, preferences
        self._is_toggled = False  # The user has switched ask-only mode from what the settings say.
        self.acceptances = Acceptances(connection, usage)
        self._workspace, self._connection, self._reporter = workspace, connection, reporter
        self.warms_on_open = True
        self.range_support = RangeSupport()
        self._cache = SuggestionCache()
        self._requests: dict[str, asyncio.Task[Any]] = {}  # by URI
        self._background: _Idle | _WarmingUp | _Prefetching = _Idle()
        self._pause: asyncio.Task[None] | None = None  # It waits for a pause in typing, and for the background task.
        self._warm_line: tuple[str, int] | None = None  # the URI and row whose prompt the server was last sent

    @property
    def is_ask_only(self) -> bool:
        return self._preferences().is_ask_only != self._is_toggled

    def toggle_ask_only(self) -> None:
        self._is_toggled = not self._is_toggled

    def begin(self, target: DocumentId, *, is_invoked: bool = False) -> TextDocument | None:
        """Cancels the document's previous request. Gives the document, or None if it gets no suggestion."""
        self._cancel_request(target.uri)
        document = self._workspace.documents.get(target.uri)
        exclusion = self.focus(document)
        if document is None:
            self._reporter.empty("unopened")
        elif exclusion is not None and not (is_invoked and exclusion is Exclusion.GITIGNORE):
            self._reporter.excluded(exclusion)
        elif 0 < target.version < document.version:
            self._reporter.empty("outdated")
        else:
            return document
        return None

    def focus(self, document: TextDocument | None) -> Exclusion | None:
        """Makes the editor's status describe this document, and gives the reason if the document is excluded."""
        exclusion = self._workspace.exclusion(document) if document else None
        self._reporter.focused(ExcludedFile(document.uri, exclusion) if document and exclusion else None)
        return exclusion

    def query(
        self, document: TextDocument, start: Point, end: Point, indent: str | None = None, *, may_replace: bool = False
    ) -> Query:
        prefix = self._workspace.earlier_cells(document) + document.before(start, PREFIX_CHARS)
        suffix = document.after(end, SUFFIX_CHARS)
        if document.language.is_commit_message:  # Git's notes below it may have the diff of an excluded file.
            suffix = suffix.partition(f"\n{document.language.line_comment}")[0]
        query = Query(document, start, prefix, suffix, indent)
        # The model's copy of the line is not exact if the line is very long, or has a byte that is not UTF-8.
        is_exact = query.rest == document.lines[end[0]][end[1] :]
        return replace(query, may_replace=may_replace and is_exact and self.range_support.may_replace)

    async def complete(self, query: Query, *, is_invoked: bool = False, prefetches: bool = True) -> list[Suggestion]:
        """Gives the suggestions that have text. A newer request or an edit cancels the task that awaits this."""
        uri, task, began = query.document.uri, asyncio.current_task(), time.monotonic()
        self._calibration.typed(query)
        if not is_invoked and query.is_inline and self.is_ask_only:
            self._reporter.empty("ask_only")
            return []
        if not is_invoked and is_mid_line(query):
            self._reporter.empty("mid_line")
            return []
        if task is not None:
            self._requests[uri] = task
        try:
            with self._workspace.indexer.paused() if self._workspace.indexer else nullcontext():
                suggestions = await self._suggestions(query, _Purpose.INVOKED if is_invoked else _Purpose.AUTOMATIC)
        finally:
            if self._requests.get(uri) is task:
                del self._requests[uri]
        if self._workspace.indexer and prefetches and not is_invoked:
            self._cancel_pause()
            self._pause = asyncio.create_task(self._search_after_pause(query))
        if not (shown := [suggestion for suggestion in suggestions if suggestion.text]):
            self._reporter.empty(suggestions[0].reason or "blank" if suggestions else "not_ready")
            return []
        if not is_invoked and (reason := undoing_reason(query, shown[0].text)):
            self._reporter.empty(reason)
            return []
        offer = Offer(query, shown[0].text, shown[0].replaced)
        # In a file that git ignores, the model sees only what the user asks for.
        if prefetches and not (is_invoked and (self._workspace.exclusion(query.document) or self.is_ask_only)):
            self._start_prefetch(offer, is_chained=shown[0].confidence is not None)
        if query.is_inline and self.acceptances.is_new(offer):  # A menu never reports an acceptance.
            self._calibration.shown(offer, self._reporter.model, shown[0].confidence)
            self.acceptances.shown(offer, self._reporter.model, time.monotonic() - began)
        self._reporter.suggested()
        return shown

    def edited(self, uri: str, rows: Sequence[int] = ()) -> None:
        """Drops whatever an edit of these rows makes stale. No rows means that the document was opened or closed."""
        self._cache.edited(uri, rows)
        self.acceptances.edited(uri)
        self._cancel_request(uri)
        if isinstance(state := self._background, _Prefetching) and not (rows and state.offer.is_being_typed(uri, rows)):
            self._enter(_Idle())

    def warm_up(self, document: TextDocument, point: Point, *, is_cursor: bool = True) -> None:
        """Has the server prefill the prompt for `point`, so that a request there finds it cached."""
        state, line = self._background, (document.uri, point[0])
        is_along_offer = isinstance(state, _Prefetching) and state.offer.is_near(document, point[0])
        is_needless = document.uri in self._requests or is_along_offer or line == self._warm_line
        if self.focus(document) is None and not is_needless:
            self._cancel_pause()
            self._enter(_WarmingUp(asyncio.create_task(self._warm_up(document, point, is_cursor))))
            self._warm_line = line if is_cursor else None

    def _enter(self, state: _Idle | _WarmingUp | _Prefetching) -> None:
        if not isinstance(self._background, _Idle):
            self._background.task.cancel()
        self._background = state

    def _cancel_pause(self) -> None:
        if self._pause is not None:
            self._pause.cancel()

    def _cancel_request(self, uri: str) -> None:
        self._cancel_pause()
        if (task := self._requests.pop(uri, None)) is not None:
            task.cancel()

    async def _suggestions(self, query: Query, purpose: _Purpose) -> list[Suggestion]:
        self._warm_line = (query.document.uri, query.point[0])
        if purpose is _Purpose.AUTOMATIC:
            if isinstance(state := self._background, _Prefetching) and state.offer.leads_to(query):
                await asyncio.wait([state.task], timeout=_PREFETCH_WAIT_S)
            context = await self._kept_context(query)
            if (cached := self._cache.get(query, context.snippets)) is not None:
                return [cached]
            self._enter(_Idle())
        else:
            self._enter(_Idle())
            context, keep = await self._new_context(query)
            if keep is not None:
                keep()
        reply = await self._ask(query, context, purpose, may_shorten=purpose is _Purpose.AUTOMATIC)
        if reply.is_shortened:
            self._enter(_WarmingUp(asyncio.create_task(self._ask(query, context, _Purpose.WARM_UP))))
        return reply.suggestions

    async def _kept_context(self, query: Query) -> Context:
        place = self._workspace.place(query.document, query.point)
        return await self._workspace.chooser(query.document).context(place, waits=False)

    async def _new_context(self, query: Query) -> tuple[Context, Callable[[], None] | None]:
        return await self._workspace.chooser(query.document).search(self._workspace.place(query.document, query.point))

    async def _warm_up(self, document: TextDocument, point: Point, is_cursor: bool) -> None:
        """At the cursor, a short window is prefilled first, for a keystroke that comes before the full one."""
        await asyncio.sleep(_WARM_UP_DELAY_S)
        if await self._connection.is_ready(None) and self._workspace.documents.get(document.uri) is document:
            row = min(point[0], len(document.lines) - 1)  # The document may have shrunk meanwhile.
            point = (row, min(point[1], len(document.lines[row])))
            query = self.query(document, point, point)
            context, keep = await self._new_context(query) if is_cursor else (await self._kept_context(query), None)
            if keep is not None:  # The prompt for another line needs a prefill in any case.
                keep()
            if (await self._ask(query, context, _Purpose.WARM_UP, may_shorten=is_cursor)).is_shortened:
                await self._ask(query, context, _Purpose.WARM_UP)

    async def _search_after_pause(self, query: Query) -> None:
        """Keystrokes use the new snippets only once they are prefilled, so that none has to wait for that."""
        await asyncio.sleep(_PAUSE_S)
        if not isinstance(self._background, _Idle):
            await asyncio.wait([self._background.task])
        context, keep = await self._new_context(query)
        if keep is not None and self._workspace.exclusion(query.document) is None:
            await self._ask(query, context, _Purpose.WARM_UP)
            keep()

    def _start_prefetch(self, offer: Offer, *, is_chained: bool) -> None:
        """A sure start may be one of a chain, whose next piece goes in front of the line's closers."""
        state, following = self._background, offer.accepted()
        is_warming_up = isinstance(state, _WarmingUp) and not state.task.done()  # A prefetch would only wait for it.
        is_started = isinstance(state, _Prefetching) and state.offer.leads_to(following)
        is_at_line_end = not following.rest.strip(_CLOSING_MARKS if is_chained else None)

        async def prefetch() -> None:
            context = await self._kept_context(offer.query)
            if self._cache.get(following, context.snippets) is None:
                await self._ask(following, context, _Purpose.PREFETCH)

        if is_at_line_end and not is_warming_up and not is_started:
            self._enter(_Prefetching(asyncio.create_task(prefetch()), offer))

    async def _ask(
        self, query: Query, context: Context, purpose: _Purpose, *, may_shorten: bool = False
    ) -> EditorReply:
        count = {_Purpose.INVOKED: _ALTERNATIVES, _Purpose.WARM_UP: 0}.get(purpose, 1)
        is_background = purpose in (_Purpose.PREFETCH, _Purpose.WARM_UP)
        preferences = self._preferences()
        request = EditorRequest(
            prefix=query.prefix,
            suffix=query.suffix,
            path=whole_characters(self._workspace.file_filter.name(query.document.path)),
            language=query.document.language.name,
            indent=query.indent,
            count=count,
            patience_ms=_PATIENCE_MS * max(count, 1),
            is_speculative=is_background,
            is_automatic=count == 1 and query.is_inline,  # A menu has no manual trigger, so it hides nothing.
            min_confidence=preferences.min_confidence,
            confidence_shift=self._calibration.shift(self._reporter.model, query.document.language.name),
            skips_comments=preferences.skips_comments,
            may_shorten=may_shorten,
            may_replace=query.may_replace,
            **context.request_fields(query.rows_ahead),
        )
        masked = masked_suggestion_request(request, context.secrets)
        if (reply := await self._connection.suggest(masked, 0 if is_background else _LOADING_WAIT_S)) is None:
            return EditorReply(suggestions=[])
        safe = (safe_suggestion(masked, suggestion) for suggestion in reply.suggestions)
        distinct = {(suggestion.text, suggestion.replaced): suggestion for suggestion in filter(query.allows, safe)}
        reply = reply.model_copy(update={"suggestions": list(distinct.values())})
        if count:  # An empty answer from a short window is not kept, since the full window may do better.
            kept = [one for one in reply.suggestions if one.text or not reply.is_shortened]
            self._cache.add(query, context.snippets, kept)
        return reply
