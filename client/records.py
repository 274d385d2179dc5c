"""Lets editors find the user's servers. A record is a JSON file that a running server keeps in the state folder.

A server is alive if it holds its record's lock file. A port or a process id could be reused by another program.
A record may also be another machine's, in a home that they share. Its port and process id then mean nothing here.
"""

import json
import socket
import sys
import tomllib
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

import psutil
from filelock import FileLock, Timeout
from pydantic import BaseModel, ConfigDict, Field

from ..files import write_whole
from .installs import Install
from .state import state_folder, stored_files

_LOG = "server.log"


@dataclass(frozen=True)
class ServerAddress:
    url: str
    key: str = field(repr=False)
    fingerprint: str = ""  # of the one certificate to trust; if empty, the system's authorities decide
    key_origin: str = "--api-key"  # where the key was set, or else where to set one
    record: "ServerRecord | None" = field(default=None, repr=False)  # if the server was found by its record

    @property
    def is_editor_started(self) -> bool:
        return self.record is not None and bool(self.record.token)

    @property
    def key_refusal(self) -> str:
        if not self.key:
            return f"The server at {self.url} needs a key. Ask its admin for one, and set it as {self.key_origin}."
        return (
            f"The server at {self.url} refused the key from {self.key_origin}. "
            "It may have been revoked. Ask the server's admin for a new one, and put it there."
        )


class ServerRecord(BaseModel):
    model_config = ConfigDict(frozen=True)

    url: str
    pid: int
    version: str
    protocol: int = 0
    install: Install = Install()  # the copy of Foretype that it runs from
    token: str = ""  # the API key of a server that an editor started; empty if the user started it
    key: str = ""  # an API key for the user's editors, if the user started the server
    settings_digest: str = ""  # a hash of the settings file, if an editor started the server
    followed_file: str = ""  # the settings file whose `model` the server follows, if it does
    fingerprint: str = ""  # of its certificate, if it speaks TLS
    key_file: str = ""  # the key file that it follows, if the user started it
    member_lines: str = ""  # the settings with which others reach it, for `foretype keys add`
    host: str = Field(default_factory=socket.gethostname)  # the machine's name when the server started
    file: Path | None = Field(default=None, exclude=True)  # where the record was read from

    @property
    def address(self) -> ServerAddress:
        return ServerAddress(self.url, self.token or self.key, self.fingerprint, record=self)

    @property
    def member_url(self) -> str:
        """Gives the URL by which others reach it."""
        return str(tomllib.loads(self.member_lines)["server"])

    @property
    def log(self) -> Path:
        """Gives the log of a server that an editor started."""
        return _path(self).with_name(_LOG)

    @property
    def is_alive(self) -> bool:
        try:
            with FileLock(_path(self).with_suffix(".lock"), timeout=0):
                return False
        except Timeout:
            return True
        except OSError:
            return False


def records_folder() -> Path:
    (folder := state_folder()).mkdir(mode=0o700, parents=True, exist_ok=True)
    return folder


def log_path() -> Path:
    """Gives the log of the servers that editors start."""
    return records_folder() / _LOG


def why_server_ended() -> str:
    return f"The server ended unexpectedly. See {log_path()}; if it ran out of memory, choose a smaller model."


@contextmanager
def published(record: ServerRecord) -> Iterator[None]:
    path = _path(record)
    try:
        with FileLock(path.with_suffix(".lock"), timeout=10):
            write_record(record)
            yield
    finally:
        _remove(path)


def write_record(record: ServerRecord) -> None:
    write_whole({_path(record): record.model_dump_json().encode()}, is_private=True)


def live_records() -> list[ServerRecord]:
    """Lists this machine's running servers, those that the user started first, then by newest.

    It deletes stale records.
    """
    found = []
    for path in reversed(stored_files("[0-9]*.json")):
        if (record := _read(path)) is None or not _is_of_this_machine(record):
            continue
        if record.is_alive:
            found.append(record)
        else:
            _remove(path)
    return sorted(found, key=lambda record: bool(record.token))


def _read(path: Path) -> ServerRecord | None:
    with suppress(OSError, TypeError, ValueError):
        # Up to 0.5.0, the folder's name told the host.
        return ServerRecord.model_validate({"host": path.parent.name} | json.loads(path.read_bytes()) | {"file": path})
    return None


def _is_of_this_machine(record: ServerRecord) -> bool:
    """A record with another host name is ours only if the process that it names here has its lock file open."""
    if sys.platform == "win32" or record.host == socket.gethostname():  # Windows keeps the folder on the local disk.
        return True
    with suppress(psutil.Error, OSError, OverflowError, ValueError):
        lock = _path(record).with_suffix(".lock").resolve()
        return any(Path(file.path) == lock for file in psutil.Process(record.pid).open_files())
    return False


def _path(record: ServerRecord) -> Path:
    """Containers that share the folder may use the same process id. The later one then adds its host to the name."""
    if record.file is not None:
        return record.file
    plain = records_folder() / f"{record.pid}.json"
    with_host = plain.with_stem(f"{record.pid}-{zlib.crc32(record.host.encode()):08x}")
    other = _read(plain)
    return with_host if with_host.exists() or (other is not None and other.host != record.host) else plain


def _remove(path: Path) -> None:
    for each in (path, path.with_suffix(".lock")):
        with suppress(OSError):
            each.unlink()
