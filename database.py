"""Keeps counts in an SQLite file, which records the version of its format."""

import logging
import sqlite3
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from typing import Any

from .errors import UsageError

_log = logging.getLogger(__name__)

_BATCH_S = 0.2


class CountsFile:
    """It writes in batches on a thread of its own, so that a slow disk never delays a request or a keystroke."""

    def __init__(self, path: Path, version: int, schema: str, insert: str) -> None:
        """`schema` is run for a file that is new, and `insert` for each row that is added."""
        self._path, self._version, self._schema, self._insert = path, version, schema, insert
        self._writer = ThreadPoolExecutor(1, "counts")  # Python waits for its work at exit.
        self._lock = threading.Lock()
        self._pending: list[tuple[str | int, ...]] = []
        self._has_warned = False

    def add(self, row: tuple[str | int, ...]) -> None:
        with self._lock:
            self._pending.append(row)
            if len(self._pending) == 1:
                self._writer.submit(self._write)

    def read(self, query: str, *values: str) -> list[Any]:
        if not self._path.exists():
            return []
        try:
            with closing(sqlite3.connect(self._path)) as database:
                self._prepare(database)
                return database.execute(query, values).fetchall()
        except sqlite3.Error as error:
            raise UsageError(f"Cannot read {self._path}: {error}. Delete it to start counting afresh.") from None

    def close(self) -> None:
        self._writer.shutdown()

    def _write(self) -> None:
        time.sleep(_BATCH_S)
        with self._lock:
            rows, self._pending = self._pending, []
        try:
            self._path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._path.touch(0o600)
            with closing(sqlite3.connect(self._path)) as database, database:
                self._prepare(database)
                database.executemany(self._insert, rows)
        except (OSError, UsageError, sqlite3.Error) as error:
            if not self._has_warned:
                _log.warning("Use is not being counted in %s (%s).", self._path, error)
            self._has_warned = True

    def _prepare(self, database: sqlite3.Connection) -> None:
        """Another process may be creating the table too."""
        [found] = database.execute("PRAGMA user_version").fetchone()
        if found > self._version:
            raise UsageError(f"A later version of Foretype wrote {self._path}. Upgrade Foretype to read it.")
        if found < self._version:
            database.executescript(f"BEGIN IMMEDIATE; {self._schema}; PRAGMA user_version = {self._version}; COMMIT;")
