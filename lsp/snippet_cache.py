"""Holds a document's snippets still while the user types: they begin the prompt, so a change costs the whole cache."""

import asyncio
import logging
from dataclasses import dataclass
from pathlib import Path
from weakref import WeakKeyDictionary

from ..context.imports import HEAD_LINES, Import, imports_of
from ..context.snippets import FAR_ROWS, SourceFile, choose_snippets
from ..protocol import ContextSnippet
from .document import TextDocument
from .workspace import Workspace

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class _Choice:
    snippets: list[ContextSnippet]
    files: dict[Path, object]  # how each source was on disk, if it may be shown


@dataclass(frozen=True)
class _Pin:
    stamp: int
    row: int
    imports: frozenset[Import]
    choice: "asyncio.Future[_Choice]"


class Pins:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._pins: WeakKeyDictionary[TextDocument, _Pin] = WeakKeyDictionary()

    async def snippets(self, document: TextDocument, row: int, *, is_sending: bool = True) -> list[ContextSnippet]:
        """Chosen anew when another file changes, the cursor has moved far, or an import is added.

        The disk is looked at only if they are about to be sent.
        """
        workspace, pin = self._workspace, self._pins.get(document)
        head = [line for at, line in enumerate(document.lines[:HEAD_LINES]) if at != row]  # that one is not finished
        head[:0] = workspace.earlier_cells(document).splitlines(keepends=True)
        stamp, imports = workspace.others_stamp(document), frozenset(imports_of(document.language, head))
        if pin and pin.stamp == stamp and abs(pin.row - row) <= FAR_ROWS and imports <= pin.imports:
            choice = await asyncio.shield(pin.choice)
            if not is_sending or all(self._state(path, document.path) == was for path, was in choice.files.items()):
                return choice.snippets
        choosing = asyncio.to_thread(
            self._choose, *workspace.source_at(document, row), workspace.other_sources(document)
        )
        pin = self._pins[document] = _Pin(stamp, row, imports, asyncio.ensure_future(choosing))
        return (await asyncio.shield(pin.choice)).snippets

    def _choose(self, own: SourceFile, row: int, others: list[SourceFile]) -> _Choice:
        try:
            chosen = choose_snippets(own, row, others, self._workspace.file_filter)
        except Exception as error:  # a suggestion without context is better than none
            _log.warning("Choosing snippets failed (%s).", type(error).__name__)
            chosen = []
        return _Choice([snippet for _, snippet in chosen], {path: self._state(path, own.path) for path, _ in chosen})

    def _state(self, path: Path, own: Path) -> object:
        if not self._workspace.file_filter.allows(path):
            return None
        try:
            return path == own or path.stat().st_mtime_ns  # saving the file itself changes nothing
        except OSError:
            return 0
