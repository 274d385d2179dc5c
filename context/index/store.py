"""Keeps the saved files' index in a folder that all the editor windows of one workspace share.

It is a cache: if it is damaged or cannot be read, it is built again.
"""

import json
import logging
import shutil
import struct
import time
import zlib
from collections.abc import Callable, Collection, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from .windows import WindowIndex, number_of

FORMAT_VERSION = 1

_log = logging.getLogger(__name__)

_LOCK_WAIT_S = 0.2
_SEGMENT_FILES = ("fast", "fieldnorm", "idx", "pos", "store", "term")
_UNUSED_S = 30 * 24 * 3600  # Another workspace's index is deleted after this long.


class IndexStore:
    """With no `home`, or one that cannot be written, the index is in memory."""

    def __init__(self, home: Path | None, roots: Collection[Path]) -> None:
        name = f"{FORMAT_VERSION}-{number_of(repr(sorted(map(str, roots)))):014x}"
        self._folder = home / name if home is not None and roots else None
        self._in_memory = WindowIndex()
        self._is_checked = False

    @contextmanager
    def opened(self, wait: Callable[[], None]) -> Iterator[WindowIndex]:
        """Gives the index as it is now, for this process alone to change. It calls `wait` while another one has it."""
        with ExitStack() as stack:
            try:
                index = self._locked(self._folder, stack, wait) if self._folder else self._in_memory
            except (OSError, ValueError) as error:
                _log.warning("The index cannot be kept in %s (%s), so it is kept in memory.", self._folder, error)
                self._folder, index = None, self._in_memory
            self._is_checked = False  # If the work fails, the files are checked again.
            yield index
            self._is_checked = True

    def _locked(self, folder: Path, stack: ExitStack, wait: Callable[[], None]) -> WindowIndex:
        for above in (folder.parent.parent, folder.parent):
            above.mkdir(0o700, parents=True, exist_ok=True)
        lock = FileLock(folder.with_suffix(".lock"), timeout=_LOCK_WAIT_S, mode=0o600)
        while not lock.is_locked:
            wait()
            with suppress(Timeout):
                stack.enter_context(lock)
        if not self._is_checked:
            _delete_unused(folder)
        with suppress(OSError, ValueError, LookupError, TypeError, struct.error):
            if self._is_checked or _is_intact(folder):
                (folder / "meta.json").touch()
                return WindowIndex(folder)  # It is opened anew, since tantivy does not expect another writer.
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(0o700, exist_ok=True)
        return WindowIndex(folder)


def _is_intact(folder: Path) -> bool:
    """tantivy ends each file with a JSON footer, its length and a magic number. It never checks the footer's CRC."""
    for segment in json.loads((folder / "meta.json").read_bytes())["segments"]:
        deletions = [f"{segment['deletes']['opstamp']}.del"] if segment["deletes"] else []
        for ending in (*_SEGMENT_FILES, *deletions):
            data = memoryview((folder / f"{segment['segment_id'].replace('-', '')}.{ending}").read_bytes())
            end = len(data) - 8 - struct.unpack("<I", data[-8:-4])[0]
            if zlib.crc32(data[:end]) != json.loads(bytes(data[end:-8]))["crc"]:
                return False
    return True


def _delete_unused(own: Path) -> None:
    for marker in own.parent.glob("*/meta.json"):
        with suppress(OSError):
            if marker.parent != own and time.time() - marker.stat().st_mtime > _UNUSED_S:
                shutil.rmtree(marker.parent)
