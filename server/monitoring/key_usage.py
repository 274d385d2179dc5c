"""Counts each person's use of the server by day, for `foretype keys list`. It keeps no code and no key."""

import logging
import sqlite3
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from ...database import open_database
from ...errors import UsageError

_log = logging.getLogger(__name__)

FORMAT_VERSION = 1

_BATCH_S = 0.2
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


def read_use(path: Path, first_day: str) -> dict[str, tuple[str, Use]]:
    """Gives each name's latest day of use, and its totals."""
    if not path.exists():
        return {}
    try:
        with closing(_connect(path)) as database:
            return {name: (day, Use(*totals)) for name, day, *totals in database.execute(_TOTALS, [first_day])}
    except sqlite3.Error as error:
        raise UsageError(f"Cannot read {path}: {error}. Delete it to start counting afresh.") from None


class KeyUsageLog:
    """It writes in batches on a thread of its own, so that a slow disk never delays a request."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._writer = ThreadPoolExecutor(1, "key usage")  # Python waits for its work at exit.
        self._lock = threading.Lock()
        self._pending: list[tuple[str | int, ...]] = []
        self._has_warned = False

    def add(self, name: str, use: Use) -> None:
        with self._lock:
            self._pending.append((time.strftime("%Y-%m-%d"), name, *use))
            if len(self._pending) == 1:
                self._writer.submit(self._write)

    def _write(self) -> None:
        time.sleep(_BATCH_S)
        with self._lock:
            rows, self._pending = self._pending, []
        try:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            self._path.touch(0o600)
            with closing(_connect(self._path)) as database, database:
                database.executemany(_ADD, rows)
        except (OSError, UsageError, sqlite3.Error) as error:
            if not self._has_warned:
                _log.warning("The use of keys is not being counted (%s). See `foretype keys list`.", error)
            self._has_warned = True


def _connect(path: Path) -> sqlite3.Connection:
    return open_database(path, FORMAT_VERSION, _SCHEMA)
