"""Writes the systemd unit or launchd agent that keeps a user's server running."""

import plistlib
import sys
from collections.abc import Sequence
from pathlib import Path

import platformdirs

from ..errors import UsageError
from ..files import write_whole

_LABEL = "foretype"
_UNIT = """\
[Unit]
Description=Foretype code completion server

[Service]
ExecStart={command}
Restart=on-failure
RestartSec=5
KillMode=mixed

[Install]
WantedBy=default.target
"""


def write_service(command: Sequence[str], platform: str = sys.platform) -> str:
    """Gives the instructions for starting it."""
    if platform == "linux":
        path = platformdirs.user_config_path() / "systemd/user" / f"{_LABEL}.service"
        data = _UNIT.format(command=" ".join(map(_quoted_for_systemd, command))).encode()
        start = f"systemctl --user daemon-reload && systemctl --user enable --now {_LABEL}"
        log = f"journalctl --user --unit {_LABEL}"
    elif platform == "darwin":
        path, log = Path.home() / "Library/LaunchAgents" / f"{_LABEL}.plist", f"{Path.home()}/Library/Logs/{_LABEL}.log"
        agent = {"Label": _LABEL, "ProgramArguments": list(command), "StandardOutPath": log, "StandardErrorPath": log}
        # An agent that is not interactive is kept to the slow cores.
        data = plistlib.dumps(agent | {"ProcessType": "Interactive", "KeepAlive": {"SuccessfulExit": False}})
        start = f"launchctl bootstrap gui/$(id -u) ~/Library/LaunchAgents/{path.name}"
    else:
        raise UsageError("A service needs systemd or launchd. Here, let your editor start the server.")
    if path.exists() and path.read_bytes() != data:
        raise UsageError(f"{path} exists, with other contents. Delete it if you want it written anew.")
    path.parent.mkdir(parents=True, exist_ok=True)
    write_whole({path: data})
    return f"Wrote {path}\nStart it, now and at each login: {start}\nIts log: {log}"


def _quoted_for_systemd(word: str) -> str:
    escapes = {"\\": "\\\\", '"': '\\"', "\n": "\\n", "%": "%%", "$": "$$"}
    return f'"{word.translate(str.maketrans(escapes))}"'
