"""Keeps the index up to date on a thread of its own, which works only while the user is not typing."""

import asyncio
import logging
import os
import sys
import threading
import time
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

from ...syntax.snapshot import Snapshot
from ..exclusions import FileFilter
from .workspace import MAX_FILES, MAX_FOLDERS, WorkspaceIndex

_log = logging.getLogger(__name__)

_QUIET_S = 0.5  # how long after a keystroke the work goes on
_TICK_MS = 200  # how often the thread looks for changes that the editor has reported
_IDLE_TICKS, _IDLE_TICK_S = 25, 5  # After this many ticks with no change, the next ones are this far apart.
_REPORT_EVERY_S = 1  # Work that is quicker than this shows no progress.
_RESCAN_S = 60  # the time between scans, if the folders cannot be watched

_WATCHES_EACH_FOLDER = sys.platform == "linux"

_TRUNCATED = (
    f"The workspace has over {MAX_FILES:,} source files or {MAX_FOLDERS:,} folders, so only those nearest the open "
    "files are searched. To choose them yourself, exclude the others in a .foretypeignore file."
)


class _ClosedError(Exception):
    """Ends the thread's work."""


class BackgroundIndexer:
    def __init__(
        self,
        file_filter: FileFilter,
        home: Path,
        show_progress: Callable[[str | None], None],
        warn: Callable[[str], None],
    ) -> None:
        """A progress of None means that the work is done."""
        self._file_filter, self._show_progress, self._warn = file_filter, show_progress, warn
        self._index = WorkspaceIndex(file_filter, self._wait_for_quiet, home)
        self.search = self._index.search
        self._buffers: Sequence[Snapshot] = ()
        self._busy_until, self._requests = 0.0, 0
        self._worked_s, self._resumed_at, self._is_shown = 0.0, 0.0, False
        self._warned: set[str] = set()
        self._closed, self._woken = threading.Event(), threading.Event()
        self._idle_ticks = 0
        self._thread = threading.Thread(target=self._run, name="index", daemon=True)

    def start(self, loop: asyncio.AbstractEventLoop) -> None:
        """Progress and warnings are reported on `loop`."""
        if self._thread.ident is None:
            self._loop = loop
            self._thread.start()

    def close(self) -> None:
        self._closed.set()
        self._woken.set()
        if self._thread.is_alive():
            self._thread.join()

    def set_buffers(self, buffers: Sequence[Snapshot]) -> None:
        self._buffers = buffers
        self._woken.set()

    def keystroke(self) -> None:
        self._busy_until = time.monotonic() + _QUIET_S

    @contextmanager
    def paused(self) -> Iterator[None]:
        """Leaves the processor to a request that the user is waiting for."""
        self._requests += 1
        try:
            yield
        finally:
            self._requests -= 1

    def _run(self) -> None:
        while not self._closed.is_set():
            try:
                self._follow_changes()
            except _ClosedError:
                return
            except Exception as error:  # Its message might quote the user's code.
                _log.warning("Indexing failed (%s), and will be tried again.", type(error).__name__)
                self._closed.wait(_RESCAN_S)

    def _follow_changes(self) -> None:
        """Returns when there are other folders to watch."""
        roots, folders = self._file_filter.roots, set(self._index.folders)
        # Catching up comes after the watching has begun, so that no change falls between the two.
        for count, changed in enumerate(self._changes(folders)):
            self._worked_s, self._resumed_at = 0.0, time.monotonic()
            self._index.set_buffers(self._buffers)
            if count == 0 or roots != self._file_filter.roots:
                roots = self._file_filter.roots
                self._index.catch_up()
            elif changed:
                self._index.update(changed)
            if self._is_shown:
                self._is_shown = False
                self._report(self._show_progress, None)
            if self._index.is_truncated:
                self._warn_once(_TRUNCATED)
            # A folder that was deleted and made again has lost its watch.
            if folders != set(self._index.folders) or not folders.isdisjoint(changed):
                return
            self._sleep_if_idle(has_changed=bool(changed))

    def _sleep_if_idle(self, *, has_changed: bool) -> None:
        """The watcher keeps the changes that come meanwhile, and anything that the editor reports ends the sleep."""
        self._idle_ticks = 0 if has_changed else self._idle_ticks + 1
        if self._woken.wait(_IDLE_TICK_S if self._idle_ticks > _IDLE_TICKS else 0):
            self._woken.clear()
            self._idle_ticks = 0

    def _changes(self, folders: Collection[Path]) -> Iterator[set[Path]]:
        """Yields the changed paths, or an empty set, at every tick. If it cannot watch, it ends after a minute."""
        from watchfiles import watch

        # Linux needs a watch for each folder anyway, and a recursive one would spend them on `node_modules`.
        is_recursive = not _WATCHES_EACH_FOLDER
        watched = [folder for folder in folders if not is_recursive or folder.parent not in folders]
        readable = [folder for folder in watched if os.access(folder, os.R_OK | os.X_OK)]
        # WSL reports no change on Windows's drives. There the library polls, which it would otherwise do in all of WSL.
        may_poll = any(root.is_relative_to("/mnt") for root in self._file_filter.roots)
        batches = watch(
            *readable,
            watch_filter=None,
            step=_TICK_MS,
            rust_timeout=_TICK_MS,
            yield_on_timeout=True,
            stop_event=self._closed,
            recursive=is_recursive,
            force_polling=None if may_poll else False,
            poll_delay_ms=1000 * _RESCAN_S,
            ignore_permission_denied=False,
        )
        try:
            with closing(batches):
                for changes in batches if readable else ():
                    paths = (Path(path) for _, path in changes)
                    yield {path for path in paths if path.parent in folders or path in folders}
        except (OSError, RuntimeError, UnicodeError) as error:
            if not all(map(os.path.isdir, readable)):  # One was deleted just now.
                return
            self._warn_once(f"Foretype cannot watch the workspace ({error}), so it looks for changes each minute.")
        scan_at = time.monotonic() + _RESCAN_S
        while not self._closed.is_set() and time.monotonic() < scan_at:
            yield set()
            self._closed.wait(_TICK_MS / 1000)

    def _wait_for_quiet(self, done: int, total: int) -> None:
        self._worked_s += time.monotonic() - self._resumed_at
        while not self._closed.is_set() and (self._requests or time.monotonic() < self._busy_until):
            self._closed.wait(_TICK_MS / 2000)
        if self._closed.is_set():
            raise _ClosedError
        self._resumed_at = time.monotonic()
        if self._worked_s > _REPORT_EVERY_S:
            self._worked_s, self._is_shown = 0.0, True
            detail = f"Indexing: {done:,} of {total:,} files" if total else "Listing the workspace's files"
            self._report(self._show_progress, detail)

    def _warn_once(self, message: str) -> None:
        if message not in self._warned:
            self._warned.add(message)
            self._report(self._warn, message)

    def _report(self, report: Callable[[Any], None], message: str | None) -> None:
        with suppress(RuntimeError):  # The loop has closed.
            self._loop.call_soon_threadsafe(report, message)
