"""Finds the user's running server, or starts one that all editor windows share."""

import asyncio
import os
import signal
import subprocess
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout

from ...errors import ForetypeError
from .records import ServerRecord, live_records, records_folder

_POLL_S = 0.05
_START_S = 120  # the time allowed for it to start listening; the model loads after that
_STOP_S = 10
_ERROR_PREFIX = "\nforetype: "
_START_PREFIX = "\nStarted by an editor at "
_MAX_LOG_BYTES = 5 << 20

# On Windows this gives a process a hidden console, which its children share. With none, each would open a window.
NO_WINDOW: int = getattr(subprocess, "CREATE_NO_WINDOW", 0)


class ServerError(ForetypeError):
    """The server cannot be started or reached, or it refused a request."""


@dataclass(frozen=True)
class LaunchCommand:
    command: Sequence[str]
    version: str
    settings_digest: str


async def find_or_start(launch: LaunchCommand, *, replaces_outdated: bool) -> ServerRecord:
    """Gives a live server's record. Only a new window may replace an outdated server, or two would alternate."""
    try:
        lock = FileLock(records_folder() / "start.lock", timeout=0)
        async with asyncio.timeout(_START_S):
            while not lock.is_locked:
                try:
                    lock.acquire()
                except Timeout:
                    await asyncio.sleep(_POLL_S)
            try:
                for record in live_records():
                    is_current = (record.version, record.settings_digest) == (launch.version, launch.settings_digest)
                    if is_current or not record.token or not replaces_outdated:
                        return record
                    await stop(record)
                return await _start(launch)
            finally:
                lock.release()
    except TimeoutError:
        raise ServerError(f"The server did not start in {_START_S} seconds. Run `foretype serve` to see why.") from None
    except OSError as error:
        raise ServerError(
            f"Cannot start the server: {error.strerror}: {error.filename}. Mend that, or name a server with --server."
        ) from None


def log_path() -> Path:
    return records_folder() / "server.log"


def last_error(output: str) -> str | None:
    """Finds the message with which one of our commands ended, in what it wrote to standard error."""
    _, found, message = f"\n{output}".rpartition(_ERROR_PREFIX)
    return message.strip() if found else None


def last_failure() -> ServerError:
    """Reads from the log why the server that an editor started has exited."""
    log = log_path()
    with suppress(OSError):
        latest_run = log.read_text(encoding="utf-8", errors="replace").rpartition(_START_PREFIX)[2]
        if message := last_error(latest_run):
            return ServerError(message)
    return ServerError(f"The server ended unexpectedly. See {log}; if it ran out of memory, choose a smaller model.")


async def _start(launch: LaunchCommand) -> ServerRecord:
    process = _spawn(launch.command)
    threading.Thread(target=process.wait, daemon=True).start()  # Reap it, or it would linger as a zombie.
    while process.returncode is None:
        if records := live_records():
            return records[0]
        await asyncio.sleep(_POLL_S)
    raise last_failure()


def _spawn(command: Sequence[str]) -> subprocess.Popen[bytes]:
    """Starts the server detached, so that it outlives this window, and in a directory outside the workspace."""
    with suppress(FileNotFoundError):
        if log_path().stat().st_size > _MAX_LOG_BYTES:
            log_path().replace(log_path().with_suffix(".log.1"))
    with log_path().open("ab", buffering=0) as log:
        log.write(f"{_START_PREFIX}{time.strftime('%Y-%m-%d %H:%M:%S')}\n".encode())
        return subprocess.Popen(
            command,
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            cwd=records_folder(),
            start_new_session=True,
            creationflags=NO_WINDOW,
        )


async def stop(record: ServerRecord) -> None:
    with suppress(ProcessLookupError):
        os.kill(record.pid, signal.SIGTERM)
    for _ in range(round(_STOP_S / _POLL_S)):  # Wait for the exit, since two models may not fit in memory.
        if not record.is_alive:
            return
        await asyncio.sleep(_POLL_S)
