"""Tells one installed copy of Foretype from another, even if both have the same version."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Install:
    file: str = ""  # one of its source files; empty in the record of a server from before this was recorded
    written_ns: int = 0  # when that file was put on this disk, or 0 if it was already gone

    @property
    def is_intact(self) -> bool:
        """Tells whether it has been neither deleted nor overwritten since."""
        return self.written_ns != 0 and self.written_ns == _written_ns(self.file)


def own_install() -> Install:
    file = str(Path(__file__).resolve())
    return Install(file, _written_ns(file))


def _written_ns(file: str) -> int:
    """An archive or an installer may set a file's time of modification, but not this time."""
    try:
        return Path(file).stat().st_ctime_ns
    except OSError:
        return 0
