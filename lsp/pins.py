"""Holds a document's snippets still while the user types: they begin the prompt, so a change costs the whole cache."""

import asyncio
from dataclasses import dataclass
from weakref import WeakKeyDictionary

from ..context.imports import HEAD_LINES, Import, imports_of
from ..context.snippets import choose_snippets
from ..protocol import Excerpt
from .document import Document
from .workspace import Workspace

_FAR_ROWS = 150  # about a window of code, so the cache is lost anyway


@dataclass
class _Pin:
    stamp: int
    row: int  # where the cursor was last
    imports: frozenset[Import]
    snippets: "asyncio.Future[list[Excerpt]]"


class Pins:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._pins: WeakKeyDictionary[Document, _Pin] = WeakKeyDictionary()

    async def snippets(self, document: Document, row: int) -> list[Excerpt]:
        """Chosen anew when another file changes, the cursor jumps far, or an import is added."""
        workspace, pin = self._workspace, self._pins.get(document)
        head = [line for at, line in enumerate(document.lines[:HEAD_LINES]) if at != row]  # that one is not finished
        stamp, imports = workspace.others_stamp(document), frozenset(imports_of(document.language, head))
        if pin is None or pin.stamp != stamp or abs(pin.row - row) > _FAR_ROWS or not imports <= pin.imports:
            own, others = workspace.source(document), workspace.other_sources(document)
            choosing = asyncio.to_thread(choose_snippets, own, row, others, workspace.access)
            pin = self._pins[document] = _Pin(stamp, row, imports, asyncio.ensure_future(choosing))
        pin.row = row
        return pin.snippets.result() if pin.snippets.done() else await asyncio.shield(pin.snippets)
