"""Takes a request through its steps: the query, the reasons to stay silent, the context, the cache, the server."""

import asyncio
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, replace
from enum import Enum, auto
from typing import Any

from ...context.exclusions import Exclusion
from ...protocol import Suggestion
from ...text import Point, whole_characters
from ..document import TextDocument
from ..messages import DocumentId, Position, Selected
from ..next_edits import NextEdits
from ..status import ExcludedFile, StatusReporter
from ..user_settings import Preferences
from ..workspace import Workspace
from .acceptances import Acceptances
from .background import Background
from .fetcher import Fetcher, Purpose
from .query import Offer, Query
from .silence import is_mid_line, undoing_reason


class Trigger(Enum):
    TYPED = auto()  # The editor asks for ghost text by itself.
    INVOKED = auto()  # The user asked for ghost text.
    MENU = auto()  # The editor is filling its completion menu.


class Mode(Enum):
    AS_YOU_TYPE = "as you type"
    ASK_ONLY = "only when you ask"


@dataclass(frozen=True)
class Request:
    target: DocumentId
    position: Position
    trigger: Trigger
    indent: str | None = None
    may_replace: bool = False  # The editor deletes the text in an item's range.
    selected: Selected | None = None  # the entry that is selected in the completion menu


@dataclass(frozen=True)
class Completion:
    """Each suggestion goes after `entry`, and together they replace the range and the suggestion's own `replaced`."""

    query: Query
    start: Point
    end: Point
    entry: str  # the text of the menu's selected entry, if there is one
    suggestions: Sequence[Suggestion] = ()


