"""Brings the search index up to date with the disk and the open files."""

import time
from collections.abc import Callable, Collection, Iterable
from pathlib import Path

from ...languages.registry import language_of
from ...syntax.snapshot import Snapshot
from ..exclusions import IGNORE_FILES, FileFilter, is_shareable, read_source
from ..git_repository import file_state
from .listing import is_minified, is_source, source_folders
from .search import SearchIndex

MAX_FILES, MAX_FOLDERS = 50_000, 20_000

_COMMIT_EVERY_S = 2  # so that a large workspace can be searched while it is being indexed

Progress = Callable[[int, int], None]
"""Is told how many files are done, and of how many, before each piece of work. It may wait, or raise to stop it."""


class WorkspaceIndex:
    """Only one thread may use it, but any thread may use `search`."""

    def __init__(self, file_filter: FileFilter, progress: Progress = lambda done, total: None) -> None:
        self.search = SearchIndex()
        self.is_truncated = False
        self._file_filter, self._progress = file_filter, progress
        self._listed: dict[Path, set[str]] = {}  # the allowed source files in each folder
        self._buffers: dict[Path, Snapshot] = {}
        self._indexed: dict[str, object] = {}  # by path, the buffer or the state on disk that the index reflects
        self._next_commit = 0.0

    @property
    def folders(self) -> Collection[Path]:
        return self._listed.keys()

    def scan(self) -> None:
        """Lists the whole workspace again, and reads only the files that have changed."""
        listed, count, self.is_truncated = dict[Path, list[str]](), 0, False
        for folder, names in source_folders(self._file_filter, reversed(self._buffers)):
            self._progress(0, 0)
            allowed = self._file_filter.allowed_names(folder, names) if names else []
            listed[folder], count = allowed[: MAX_FILES - count], count + len(allowed)
            if count > MAX_FILES or len(listed) > MAX_FOLDERS:
                self.is_truncated = True
                break
        self._listed = {folder: set(names) for folder, names in listed.items()}
        wanted = dict.fromkeys([*map(str, self._buffers), *(str(at / name) for at in listed for name in listed[at])])
        self._refresh([*(self._indexed.keys() - wanted.keys()), *wanted])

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
        else:
            self._refresh(files)

    def set_buffers(self, buffers: Iterable[Snapshot]) -> None:
        """Takes all the open files, the most recently used last. Their text wins over the disk's."""
        old, self._buffers = self._buffers, {buffer.path: buffer for buffer in buffers}
        opened = self._buffers.keys() - old.keys()
        if self.is_truncated and any(not self._listed.get(path.parent) for path in opened):
            self.scan()
        self._refresh([path for path in old | self._buffers if old.get(path) is not self._buffers.get(path)])

    def _is_folder(self, path: Path) -> bool:
        return path in self._listed or (path.is_dir() and self._file_filter.allows_folder(path))

    def _refresh(self, paths: Collection[Path | str]) -> None:
        self._next_commit = time.monotonic() + _COMMIT_EVERY_S
        for done, path in enumerate(paths):
            self._progress(done, len(paths))
            self._refresh_file(Path(path))
            if time.monotonic() > self._next_commit:
                self.search.commit()
                self._next_commit = time.monotonic() + _COMMIT_EVERY_S
        self.search.commit()

    def _refresh_file(self, path: Path) -> None:
        state: Snapshot | tuple[int, ...] | None
        if (buffer := self._buffers.get(path)) is not None:
            state = buffer if self._file_filter.allows_as_context(path) else None
        else:
            state = file_state(path) if path.name in self._listed.get(path.parent, ()) else None
        if state == self._indexed.get(str(path)):
            return
        if state is None:
            del self._indexed[str(path)]
            self.search.remove(path)
            return
        self._indexed[str(path)] = state
        text = read_source(path) if buffer is None else buffer.text if is_shareable(buffer.text) else None
        if text is None or is_minified(text):
            self.search.remove(path)
        else:
            self.search.put(path, buffer.language if buffer else language_of("", path.name), text)
