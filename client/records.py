"""Lets editors find the user's servers. A record is a JSON file that a running server keeps in the state folder.

A server is alive if it holds its record's lock file. A port or a process id could be reused by another program.
"""

import socket
import tomllib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

import platformdirs
from filelock import FileLock, Timeout
from pydantic import BaseModel, ConfigDict, ValidationError

from ..files import write_whole
from .installs import Install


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

    @property
    def address(self) -> ServerAddress:
        return ServerAddress(self.url, self.token or self.key, self.fingerprint, record=self)

    @property
    def member_url(self) -> str:
        """Gives the URL by which others reach it."""
        return str(tomllib.loads(self.member_lines)["server"])

    @property
    def is_alive(self) -> bool:
        try:
            with FileLock(_path(self.pid).with_suffix(".lock"), timeout=0):
                return False
        except Timeout:
            return True
        except OSError:
            return False


def state_folder() -> Path:
    return platformdirs.user_state_path("foretype", False) / socket.gethostname()  # Hosts may share a home.


def records_folder() -> Path:
    (folder := state_folder()).mkdir(mode=0o700, parents=True, exist_ok=True)
    return folder


def log_path() -> Path:
    """Gives the log of the servers that editors start."""
    return records_folder() / "server.log"


def why_server_ended() -> str:
    return f"The server ended unexpectedly. See {log_path()}; if it ran out of memory, choose a smaller model."


@contextmanager
def published(record: ServerRecord) -> Iterator[None]:
    path = _path(record.pid)
    try:
        with FileLock(path.with_suffix(".lock"), timeout=10):
            write_record(record)
            yield
    finally:
        _remove(path)


def write_record(record: ServerRecord) -> None:
    write_whole({_path(record.pid): record.model_dump_json().encode()}, is_private=True)


def live_records() -> list[ServerRecord]:
    """Lists the running servers, those that the user started first, then by newest. It deletes stale records."""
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
