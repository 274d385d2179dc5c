"""Has the server work ahead while nobody is waiting: it prefills likely prompts, and fetches the next suggestion."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from ...context.chooser import Context
from ...text import Point
from ..document import TextDocument
from ..workspace import Workspace
from .fetcher import Fetcher, Purpose
from .query import Offer, Query

_PREFETCH_WAIT_S = 2.0  # A busy server runs a prefetch last. After this long we ask again, at a higher priority.
_WARM_UP_DELAY_S = 0.15  # A cursor that is only passing through, or a burst of opened files, starts no work.
_PAUSE_S = 0.4  # After this long with no keystroke, the project is searched for the new cursor.
_CLOSING_MARKS = " \t)]}\"'`;:,"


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


class Background:
    """It is in one of the three states above. Entering a state cancels the work of the one before."""

    def __init__(self, workspace: Workspace, fetcher: Fetcher) -> None:
        self._workspace, self._fetcher = workspace, fetcher
        self._state: _Idle | _WarmingUp | _Prefetching = _Idle()
        self._search: asyncio.Task[None] | None = None  # It waits for a pause in typing, and for the state's task.
        self.warm_line: tuple[str, int] | None = None  # the URI and row whose prompt the server was last sent

    def stop(self) -> None:
        self._enter(_Idle())

    def edited(self, uri: str, rows: Sequence[int]) -> None:
        if isinstance(self._state, _Prefetching) and not (rows and self._state.offer.is_being_typed(uri, rows)):
            self.stop()

    def warm_up_file(self, document: TextDocument) -> None:
        """The cursor is not known yet, so this prefills for the end of the file.

        In a short file that covers any cursor. In a long one it misses the top, where a prompt is quick to prefill.
        """

        async def warm_up() -> None:
            if query := await self._settled_query(document, end):
                await self._fetcher.fetch(query, await self._workspace.context(document, query.point), Purpose.WARM_UP)

        end = (len(document.lines) - 1, len(document.lines[-1]))
        if not self._is_warm(document, end[0]):
            self.cancel_search()
            self._enter(_WarmingUp(asyncio.create_task(warm_up())))
            self.warm_line = None

    def warm_up_cursor(self, document: TextDocument, cursor: Point) -> None:
        """A short window is prefilled first, for a keystroke that comes before the full one is."""

        async def warm_up() -> None:
            if query := await self._settled_query(document, cursor):
                context = await self._workspace.new_context(document, query.point)
                self._workspace.keep_context(document, context)  # Another line needs a prefill in any case.
                if (await self._fetcher.fetch(query, context, Purpose.SHORT_WARM_UP)).is_shortened:
                    await self._fetcher.fetch(query, context, Purpose.WARM_UP)

        if not self._is_warm(document, cursor[0]):
            self.cancel_search()
            self._enter(_WarmingUp(asyncio.create_task(warm_up())))
            self.warm_line = (document.uri, cursor[0])

    def warm_up_full_window(self, query: Query, context: Context) -> None:
        self._enter(_WarmingUp(asyncio.create_task(self._fetcher.fetch(query, context, Purpose.WARM_UP))))

    def prefetch_after(self, offer: Offer, *, is_sure_start: bool) -> None:
        """A sure start may be one of a chain, whose next piece goes in front of the line's closers."""
        state, following = self._state, offer.accepted()
        is_warming_up = isinstance(state, _WarmingUp) and not state.task.done()  # A prefetch would only wait for it.
        is_started = isinstance(state, _Prefetching) and state.offer.leads_to(following)
        is_at_line_end = not following.rest.strip(_CLOSING_MARKS if is_sure_start else None)

        async def prefetch() -> None:
            context = await self._workspace.context(offer.query.document, offer.query.point)
            if self._fetcher.cache.get(following, context.snippets) is None:
                await self._fetcher.fetch(following, context, Purpose.PREFETCH)

        if is_at_line_end and not is_warming_up and not is_started:
            self._enter(_Prefetching(asyncio.create_task(prefetch()), offer))

    async def wait_for_prefetch(self, query: Query) -> None:
        if isinstance(self._state, _Prefetching) and self._state.offer.leads_to(query):
            await asyncio.wait([self._state.task], timeout=_PREFETCH_WAIT_S)

    def search_after_pause(self, query: Query) -> None:
        """Keystrokes use the new snippets only once they are prefilled, so that none has to wait for that."""

        async def search() -> None:
            await asyncio.sleep(_PAUSE_S)
            if not isinstance(self._state, _Idle):
                await asyncio.wait([self._state.task])
            context = await self._workspace.new_context(query.document, query.point)
            if context.found is not None and self._workspace.exclusion(query.document) is None:
                await self._fetcher.fetch(query, context, Purpose.WARM_UP)
                self._workspace.keep_context(query.document, context)

        self.cancel_search()
        if self._workspace.indexer is not None:
            self._search = asyncio.create_task(search())

    def cancel_search(self) -> None:
        if self._search is not None:
            self._search.cancel()

    def _enter(self, state: _Idle | _WarmingUp | _Prefetching) -> None:
        if not isinstance(self._state, _Idle):
            self._state.task.cancel()
        self._state = state

    def _is_warm(self, document: TextDocument, row: int) -> bool:
        is_along_offer = isinstance(self._state, _Prefetching) and self._state.offer.is_near(document, row)
        return is_along_offer or (document.uri, row) == self.warm_line

    async def _settled_query(self, document: TextDocument, point: Point) -> Query | None:
        """Waits for the cursor to rest and for the model to load. The document may shrink or close meanwhile."""
        await asyncio.sleep(_WARM_UP_DELAY_S)
        is_ready = await self._fetcher.connection.is_ready(None)
        if not is_ready or self._workspace.documents.get(document.uri) is not document:
            return None
        row = min(point[0], len(document.lines) - 1)
        point = (row, min(point[1], len(document.lines[row])))
        return Query.between(point, point, document, self._workspace.earlier_cells(document))
