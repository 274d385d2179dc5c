"""How editors find the user's servers: each running one keeps a record, and holds a lock while it lives.

The lock, unlike a port or a process id, cannot have passed to a stranger.
"""

import socket
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import platformdirs
from filelock import FileLock, Timeout
from pydantic import BaseModel, ConfigDict, ValidationError


class ServerRecord(BaseModel):
    model_config = ConfigDict(frozen=True)

    url: str
    pid: int
    version: str
    token: str = ""  # only a server that an editor started has one
    key: str = ""  # for the user's own editors, if a server that the user started has keys
    settings_digest: str = ""

    @property
    def is_alive(self) -> bool:
        try:
            with FileLock(_path(self.pid).with_suffix(".lock"), timeout=0):
                return False
        except Timeout:
            return True
        except OSError:
            return False


def records_folder() -> Path:
    folder = platformdirs.user_state_path("foretype", False) / socket.gethostname()  # a home may be shared
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    return folder


@contextmanager
def published(record: ServerRecord) -> Iterator[None]:
    path = _path(record.pid)
    draft = path.with_suffix(".draft")
    try:
        with FileLock(path.with_suffix(".lock"), timeout=10):
            draft.touch(0o600)
            draft.write_text(record.model_dump_json(), encoding="utf-8")
            draft.replace(path)
            yield
    finally:
        _remove(path)


def live_records() -> list[ServerRecord]:
    """Those that the user started come first, then the newest."""
    found = []
    for path in records_folder().glob("*.json"):
        with suppress(OSError, ValidationError):
            record = ServerRecord.model_validate_json(path.read_bytes())
            if record.is_alive:
                found.append((bool(record.token), -path.stat().st_mtime, record))
            else:
                _remove(path)
    return [entry[2] for entry in sorted(found, key=lambda entry: entry[:2])]


def _path(pid: int) -> Path:
    return records_folder() / f"{pid}.json"


def _remove(path: Path) -> None:
    for each in (path, path.with_suffix(".lock")):
        with suppress(OSError):
            each.unlink()
