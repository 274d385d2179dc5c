"""Decides when a file's context is chosen again. The language server and `foretype eval` share these rules.

Any change to a prompt makes the server prefill it again from there on. So the snippets at its top are kept while the
user types, and the nearby snippets change only when the user arrives or pauses. Related code is not in the prompt,
and is chosen for each line.
"""

import asyncio
import logging
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Generic, TypeVar

from ..protocol import ContextSnippet
from .exclusions import DiskState, FileFilter
from .index.search import SearchIndex
from .nearby import Nearby, choose_nearby
from .project import Place, Project
from .related_code import related_code
from .snippets import choose_snippets

_log = logging.getLogger(__name__)

_FAR_ROWS = 150  # This is about one window of code, so after moving further the cached prompt is useless anyway.
_NEARBY_ROWS = 40  # Nearby snippets are dropped once the cursor is this far below them.

_Value = TypeVar("_Value")


@dataclass(frozen=True)
class Choice(Generic[_Value]):
    value: _Value
    place: Place
    disk: DiskState
    secrets: frozenset[str] = frozenset()  # those of the files that the value came from

    def is_current(self, now: Place) -> bool:
        return now.revision == self.place.revision and self.disk.is_current()


@dataclass(frozen=True)
class Context:
    snippets: list[ContextSnippet]
    nearby: Nearby | None = None  # None if there is no index
    related: str = ""
    row: int = 0  # the cursor's
    secrets: frozenset[str] = frozenset()  # They must be masked even where the request shows no sign of what they are.
    found: Choice[Nearby] | None = None  # the result of a search, if it differs from what keystrokes use

    def request_fields(self, rows_ahead: int = 0) -> dict[str, Any]:
        """Gives the fields of an `EditorRequest` whose cursor is this many rows further down."""
        if (nearby := self.nearby) is None:
            return {"snippets": self.snippets}
        lines = min(self.row + rows_ahead - nearby.row, 1000) if nearby.snippets else 0
        fields = {"nearby": nearby.snippets, "nearby_lines": lines, "expected": self.related}
        return {"snippets": self.snippets, **fields}


class ContextChooser:
    """Holds the latest choices for one file. The choosing is done on other threads."""

    def __init__(self, file_filter: FileFilter, index: SearchIndex | None) -> None:
        self._file_filter, self._index = file_filter, index
        self._snippets: asyncio.Future[Choice[list[ContextSnippet]]] | None = None
        self._nearby: Choice[Nearby] | None = None
        self._related: Choice[str] | None = None
        self._next_related: asyncio.Future[Choice[str]] | None = None

    async def context(self, place: Place, *, waits: bool = True) -> Context:
        """Gives the context for a keystroke. Unless it `waits`, a search for related code only begins."""
        snippets = await self._kept_snippets(place)
        if self._index is None:
            return Context(snippets.value, secrets=snippets.secrets)
        kept = self._nearby
        is_near = kept is not None and 0 <= place.row - kept.value.row <= _NEARBY_ROWS and kept.is_current(place)
        nearby = kept.value if kept is not None and is_near else Nearby()
        related = await self._kept_related(place, waits=waits)
        secrets = snippets.secrets.union(*(choice.secrets for choice in (kept, related) if choice))
        return Context(snippets.value, nearby, related.value if related else "", place.row, secrets)

    async def search(self, place: Place) -> Context:
        """Gives the context with new nearby snippets. If they differ, keystrokes use them only after `keep`."""
        context = await self.context(place)
        if context.nearby is None:
            return context
        choice = await self._choose(choose_nearby, Nearby(), place)
        kept, context = context.nearby, replace(context, secrets=context.secrets | choice.secrets)
        if choice.value.snippets == kept.snippets:  # Left where they are, they need no prefill.
            self._nearby = replace(choice, value=replace(choice.value, row=kept.row))
            return replace(context, nearby=self._nearby.value)
        return replace(context, nearby=choice.value, found=choice)

    def keep(self, context: Context) -> None:
        self._nearby = context.found or self._nearby

    async def _kept_snippets(self, place: Place) -> Choice[list[ContextSnippet]]:
        if self._snippets is not None:
            kept = await asyncio.shield(self._snippets)  # A cancelled request leaves the work running.
            if abs(place.row - kept.place.row) <= _FAR_ROWS and kept.is_current(place):
                return kept
        self._snippets = self._choose(choose_snippets, [], place)
        return await asyncio.shield(self._snippets)

    async def _kept_related(self, place: Place, *, waits: bool) -> Choice[str] | None:
        """Searches once for each line. Unless the caller waits, an earlier line's result serves in the meantime."""
        while True:
            if (pending := self._next_related) is not None and pending.done():
                self._related, self._next_related = pending.result(), None
            kept = self._related if self._related and self._related.is_current(place) else None
            if kept and kept.place.row == place.row:
                return kept
            if self._next_related is None:
                self._next_related = self._choose(related_code, "", place)
            if not waits:
                return kept
            if (found := await asyncio.shield(self._next_related)).place is place:
                return found

    def _choose(
        self, choose: Callable[[Project], _Value], nothing: _Value, place: Place
    ) -> asyncio.Future[Choice[_Value]]:
        def run() -> Choice[_Value]:
            try:
                project = Project(place, self._file_filter, self._index)
                value = choose(project)
                # Saving the edited file itself changes nothing.
                disk = DiskState(project.sources - {place.own.path}, self._file_filter)
                return Choice(value, place, disk, project.secrets())
            except Exception as error:  # A suggestion without context is better than none.
                _log.warning("Choosing context failed (%s).", type(error).__name__)
                return Choice(nothing, place, DiskState((), self._file_filter))

        return asyncio.ensure_future(asyncio.to_thread(run))
