"""Writes files so that a failure never leaves one cut short, and tells when a file has changed."""

import os
import shutil
import sys
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

FileState = tuple[int, ...] | None


def write_whole(contents: Mapping[Path, bytes], *, is_private: bool = False) -> None:
    """Replaces the files only once all are written. Each keeps its owner and permissions, and a link stays a link.

    With `is_private`, only the user can read a file that is new.
    """
    targets = {path.resolve(): data for path, data in contents.items()}
    drafts = {path: path.with_name(f".{path.name}.{os.getpid()}") for path in targets}
    try:
        for path, draft in drafts.items():
            draft.touch(0o600 if is_private or path.exists() else 0o666)
            if path.exists():
                copy_owner(path, draft)
                shutil.copymode(path, draft)
            draft.write_bytes(targets[path])
        for path, draft in drafts.items():
            draft.replace(path)
    finally:
        for draft in drafts.values():
            draft.unlink(missing_ok=True)


def copy_owner(source: Path, target: Path) -> None:
    """A service must still be able to read its key file after root has changed it."""
    if sys.platform != "win32":
        with suppress(PermissionError):
            os.chown(target, -1, source.stat().st_gid)
            os.chown(target, source.stat().st_uid, -1)


def file_state(path: Path) -> FileState:
    """Gives a value that changes when the file does, for use as a cache key."""
    try:
        status = path.stat()
    except (OSError, ValueError):
        return None
    return status.st_ino, status.st_mtime_ns, status.st_size
