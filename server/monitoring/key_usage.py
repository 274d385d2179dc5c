"""Counts each person's use of the server by day, for `foretype keys list`. It keeps no code and no key."""

import time
from pathlib import Path
from typing import NamedTuple

from ...database import CountsFile

FORMAT_VERSION = 1

_SCHEMA = """
CREATE TABLE IF NOT EXISTS use (
    day TEXT, name TEXT, requests INTEGER, prompt_tokens INTEGER, completion_tokens INTEGER, shown INTEGER,
    accepted INTEGER, PRIMARY KEY (day, name)
)
"""


class Use(NamedTuple):
    requests: int = 0  # those that reached the model
    prompt_tokens: int = 0
    completion_tokens: int = 0
    shown: int = 0
    accepted: int = 0


_ADD = "INSERT INTO use VALUES (?, ?, ?, ?, ?, ?, ?) ON CONFLICT (day, name) DO UPDATE SET " + ", ".join(
    f"{column} = {column} + excluded.{column}" for column in Use._fields
)
_TOTALS = "SELECT name, max(day), {} FROM use WHERE day >= ? GROUP BY name".format(
    ", ".join(f"sum({column})" for column in Use._fields)
)


class KeyUsageLog:
    def __init__(self, path: Path) -> None:
        self._file = CountsFile(path, FORMAT_VERSION, _SCHEMA, _ADD)

    def add(self, name: str, use: Use) -> None:
        self._file.add((time.strftime("%Y-%m-%d"), name, *use))

    def totals(self, first_day: str) -> dict[str, tuple[str, Use]]:
        """Gives each name's latest day of use, and its totals."""
        return {name: (day, Use(*totals)) for name, day, *totals in self._file.read(_TOTALS, first_day)}
