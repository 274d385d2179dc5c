"""Counts the suggestions that were shown and accepted, for `foretype stats`. It keeps no code and no file's name."""

import time
from pathlib import Path
from typing import NamedTuple

from ..client.state import state_folder, stored_files
from ..database import CountsFile

FORMAT_VERSION = 1

_SCHEMA = """
CREATE TABLE IF NOT EXISTS counts (
    day TEXT, language TEXT, model TEXT, latency_ms INTEGER, shown INTEGER, accepted INTEGER, characters INTEGER,
    PRIMARY KEY (day, language, model, latency_ms)
)
"""
_ADD = """
INSERT INTO counts VALUES (?, ?, ?, ?, ?, ?, ?) ON CONFLICT (day, language, model, latency_ms) DO UPDATE SET
shown = shown + excluded.shown, accepted = accepted + excluded.accepted, characters = characters + excluded.characters
"""


class Count(NamedTuple):
    day: str
    language: str
    model: str
    latency_ms: int  # rounded to two digits, so that there are few rows
    shown: int
    accepted: int
    characters: int


def usage_path() -> Path:
    return state_folder() / "usage.sqlite"


def usage_paths() -> list[Path]:
    return stored_files(usage_path().name)


class UsageLog:
    def __init__(self) -> None:
        self._file = CountsFile(usage_path(), FORMAT_VERSION, _SCHEMA, _ADD)
        self._shown: Count | None = None

    def counts(self, first_day: str) -> list[Count]:
        """Includes what was counted under the host's earlier names, and on machines that share the home."""
        files = [CountsFile(path, FORMAT_VERSION, _SCHEMA, _ADD) for path in usage_paths()]
        return [Count(*row) for file in files for row in file.read("SELECT * FROM counts WHERE day >= ?", first_day)]

    def shown(self, language: str, model: str, latency_s: float) -> None:
        latency_ms = round(float(f"{1000 * latency_s:.2g}"))
        self._shown = Count(time.strftime("%Y-%m-%d"), language[:40], model, latency_ms, 1, 0, 0)
        self._file.add(self._shown)

    def accepted(self, characters: int, *, is_first_part: bool) -> None:
        """Counts the suggestion that was shown last as accepted. One that is taken word by word counts once."""
        if self._shown is not None:
            self._file.add(self._shown._replace(shown=0, accepted=int(is_first_part), characters=characters))

    def close(self) -> None:
        self._file.close()
