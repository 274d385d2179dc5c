"""Counts the suggestions that were shown and accepted, for `foretype stats`. It keeps no code and no file's name."""

import logging
import sqlite3
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from ..client.records import records_folder
from ..database import open_database
from ..errors import UsageError

_log = logging.getLogger(__name__)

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
    return records_folder() / "usage.sqlite"


def read_counts(first_day: str) -> list[Count]:
    try:
        with closing(_connect()) as database:
            return [Count(*row) for row in database.execute("SELECT * FROM counts WHERE day >= ?", [first_day])]
    except sqlite3.Error as error:
        raise UsageError(f"Cannot read {usage_path()}: {error}. Delete it to start counting afresh.") from None


class UsageLog:
    """It writes on a thread of its own, so that a slow disk never delays a keystroke."""

    def __init__(self) -> None:
        self._writer = ThreadPoolExecutor(1, "usage")
        self._shown: Count | None = None
        self._has_warned = False

    def shown(self, language: str, model: str, latency_s: float) -> None:
        latency_ms = round(float(f"{1000 * latency_s:.2g}"))
        self._shown = Count(time.strftime("%Y-%m-%d"), language[:40], model, latency_ms, 1, 0, 0)
        self._writer.submit(self._add, self._shown)

    def accepted(self, characters: int, *, is_first_part: bool) -> None:
        """Counts the suggestion that was shown last as accepted. One that is taken word by word counts once."""
        if self._shown is not None:
            self._writer.submit(
                self._add, self._shown._replace(shown=0, accepted=int(is_first_part), characters=characters)
            )

    def close(self) -> None:
        self._writer.shutdown()

    def _add(self, count: Count) -> None:
        try:
            with closing(_connect()) as database, database:
                database.execute(_ADD, count)
        except (OSError, UsageError, sqlite3.Error) as error:
            if not self._has_warned:
                _log.warning("Suggestions are not being counted (%s). See `foretype stats`.", error)
            self._has_warned = True


def _connect() -> sqlite3.Connection:
    return open_database(usage_path(), FORMAT_VERSION, _SCHEMA)