class Completer:
    """Each document has at most one request in flight. A newer request or an edit cancels it."""

    def __init__(
        self,
        workspace: Workspace,
        fetcher: Fetcher,
        next_edits: NextEdits,
        acceptances: Acceptances,
        reporter: StatusReporter,
        preferences: Callable[[], Preferences],
    ) -> None:
        self._workspace, self._fetcher, self._next_edits = workspace, fetcher, next_edits
        self.acceptances, self._reporter, self._preferences = acceptances, reporter, preferences
        self._background = Background(workspace, fetcher)
        self._requests: dict[str, asyncio.Task[Any] | None] = {}  # by URI
        self._chosen_mode: Mode | None = None  # None while the settings decide

    @property
    def mode(self) -> Mode:
        return self._chosen_mode or (Mode.ASK_ONLY if self._preferences().is_ask_only else Mode.AS_YOU_TYPE)

    def toggle_mode(self) -> None:
        wanted = Mode.AS_YOU_TYPE if self.mode is Mode.ASK_ONLY else Mode.ASK_ONLY
        self._chosen_mode = None
        if self.mode is not wanted:
            self._chosen_mode = wanted

    async def complete(self, request: Request) -> Completion | None:
        """Gives the suggestions that have text. If there are none, the user is told why."""
        began, trigger = time.monotonic(), request.trigger
        self._cancel_request(request.target.uri)
        if (document := self._document_for(request)) is None:
            return None
        completion = self._empty_completion(document, request)
        query = completion.query
        self.acceptances.typed(query)
        with self._in_flight(document.uri):
            if trigger is Trigger.TYPED and await self._next_edits.holds_ghost_text(document, completion.end):
                return None
            if trigger is Trigger.TYPED and self.mode is Mode.ASK_ONLY:
                self._reporter.empty("ask_only")
                return None
            if trigger is not Trigger.INVOKED and is_mid_line(query):
                self._reporter.empty("mid_line")
                return None
            suggestions = await (self._invoked(query) if trigger is Trigger.INVOKED else self._typed(query))
        if trigger is not Trigger.INVOKED and not completion.entry:
            self._background.search_after_pause(query)
        if not (shown := [suggestion for suggestion in suggestions if suggestion.text]):
            self._reporter.empty(suggestions[0].reason or "blank" if suggestions else "not_ready")
            return None
        best = shown[0]
        if trigger is not Trigger.INVOKED and (reason := undoing_reason(query, best.text)):
            self._reporter.empty(reason)
            return None
        offer = Offer(query, best.text, best.replaced)
        if not completion.entry and not (trigger is Trigger.INVOKED and self._sees_only_what_is_asked(document)):
            self._background.prefetch_after(offer, is_sure_start=best.confidence is not None)
        if trigger is not Trigger.MENU:  # A menu never reports an acceptance.
            self.acceptances.shown(offer, best.confidence, time.monotonic() - began)
        self._reporter.suggested()
        return replace(completion, suggestions=shown)

    def focus(self, document: TextDocument | None) -> Exclusion | None:
        """Makes the editor's status describe this document, and gives the reason if the document is excluded."""
        exclusion = self._workspace.exclusion(document) if document else None
        self._reporter.focused(ExcludedFile(document.uri, exclusion) if document and exclusion else None)
        return exclusion

    def warm_up(self, document: TextDocument, cursor: Point | None) -> None:
        """Has the server prefill the prompt for the cursor, if that is known, so that a request finds it cached."""
        if self.focus(document) is not None or document.uri in self._requests:
            return
        if cursor is None:
            self._background.warm_up_file(document)
        else:
            self._background.warm_up_cursor(document, cursor)

    def edited(self, uri: str, rows: Sequence[int] = ()) -> None:
        """Drops whatever an edit of these rows makes stale. No rows means that the document was opened or closed."""
        self._fetcher.cache.edited(uri, rows)
        self.acceptances.edited(uri)
        self._cancel_request(uri)
        self._background.edited(uri, rows)

    def _document_for(self, request: Request) -> TextDocument | None:
        document = self._workspace.documents.get(request.target.uri)
        exclusion = self.focus(document)
        if document is None:
            self._reporter.empty("unopened")
        elif exclusion is not None and not (request.trigger is Trigger.INVOKED and exclusion is Exclusion.GITIGNORE):
            self._reporter.excluded(exclusion)
        elif 0 < request.target.version < document.version:
            self._reporter.empty("outdated")
        else:
            return document
        return None

    def _empty_completion(self, document: TextDocument, request: Request) -> Completion:
        start, end, entry = _selected_range(document, document.point(request.position), request.selected)
        query = Query.between(start, end, document, self._workspace.earlier_cells(document))
        # The model's copy of the line is not exact if the line is very long, or has a byte that is not UTF-8.
        is_exact = query.rest == document.lines[end[0]][end[1] :]
        # An item that extends a menu's entry must have that entry's range.
        may_replace = request.may_replace and is_exact and start == end and not entry
        is_inline = request.trigger is not Trigger.MENU
        query = replace(query, indent=request.indent, may_replace=may_replace, is_inline=is_inline)
        return Completion(query.after(entry), start, end, entry)

    async def _typed(self, query: Query) -> list[Suggestion]:
        self._background.warm_line = (query.document.uri, query.point[0])
        await self._background.wait_for_prefetch(query)
        context = await self._workspace.context(query.document, query.point)
        if (cached := self._fetcher.cache.get(query, context.snippets)) is not None:
            return [cached]
        self._background.stop()
        reply = await self._fetcher.fetch(query, context, Purpose.TYPED)
        if reply.is_shortened:
            self._background.warm_up_full_window(query, context)
        return reply.suggestions

    async def _invoked(self, query: Query) -> list[Suggestion]:
        self._background.warm_line = (query.document.uri, query.point[0])
        self._background.stop()
        context = await self._workspace.new_context(query.document, query.point)
        self._workspace.keep_context(query.document, context)
        return (await self._fetcher.fetch(query, context, Purpose.INVOKED)).suggestions

    def _sees_only_what_is_asked(self, document: TextDocument) -> bool:
        """In ask-only mode, and in a file that git ignores, nothing is sent to the model unless the user asks."""
        return self.mode is Mode.ASK_ONLY or self._workspace.exclusion(document) is not None

    @contextmanager
    def _in_flight(self, uri: str) -> Iterator[None]:
        task = self._requests[uri] = asyncio.current_task()
        try:
            with self._workspace.indexer.paused() if self._workspace.indexer else nullcontext():
                yield
        finally:
            if self._requests.get(uri) is task:
                del self._requests[uri]

    def _cancel_request(self, uri: str) -> None:
        self._background.cancel_search()
        if (task := self._requests.pop(uri, None)) is not None:
            task.cancel()


def _selected_range(document: TextDocument, cursor: Point, entry: Selected | None) -> tuple[Point, Point, str]:
    """Gives the range and text of the entry selected in the completion menu, which a suggestion must extend."""
    if entry is not None and not {"\n", "\r"} & set(entry.text):
        start, end = document.point(entry.range.start), document.point(entry.range.end)
        if start[0] == end[0] and start <= cursor <= end:
            return start, end, whole_characters(entry.text)
    return cursor, cursor, ""
