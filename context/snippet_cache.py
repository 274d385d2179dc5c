"""Decides when a file's snippets are chosen again. The language server and `foretype eval` share this rule.

Snippets come first in a prompt, so any change to them makes the server prefill the whole prompt again. They are
therefore kept while the user types.
"""

import asyncio
import logging
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from pathlib import Path

from ..protocol import ContextSnippet
from .exclusions import FileFilter
from .imports import Import
from .snippets import SourceFile, choose_snippets

_log = logging.getLogger(__name__)

_FAR_ROWS = 150  # This is about one window of code, so after moving further the cached prompt is useless anyway.

Sources = tuple[SourceFile, int, Sequence[SourceFile]]
"""The file being edited, the cursor's row in it, and the other open files, the most recently used first."""

_Chosen = tuple[list[ContextSnippet], dict[Path, object]]
"""The snippets, and the state on disk of each file that they came from."""


@dataclass(frozen=True)
class SnippetKey:
    """What a choice of snippets depends on."""

    revision: Hashable  # changes when the other open files do
    row: int
    imports: frozenset[Import]

    def still_holds(self, now: "SnippetKey") -> bool:
        return now.revision == self.revision and abs(now.row - self.row) <= _FAR_ROWS and now.imports <= self.imports


class SnippetCache:
    """Holds the latest choice of snippets for one file."""

    def __init__(self, path: Path, file_filter: FileFilter) -> None:
        self._path, self._file_filter = path, file_filter
        self._latest: tuple[SnippetKey, asyncio.Future[_Chosen]] | None = None

    async def get(self, key: SnippetKey, sources: Callable[[], Sources], checks_disk: bool) -> list[ContextSnippet]:
        """With `checks_disk`, it also chooses again if a snippet's file has been saved, deleted or excluded."""
        if self._latest is not None and self._latest[0].still_holds(key):
            snippets, states = await asyncio.shield(self._latest[1])  # A cancelled request leaves the work running.
            if not checks_disk or all(self._disk_state(path) == state for path, state in states.items()):
                return snippets
        self._latest = key, asyncio.ensure_future(asyncio.to_thread(self._choose, sources()))
        return (await asyncio.shield(self._latest[1]))[0]

    def _choose(self, sources: Sources) -> _Chosen:
        try:
            chosen = choose_snippets(*sources, self._file_filter)
        except Exception as error:  # A suggestion without context is better than none.
            _log.warning("Choosing snippets failed (%s).", type(error).__name__)
            chosen = []
        return [snippet for _, snippet in chosen], {path: self._disk_state(path) for path, _ in chosen}

    def _disk_state(self, path: Path) -> object:
        if not self._file_filter.allows(path):
            return None
        try:
            return path == self._path or path.stat().st_mtime_ns  # Saving the edited file itself changes nothing.
        except OSError:
            return 0
