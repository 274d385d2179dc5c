"""Finds the user's running server, or starts one that all editor windows share."""

import asyncio
import os
import signal
import subprocess
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass

from filelock import AsyncFileLock

from ..protocol import PROTOCOL_VERSION
from .errors import ServerError
from .installs import Install
from .records import ServerAddress, ServerRecord, live_records, log_path, records_folder, why_server_ended

_POLL_S = 0.05
_START_S = 120  # the time allowed for it to start listening; the model loads after that
_STOP_S = 10
_MAX_LOG_BYTES = 5 << 20

# On Windows this gives a process a hidden console, which its children share. With none, each would open a window.
NO_WINDOW: int = getattr(subprocess, "CREATE_NO_WINDOW", 0)


@dataclass(frozen=True)
class LaunchCommand:
    command: Sequence[str]
    version: str
    settings_digest: str
    install: Install


async def find_server(
    target: ServerAddress | LaunchCommand, on_step: Callable[[str], None], *, is_new_window: bool = True
) -> ServerAddress:
    """Gives the address that the user named, or else that of a running server, or else that of a new one."""
    if isinstance(target, ServerAddress):
        return target
    try:
        if not live_records():  # Another window may be the one that starts it.
            on_step("Starting the server")
        async with asyncio.timeout(_START_S), AsyncFileLock(records_folder() / "start.lock", run_in_executor=False):
            for record in live_records():
                if not _needs_replacing(record, target, is_new_window):
                    return record.address
                on_step("Starting the server")
                await stop(record)
            return (await _start(target)).address
    except TimeoutError:
        raise ServerError(f"The server did not start in {_START_S} seconds. Run `foretype serve` to see why.") from None
    except OSError as error:
        raise ServerError(
            f"Cannot start the server: {error.strerror}: {error.filename}. Mend that, or name a server with --server."
        ) from None


def would_start(target: ServerAddress | LaunchCommand, *, is_new_window: bool) -> bool:
    """Tells whether `find_server` would start a server."""
    if isinstance(target, ServerAddress):
        return False
    try:
        return all(_needs_replacing(record, target, is_new_window) for record in live_records())
    except OSError:  # `find_server` reports this.
        return False


async def stop(record: ServerRecord) -> None:
    with suppress(ProcessLookupError):
        os.kill(record.pid, signal.SIGTERM)
    for _ in range(round(_STOP_S / _POLL_S)):  # Wait for the exit, since two models may not fit in memory.
        if not record.is_alive:
            return
        await asyncio.sleep(_POLL_S)


def _needs_replacing(record: ServerRecord, launch: LaunchCommand, is_new_window: bool) -> bool:
    if not record.token:  # The user started it.
        return False
    if not launch.install.written_ns:  # Our own files are gone, so we could not start another.
        return False
    if record.protocol < PROTOCOL_VERSION:
        return True
    if not is_new_window:  # If every window replaced a server that is not as it would start it, two would take turns.
        return False
    theirs = (record.protocol, record.version, record.settings_digest)
    # Of two installs of one version, the later is an update. The earlier one's windows use its server too.
    is_outdated = not record.install.is_intact or record.install.written_ns < launch.install.written_ns
    return is_outdated or theirs != (PROTOCOL_VERSION, launch.version, launch.settings_digest)


async def _start(launch: LaunchCommand) -> ServerRecord:
    if not launch.install.written_ns:
        raise ServerError("This copy was updated or removed after the window opened. Restart your editor.")
    stopping = {record.pid for record in live_records()}  # A server that we stopped may be slow to exit.
    process = _spawn(launch.command)
    threading.Thread(target=process.wait, daemon=True).start()  # Reap it, or it would linger as a zombie.
    while process.returncode is None:
        if records := [record for record in live_records() if record.pid not in stopping]:
            return records[0]
        await asyncio.sleep(_POLL_S)
    raise ServerError(why_server_ended())


def _spawn(command: Sequence[str]) -> subprocess.Popen[bytes]:
    """Starts the server detached, so that it outlives this window, and in a directory outside the workspace."""
    with suppress(FileNotFoundError):
        if log_path().stat().st_size > _MAX_LOG_BYTES:
            log_path().replace(log_path().with_suffix(".log.1"))
    with log_path().open("ab", buffering=0) as log:
        log.write(f"\nStarted by an editor at {time.strftime('%Y-%m-%d %H:%M:%S')}\n".encode())
        return subprocess.Popen(
            command,
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            cwd=records_folder(),
            start_new_session=True,
            creationflags=NO_WINDOW,
        )
