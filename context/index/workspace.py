"""Brings the search index up to date with the disk and the open files."""

import time
from collections.abc import Collection, Iterable
from pathlib import Path

from ...files import file_state
from ...syntax.snapshot import Snapshot
from ..exclusions import IGNORE_FILES, FileFilter, is_shareable
from .listing import is_minified, is_source, source_folders
from .saved_files import Progress, SavedFiles
from .search import SearchIndex
from .store import IndexStore

MAX_FILES, MAX_FOLDERS = 50_000, 20_000

_SETTLING_NS = 2_000_000_000  # Some file systems count times in steps of two seconds.


class WorkspaceIndex:
    """Only one thread may use it, but any thread may use `search`."""

    def __init__(
        self, file_filter: FileFilter, progress: Progress = lambda done, total: None, home: Path | None = None
    ) -> None:
        """`home` is the folder in which the indexes of all workspaces are kept. With none, this one is in memory."""
        self.search = SearchIndex()
        self.is_truncated = False
        self._file_filter, self._progress = file_filter, progress
        self._listed: dict[Path, set[str]] = {}  # the allowed source files in each folder
        self._folder_states: dict[Path, object] = {}  # as they were at the last scan
        self._buffers: dict[Path, Snapshot] = {}
        self._indexed: dict[Path, Snapshot | None] = {}  # the open files in the index; None for one that is excluded
        self._home, self._roots = home, file_filter.roots
        self._saved = self._saved_files()

    @property
    def folders(self) -> Collection[Path]:
        return self._listed.keys()

    def scan(self) -> None:
        """Lists the whole workspace again, and reads only the files that have changed."""
        listed, count, self.is_truncated = dict[Path, list[str]](), 0, False
        states, roots, settled_ns = {}, self._file_filter.roots, time.time_ns() - _SETTLING_NS
        for folder, allowed in source_folders(self._file_filter, reversed(self._buffers)):
            # A folder that has just changed may have changed since it was listed, so its state proves nothing.
            state = file_state(folder)
            states[folder] = _state_of(folder) if state is not None and state[1] < settled_ns else None
            self._progress(0, 0)
            listed[folder], count = allowed[: MAX_FILES - count], count + len(allowed)
            if count > MAX_FILES or len(listed) > MAX_FOLDERS:
                self.is_truncated = True
                break
        self._listed = {folder: set(names) for folder, names in listed.items()}
        self._refresh_buffers()
        if self._roots != roots:
            self._roots = roots
            self._saved = self._saved_files()
        self._saved.set_all(str(folder / name) for folder, names in listed.items() for name in names)
        self._folder_states = states

    def catch_up(self) -> None:
        """Finds the changes that no watch has reported. It lists the workspace again only if a folder has changed."""
        states = self._folder_states
        if states and self._roots == self._file_filter.roots and all(_state_of(at) == states[at] for at in states):
            self._saved.set_all(self.search.listed.values())
        else:
            self.scan()

    def update(self, changed: Collection[Path]) -> None:
        """Takes the paths at which a file or a folder may have appeared, changed or gone."""
        if any(path.name in (*IGNORE_FILES, ".git") or self._is_folder(path) for path in changed):
            self.scan()
            return
        files = [path for path in changed if path.parent in self._listed and is_source(path.name)]
        for path in files:
            if path.is_file() and not path.is_symlink() and self._file_filter.allows(path):
                self._listed[path.parent].add(path.name)
            else:
                self._listed[path.parent].discard(path.name)
        if files and sum(map(len, self._listed.values())) > MAX_FILES:
            self.scan()
        elif files:
            present = {str(path) for path in files if path.name in self._listed[path.parent]}
            self._saved.change(present, set(map(str, files)) - present)

    def set_buffers(self, buffers: Iterable[Snapshot]) -> None:
        """Takes all the open files, the most recently used last. Their text wins over the disk's."""
        old, self._buffers = self._buffers, {buffer.path: buffer for buffer in buffers}
        opened = self._buffers.keys() - old.keys()
        if self.is_truncated and any(not self._listed.get(path.parent) for path in opened):
            self.scan()
        if old != self._buffers:
            self._refresh_buffers()

    def _is_folder(self, path: Path) -> bool:
        return path in self._listed or (path.is_dir() and self._file_filter.allows_folder(path))

    def _saved_files(self) -> SavedFiles:
        return SavedFiles(IndexStore(self._home, self._roots), self.search, self._file_filter, self._progress)

    def _refresh_buffers(self) -> None:
        for path in self._indexed.keys() - self._buffers.keys():
            del self._indexed[path]
            self.search.remove(path)
        for path, buffer in self._buffers.items():
            allowed = buffer if self._file_filter.allows_as_context(path) else None
            if path not in self._indexed or self._indexed[path] is not allowed:
                self._progress(0, 0)
                text = buffer.text if allowed and is_shareable(buffer.text) and not is_minified(buffer.text) else ""
                self.search.put(path, buffer.language, text)
                self._indexed[path] = allowed
        self.search.commit()


def _state_of(folder: Path) -> object:
    """It changes when an entry comes or goes, and when one of the folder's ignore files does."""
    return [file_state(path) for path in (folder, *(folder / name for name in IGNORE_FILES))]
