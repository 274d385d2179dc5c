"""Decides when a file's context is chosen again. The language server and `foretype eval` share these rules.

Any change to a prompt makes the server prefill it again from there on. So the snippets at its top are kept while the
user types, and the nearby snippets change only when the user arrives or pauses. Sets of names are not in the prompt,
and are chosen for each line.
"""

import asyncio
import logging
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Generic, TypeVar

from ..protocol import ContextSnippet, NameSet
from ..syntax.snapshot import Snapshot
from ..text import Point
from .disk_state import DiskState
from .exclusions import FileFilter
from .imports import HEAD_LINES, Import, imports_of
from .index.search import SearchIndex
from .name_sets import MAX_LINES, choose_name_sets
from .nearby import Nearby, choose_nearby
from .project import Project, module_being_imported
from .related_code import related_code
from .snippets import choose_snippets

_log = logging.getLogger(__name__)

_FAR_ROWS = 150  # This is about one window of code, so after moving further the cached prompt is useless anyway.
_NEARBY_ROWS = 40  # Nearby snippets are dropped once the cursor is this far below them.

_Value = TypeVar("_Value")


@dataclass(frozen=True)
class Place:
    """A cursor, and the state of the editor around it."""

    own: Snapshot
    point: Point
    others: Sequence[Snapshot] = ()  # the other open files, the most recently used first
    revision: Hashable = None  # changes when the other open files do
    edits: Sequence[tuple[Snapshot, int]] = ()  # the rows that were edited, the most recent first

    @property
    def row(self) -> int:
        return self.point[0]

    @cached_property
    def imports(self) -> frozenset[Import]:
        """The cursor's line is left out, because a half-typed import would change these at every keystroke."""
        head = [line for row, line in enumerate(self.own.lines[:HEAD_LINES]) if row != self.row]
        return frozenset(imports_of(self.own.language, head))

    @cached_property
    def module(self) -> str | None:
        return module_being_imported(self.own, self.point)

    def is_on_same_line(self, other: "Place") -> bool:
        """Tells whether only the cursor's line differs between the two."""
        row, ours, theirs = self.row, self.own.lines[: MAX_LINES + 1], other.own.lines[: MAX_LINES + 1]
        return row == other.row and ours[:row] == theirs[:row] and ours[row + 1 :] == theirs[row + 1 :]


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
    name_sets: list[NameSet] = field(default_factory=list)
    row: int = 0  # the cursor's
    secrets: frozenset[str] = frozenset()  # They must be masked even where the request shows no sign of what they are.
    related: str = ""

    def request_fields(self, rows_ahead: int = 0) -> dict[str, Any]:
        """Gives the fields of an `EditorRequest` whose cursor is this many rows further down."""
        if (nearby := self.nearby) is None:
            return {"snippets": self.snippets}
        lines = min(self.row + rows_ahead - nearby.row, 1000) if nearby.snippets else 0
        fields = {"nearby": nearby.snippets, "nearby_lines": lines, "expected": self.related}
        return {"snippets": self.snippets, "name_sets": self.name_sets, **fields}


class ContextChooser:
    """Holds the latest choices for one file. The choosing is done on other threads."""

    def __init__(self, file_filter: FileFilter, index: SearchIndex | None) -> None:
        self._file_filter, self._index = file_filter, index
        self._snippets: asyncio.Future[Choice[list[ContextSnippet]]] | None = None
        self._nearby: Choice[Nearby] | None = None
        self._related: Choice[str] | None = None
        self._next_related: asyncio.Future[Choice[str]] | None = None
        self._name_sets: Choice[list[NameSet]] | None = None
        self._next_name_sets: asyncio.Future[Choice[list[NameSet]]] | None = None

    async def context(self, place: Place, patience_s: float | None = None) -> Context:
        """Gives the context for a keystroke. It searches nothing, and waits only `patience_s` for sets of names."""
        snippets = await self._kept_snippets(place)
        if self._index is None:
            return Context(snippets.value, secrets=snippets.secrets)
        kept = self._nearby
        is_near = kept is not None and 0 <= place.row - kept.value.row <= _NEARBY_ROWS and kept.is_current(place)
        nearby = kept.value if kept is not None and is_near else Nearby()
        related = await self._kept_related(place, waits=patience_s is None)
        secrets = snippets.secrets.union(*(choice.secrets for choice in (kept, related) if choice))
        name_sets = await self._kept_name_sets(place, patience_s)
        return Context(snippets.value, nearby, name_sets, place.row, secrets, related.value if related else "")

    async def search(self, place: Place) -> tuple[Context, Callable[[], None] | None]:
        """Gives the context with new nearby snippets and, if they differ, a function that makes keystrokes use them."""
        context = await self.context(place)
        if context.nearby is None:
            return context, None
        choice = await self._choose(choose_nearby, Nearby(), place)
        kept, context = context.nearby, replace(context, secrets=context.secrets | choice.secrets)
        if choice.value.snippets == kept.snippets:  # Left where they are, they need no prefill.
            self._nearby = replace(choice, value=replace(choice.value, row=kept.row))
            return replace(context, nearby=self._nearby.value), None
        return replace(context, nearby=choice.value), lambda: setattr(self, "_nearby", choice)

    async def _kept_snippets(self, place: Place) -> Choice[list[ContextSnippet]]:
        if self._snippets is not None:
            kept = await asyncio.shield(self._snippets)  # A cancelled request leaves the work running.
            then = kept.place
            if abs(place.row - then.row) <= _FAR_ROWS and place.imports <= then.imports and kept.is_current(place):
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

    async def _kept_name_sets(self, place: Place, patience_s: float | None) -> list[NameSet]:
        has_started = False
        while True:
            if (pending := self._next_name_sets) is not None and pending.done():
                self._name_sets, self._next_name_sets = pending.result(), None
            kept = self._name_sets
            if kept is not None and (kept.place.module != place.module or not kept.is_current(place)):
                kept = None
            if (has_started and self._next_name_sets is None) or (kept and kept.place.is_on_same_line(place)):
                return kept.value if kept else []
            if (pending := self._next_name_sets) is None:
                pending, has_started = self._choose(choose_name_sets, [], place), True
                self._next_name_sets = pending
            # After Enter, the last line's sets will do until this line's are ready.
            if patience_s is not None and kept and place.row - kept.place.row == 1 and place.point[1]:
                return kept.value
            if not (await asyncio.wait([pending], timeout=patience_s))[0]:
                return []

    def _choose(
        self, choose: Callable[[Project], _Value], nothing: _Value, place: Place
    ) -> asyncio.Future[Choice[_Value]]:
        def run() -> Choice[_Value]:
            try:
                project = Project(place.own, place.point, place.others, self._file_filter, self._index, place.edits)
                value = choose(project)
                # Saving the edited file itself changes nothing.
                disk = DiskState(project.sources - {place.own.path}, self._file_filter)
                return Choice(value, place, disk, frozenset() if choose is choose_name_sets else project.secrets())
            except Exception as error:  # A suggestion without context is better than none.
                _log.warning("Choosing context failed (%s).", type(error).__name__)
                return Choice(nothing, place, DiskState((), self._file_filter))

        return asyncio.ensure_future(asyncio.to_thread(run))
