"""Writes the settings file's `model`, and lets a running server notice that it has changed."""

import os
import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from ..errors import ForetypeError
from ..text import decode_text
from .files import write_whole
from .setting_sources import flag, read_settings, settings_path
from .settings import TIED_TO_MODEL, Settings

_STILL_S = 0.5


def fixed_by(settings: Settings, flags: Mapping[str, object]) -> str | None:
    """Names what keeps a server from following the settings file's `model`, if anything does."""
    if flags.get("model") or os.environ.get("FORETYPE_MODEL"):
        return "--model" if flags.get("model") else "FORETYPE_MODEL"
    return next((flag(name) for name in TIED_TO_MODEL if getattr(settings, name)), None)


def write_model(path: Path, model: str) -> None:
    """Keeps the file's other lines, its comments and its line endings."""
    import tomlkit  # A server never needs it.

    text = decode_text(path.read_bytes(), str(path)) if path.exists() else ""
    table = tomlkit.parse(text.replace("\r\n", "\n"))
    table["model"] = model
    path.parent.mkdir(parents=True, exist_ok=True)
    newline = "\r\n" if "\r\n" in text else "\n"
    write_whole({path: tomlkit.dumps(table).replace("\n", newline).encode()}, is_private=True)


def stamp_of(path: Path) -> str:
    """Identifies one version of a file."""
    try:
        return f"{(stat := path.stat()).st_mtime_ns}-{stat.st_size}"
    except OSError:
        return "missing"


class ModelSetting:
    def __init__(self, settings: Settings, flags: Mapping[str, object]) -> None:
        self.path = None if fixed_by(settings, flags) else settings_path(flags).absolute()  # None if not followed
        self.served = self.wanted = settings.model
        self.stamp = ""  # of the file that `wanted` was read from
        self._flags, self._seen, self._seen_at = flags, "", 0.0

    def reread(self) -> bool:
        """Tells whether the file has changed, and has then held still, since an editor may save it in two steps."""
        if self.path is None:
            return False
        if (stamp := stamp_of(self.path)) != self._seen:
            self._seen, self._seen_at = stamp, time.monotonic()
        if stamp == self.stamp or time.monotonic() < self._seen_at + _STILL_S:
            return False
        self.stamp, self.wanted = stamp, self.served
        with suppress(ForetypeError, OSError):  # A file that cannot be read changes nothing.
            if not fixed_by(settings := read_settings(self._flags), self._flags):
                self.wanted = settings.model
        return True
