"""`foretype keys` adds, lists and revokes the API keys in a server's key file."""

import logging
import os
import secrets
import sys
from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlsplit

from filelock import FileLock

from ...client.records import ServerRecord
from ...errors import UsageError
from ...files import copy_owner, write_whole
from ...server.guards.key_file import HEADER, NAME, Key, KeyFile, digest_of, read_key_file
from ...server.monitoring.key_usage import KeyUsageLog, Use
from ..addresses import is_loopback, running_servers
from ..setting_sources import origin_of, read_settings
from ..settings import Settings
from ..team.access_policy import OWN_KEY_NAME, key_file_path, key_usage_path
from ..team.member_settings import expected_server_lines
from ..terminal import table
from .stats import first_of_last_days

_log = logging.getLogger(__name__)

_HEADINGS = ("name", "key", "last used", "requests", "prompt tokens", "generated tokens", "shown", "accepted")


def run(flags: Namespace) -> int:
    if (flags.name is None) != (flags.action == "list"):
        raise UsageError("Run `foretype keys add NAME`, `foretype keys revoke NAME` or `foretype keys list`.")
    settings = read_settings(vars(flags))
    path, server = _key_file_and_server(settings)
    if flags.action == "add":
        _add(flags.name, path, _server_lines(settings, path, server))
    elif flags.action == "revoke":
        _revoke(flags.name, path, settings, origin_of("api_key", vars(flags)))
    else:
        _list(path, flags.days)
    return 0


def _key_file_and_server(settings: Settings) -> tuple[Path, ServerRecord | None]:
    """If the settings name no file, it is that of the running server, which may have been given by a flag."""
    path = key_file_path(settings)
    servers = [record for record in running_servers() if record.key_file]
    if settings.api_key_file is None and len(files := sorted({record.key_file for record in servers})) > 1:
        raise UsageError(f"The running servers use {' and '.join(files)}. Name one with --api-key-file.")
    if settings.api_key_file is None and servers:
        return Path(servers[0].key_file), servers[0]
    return path, next((record for record in servers if Path(record.key_file).resolve() == path.resolve()), None)


def _server_lines(settings: Settings, path: Path, server: ServerRecord | None) -> str:
    if server is not None:
        if is_loopback(urlsplit(server.member_url).hostname or ""):
            _log.warning("Only this machine can reach the running server. For others, restart it with --host 0.0.0.0.")
        return server.member_lines
    if sys.platform != "win32" and path.exists() and path.stat().st_uid != os.getuid() and not settings.tls_cert:
        raise UsageError(
            f"{path} belongs to another user, whose server has its own certificate. "
            "Run this command as that user, with `sudo -iu USER`."
        )
    return expected_server_lines(settings)


def _add(name: str, path: Path, server_lines: str) -> None:
    if not NAME.fullmatch(name) or name.casefold() == OWN_KEY_NAME:
        raise UsageError(
            f"A key cannot be named {name!r}. Use up to 64 letters, digits and . @ + - _, and not {OWN_KEY_NAME!r}."
        )
    text = f"ft_{secrets.token_hex(24)}"
    path.parent.mkdir(parents=True, exist_ok=True)
    with _lock(path):
        file = _read(path) if path.exists() else KeyFile("", [], [])
        if _named(file, name):
            raise UsageError(f"{name} has a key already. Revoke it first, or choose a name such as {name}-laptop.")
        newline = "\r\n" if "\r\n" in file.text else "\n"
        header = [] if HEADER in file.text else [HEADER]
        entries = [*header, *file.text.splitlines(), Key.of(text, name).entry]
        write_whole({path: "".join(line + newline for line in entries).encode()}, is_private=True)
    _log.info("Added %s to %s. The key is shown only this once.", name, path)
    _log.info("These lines go in their settings file, in place of any with the same names.\n")
    print(f"{server_lines}\napi_key = '{text}'")


def _revoke(name: str, path: Path, settings: Settings, key_origin: str) -> None:
    if not path.exists():
        raise UsageError(f"There is no key file at {path}. Name the server's with --api-key-file.")
    with _lock(path):
        file = _read(path)
        if not (digests := {key.digest for key in _named(file, name)}):
            raise UsageError(f"{path} has no key named {name!r}. `foretype keys list` shows the names.")
        revoked = {key.line for key in file.keys if key.digest in digests}  # A key may stand under two names.
        kept = (line for number, line in enumerate(file.text.splitlines(keepends=True), 1) if number not in revoked)
        write_whole({path: "".join(kept).encode()})
    if not digests.isdisjoint(digest_of(key.strip()) for key in settings.api_key):
        raise UsageError(
            f"The key of {name} is gone from {path}, but a server also takes it from {key_origin}. "
            "Remove it there, and restart the server."
        )
    print(f"Revoked {name} in {path}. A running server refuses the key within a second.")


def _list(path: Path, days: int) -> None:
    first_day = first_of_last_days(days)
    keys, used = _read(path).keys if path.exists() else [], KeyUsageLog(key_usage_path()).totals(first_day)
    if not keys and not used:
        print(f"{path} holds no key. Make one with `foretype keys add NAME`.")
        return
    states = dict.fromkeys(used, "not in the file")
    states |= {key.name: "stored unhashed" if key.text else "hashed" for key in keys}
    rows = []
    for name in sorted(states, key=str.casefold):
        day, use = used.get(name, ("-", Use()))
        rows.append([name, states[name], day, *(f"{count:,}" for count in use)])
    print(table([_HEADINGS, *rows]), f"The keys are in {path}, and the counts begin on {first_day}.", sep="\n\n")


def _read(path: Path) -> KeyFile:
    file = read_key_file(path)
    if "\ufffd" in file.text:  # A server reads on past such a byte, but writing the file back would lose it.
        raise UsageError(f"{path} is not UTF-8 text. Save it as UTF-8.")
    for problem in file.problems:
        _log.warning("%s", problem)
    return file


def _named(file: KeyFile, name: str) -> list[Key]:
    return [key for key in file.keys if key.name.casefold() == name.casefold()]


@contextmanager
def _lock(path: Path) -> Iterator[None]:
    """Without it, an `add` could write back a key that a `revoke` has just removed."""
    target = path.resolve()
    with FileLock(lock := target.with_name(f".{target.name}.lock"), mode=0o600):
        if target.exists():
            copy_owner(target, lock)
        yield
