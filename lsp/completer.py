"""Decides what to ask the server, and when to stop asking."""

import asyncio
import re
from collections.abc import Coroutine, Sequence
from dataclasses import dataclass
from typing import Any

from ..protocol import PREFIX_CHARS, SUFFIX_CHARS, ContextSnippet, Suggestion, SuggestReply, SuggestRequest, UsageEvent
from ..text import Point, whole_characters
from .client.connection import Connection
from .document import TextDocument
from .messages import DocumentId
from .snippet_cache import Pins
from .status import StatusReporter
from .suggestion_cache import Query, SuggestionCache
from .workspace import Workspace

_ALTERNATIVES = 3
_PATIENCE_MS = 1500
_LOADING_WAIT_S = 2.0
_PREFETCH_WAIT_S = 2.0  # a busy server runs it last; asking again finds its work cached, and comes first
_WARMING_DELAY_S = 0.15  # a cursor on its way elsewhere, or one of many files being opened, is not worth reading


@dataclass(frozen=True)
class _Prefetch:
    shown: Query
    text: str
    task: "asyncio.Task[object]"


class Completer:
    """Each document has at most one request under way, and the editor one piece of work that nobody waits for."""

    def __init__(self, workspace: Workspace, connection: Connection, reporter: StatusReporter) -> None:
        self._workspace, self._connection, self._reporter = workspace, connection, reporter
        self.warms_on_open = True
        self._suggestion_cache, self._pins = SuggestionCache(), Pins(workspace)
        self._requests: dict[str, asyncio.Task[Any]] = {}
        self._spare: asyncio.Task[object] | None = None  # warming or prefetching
        self._prefetch: _Prefetch | None = None
        self._shown: tuple[Query, str] | None = None
        self._warm_row: tuple[str, int] | None = None

    def document(self, target: DocumentId) -> TextDocument | None:
        """Begins a request: the one before it is cancelled. None if this one gets no suggestion."""
        self._cancel_request(target.uri)
        if (document := self._workspace.documents.get(target.uri)) is None:
            self._reporter.empty("unopened")
        elif not self._workspace.allows(document):
            self._reporter.empty("excluded")
        elif 0 < target.version < document.version:
            self._reporter.empty("outdated")
        else:
            return document
        return None

    def query(self, document: TextDocument, start: Point, end: Point, indent: str | None = None) -> Query:
        prefix = self._workspace.earlier_cells(document) + document.before(start, PREFIX_CHARS)
        return Query(document, start, prefix, document.after(end, SUFFIX_CHARS), indent)

    async def complete(self, query: Query, *, is_invoked: bool = False, prefetches: bool = True) -> list[str]:
        """Texts to insert at the cursor. A newer request or an edit cancels the task that awaits this."""
        uri, task = query.document.uri, asyncio.current_task()
        if not is_invoked and _is_mid_line(query):
            self._reporter.empty("mid_line")
            return []
        if task is not None:
            self._requests[uri] = task
        try:
            suggestions = await self._suggestions(query, is_invoked)
        finally:
            if self._requests.get(uri) is task:
                del self._requests[uri]
        if not (texts := [suggestion.text for suggestion in suggestions if suggestion.text]):
            self._reporter.empty(suggestions[0].reason or "blank" if suggestions else "not_ready")
            return []
        is_warming = self._prefetch is None and self._spare is not None and not self._spare.done()
        if prefetches and not is_warming:  # a prefetch would wait for the same prompt to be read
            self._prefetch_after(query, texts[0])
        # A menu does not tell what is accepted, and the rest of a suggestion is not a new one.
        if query.is_inline and not (self._shown and self._shown[0].rest_of(self._shown[1], query) == texts[0]):
            self._shown = query, texts[0]
            self._connection.report(UsageEvent(kind="shown"))
        return texts

    def accepted(self) -> None:
        if self._shown is not None:
            self._shown = None
            self._connection.report(UsageEvent(kind="accepted"))

    def edited(self, uri: str, rows: Sequence[int] = ()) -> None:
        """With no rows, the document was opened or closed."""
        self._suggestion_cache.edited(uri, rows)
        self._cancel_request(uri)
        if (prefetch := self._prefetch) and not (rows and prefetch.shown.is_being_typed(prefetch.text, uri, rows)):
            self._replace_spare(None)

    def warm(self, document: TextDocument, point: Point, *, is_cursor: bool = True) -> None:
        """Has the server read the text before `point`, so that a request there finds it cached.

        At the cursor a short window may go first, for a key that comes before the full one is read.
        """
        is_busy = document.uri in self._requests or (self._prefetch and self._is_along(self._prefetch, document, point))
        if not is_busy and self._warm_row != (document.uri, point[0]) and self._workspace.allows(document):
            self._replace_spare(self._warm(document, point, is_cursor))
            self._warm_row = (document.uri, point[0]) if is_cursor else None

    async def _suggestions(self, query: Query, is_invoked: bool) -> list[Suggestion]:
        self._warm_row = (query.document.uri, query.point[0])
        if not is_invoked:
            snippets = await self._pins.snippets(query.document, query.point[0], is_sending=False)
            if (prefetch := self._prefetch) and prefetch.shown.after(prefetch.text).rest_of("", query) is not None:
                await asyncio.wait([prefetch.task], timeout=_PREFETCH_WAIT_S)
            if (known := self._suggestion_cache.recall(query, snippets)) is not None:
                return [known]
        self._replace_spare(None)
        snippets = await self._pins.snippets(query.document, query.point[0])
        count = _ALTERNATIVES if is_invoked else 1
        reply = await self._ask(query, snippets, count, _LOADING_WAIT_S, may_shorten=not is_invoked)
        if reply.is_shortened:
            self._replace_spare(self._ask(query, snippets, 0))
        return reply.suggestions

    async def _ask(
        self, query: Query, snippets: list[ContextSnippet], count: int, wait_s: float = 0, *, may_shorten: bool = False
    ) -> SuggestReply:
        """One suggestion for an automatic request, several if the user asked, and none to have the prompt read."""
        document = query.document
        request = SuggestRequest(
            prefix=query.prefix,
            suffix=query.suffix,
            path=whole_characters(self._workspace.file_filter.name(document.path)),
            language=document.language,
            snippets=snippets,
            indent=query.indent,
            count=count,
            patience_ms=_PATIENCE_MS * max(count, 1),
            is_speculative=asyncio.current_task() is self._spare,
            is_automatic=count == 1 and query.is_inline,  # a menu has no other way to ask
            may_shorten=may_shorten,
        )
        if (reply := await self._connection.suggest(request, wait_s)) is None:
            return SuggestReply(suggestions=[])
        if count:
            self._suggestion_cache.keep(
                query, snippets, [one for one in reply.suggestions if one.text or not reply.is_shortened]
            )
        return reply

    async def _warm(self, document: TextDocument, point: Point, may_shorten: bool) -> None:
        await asyncio.sleep(_WARMING_DELAY_S)
        if await self._connection.is_ready(None) and self._workspace.documents.get(document.uri) is document:
            snippets = await self._pins.snippets(document, point[0])
            row = min(point[0], len(document.lines) - 1)  # it may have been edited since
            point = (row, min(point[1], len(document.line(row))))
            query = self.query(document, point, point)
            if (await self._ask(query, snippets, 0, may_shorten=may_shorten)).is_shortened:
                await self._ask(query, snippets, 0)

    def _prefetch_after(self, shown: Query, text: str) -> None:
        target, old = shown.after(text), self._prefetch
        if old is not None and old.shown.after(old.text).rest_of("", target) is not None:
            return

        async def fetch() -> None:
            snippets = await self._pins.snippets(shown.document, shown.point[0])
            if self._suggestion_cache.recall(target, snippets) is None:
                await self._ask(target, snippets, 1)

        if not shown.suffix.partition("\n")[0].strip():  # or there is no room for more
            self._replace_spare(fetch())
            self._prefetch = _Prefetch(shown, text, self._spare) if self._spare else None

    def _replace_spare(self, work: Coroutine[Any, Any, object] | None) -> None:
        if self._spare is not None:
            self._spare.cancel()
        self._spare, self._prefetch = asyncio.create_task(work) if work else None, None

    def _cancel_request(self, uri: str) -> None:
        if (task := self._requests.pop(uri, None)) is not None:
            task.cancel()

    @staticmethod
    def _is_along(prefetch: _Prefetch, document: TextDocument, point: Point) -> bool:
        shown = prefetch.shown
        return shown.document is document and shown.point[0] <= point[0] <= shown.after(prefetch.text).point[0] + 1


def _is_mid_line(query: Query) -> bool:
    """Before a word nothing fits, and before a line's code Tab is meant to indent."""
    head, rest = query.prefix.rpartition("\n")[2], query.suffix.partition("\n")[0]
    return bool(re.match(r"\w", rest) or (rest.strip() and not head.strip()))
