"""Brings the index of the saved files up to date, by reading only those that it has in another version."""

import os
import time
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path

from tantivy import IndexWriter

from ...files import file_state
from ...languages.registry import language_of
from ..exclusions import FileFilter, read_source
from .listing import is_minified
from .search import SearchIndex
from .store import IndexStore
from .windows import WindowIndex, number_of, put

_COMMIT_EVERY_S = 2  # so that a large workspace can be searched while it is being indexed

Progress = Callable[[int, int], None]
"""Is told how many files are done, and of how many, before each piece of work. It may wait, or raise to stop it."""


class SavedFiles:
    def __init__(self, store: IndexStore, search: SearchIndex, file_filter: FileFilter, progress: Progress) -> None:
        self._store, self._search, self._file_filter, self._progress = store, search, file_filter, progress
        self._versions: dict[int, int] = {}  # of the listed files on disk, by their numbers
        self._unlisted: set[int] = set()  # the allowed files that only another window lists

    def set_all(self, paths: Iterable[str]) -> None:
        self._search.listed = {number_of(path): path for path in paths}
        self._versions = {file: _version_of(path) for file, path in self._search.listed.items()}
        self._unlisted = set()
        self._write()

    def change(self, present: Iterable[str], absent: Iterable[str]) -> None:
        changed, gone = {number_of(path): path for path in present}, set(map(number_of, absent))
        self._search.listed = {file: path for file, path in (self._search.listed | changed).items() if file not in gone}
        self._versions |= {file: _version_of(path) for file, path in changed.items()}
        self._unlisted -= gone
        self._write()

    def _write(self) -> None:
        """The index is let go after each commit, so another window may do some of the work."""
        total, is_done = 0, False
        while not is_done:
            with self._store.opened(partial(self._progress, 0, 0)) as index:
                self._search.saved = index
                stored = self._without_gone(index)
                stale = [file for file in self._search.listed if stored.get(file) != self._versions[file]]
                total = max(total, len(stale))
                is_done = not stale or self._write_some(index, stale, stored, total)

    def _write_some(self, index: WindowIndex, stale: list[int], stored: dict[int, int], total: int) -> bool:
        """Tells whether it got through them all."""
        commit_at, left = time.monotonic() + _COMMIT_EVERY_S, stale[::-1]
        with index.writer() as writer:
            while left and (len(left) == len(stale) or time.monotonic() < commit_at):
                self._progress(total - len(left), total)
                file = left.pop()
                self._write_file(writer, file, stored.get(file))
        index.reload()
        return not left

    def _write_file(self, writer: IndexWriter, file: int, stored: int | None) -> None:
        path = self._search.listed[file]
        self._versions[file] = version = _version_of(path)  # Another window may have seen a later save.
        if version != stored:
            text = read_source(Path(path)) or ""
            put(writer, path, language_of("", Path(path).name), "" if is_minified(text) else text, version)

    def _without_gone(self, index: WindowIndex) -> dict[int, int]:
        """Drops the files that are deleted or excluded, and gives the versions of the rest."""
        stored = index.versions()
        others = {file: index.path_of(file) for file in stored.keys() - self._search.listed.keys() - self._unlisted}
        deleted = {file for file, path in others.items() if not os.path.lexists(path)}
        has_excluded = any(not self._file_filter.allows(others[file]) for file in others.keys() - deleted)
        self._unlisted |= others.keys() - deleted
        if not deleted and not has_excluded:
            return stored
        with index.writer() as writer:
            for file in deleted:
                writer.delete_documents_by_term("file", file)
            if has_excluded:  # A deleted document's words would stay on the disk, so all is written again.
                writer.delete_all_documents()
        index.reload()
        if has_excluded:
            with index.writer() as writer:  # It deletes the old files, now that no search has them open.
                writer.garbage_collect_files()
        return index.versions()


def _version_of(path: str) -> int:
    return number_of(repr(file_state(Path(path))))
