"""Finds the folder in which this machine keeps the user's state.

Machines may share a home, so each has its own. It is named by the system's machine id, which unlike the host name does
not change with the network. Up to 0.5.0 it was named after the host, and what is in those folders is still read.
"""

import hashlib
import socket
from contextlib import suppress
from pathlib import Path

import platformdirs

_MACHINE_ID_FILES = ("/etc/machine-id", "/var/lib/dbus/machine-id")


def state_folder() -> Path:
    """Where there is no machine id, as on Windows and macOS, the name is the same on every machine."""
    root = platformdirs.user_state_path("foretype", False)
    for file in _MACHINE_ID_FILES:
        with suppress(OSError):
            if machine_id := Path(file).read_bytes().strip():  # It is meant to stay private, so we show only a hash.
                return root / f"machine-{hashlib.sha256(b'foretype' + machine_id).hexdigest()[:12]}"
    return root / "machine"


def stored_files(pattern: str) -> list[Path]:
    """Lists the matching files of every state folder in this home, the oldest first.

    Each is listed once, although a user may have linked the folder of a new host name to that of the old.
    """
    times: dict[Path, float] = {}
    with suppress(OSError):
        for path in state_folder().parent.glob(f"*/{pattern}"):
            with suppress(OSError):
                if not any(map(path.samefile, times)):
                    times[path] = path.stat().st_mtime
    return sorted(times, key=times.__getitem__)


def index_folder() -> Path:
    """Gives the folder of the workspaces' indexes. It takes over the one from the folder with this host's name."""
    folder = state_folder() / "index"
    with suppress(OSError):
        if (earlier := folder.parent.parent / socket.gethostname() / "index").exists() and not folder.exists():
            folder.parent.mkdir(mode=0o700, exist_ok=True)
            earlier.rename(folder)
    return folder
