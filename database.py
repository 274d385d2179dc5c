"""Opens one of our SQLite files. Each records the version of its format."""

import sqlite3
from pathlib import Path

from .errors import UsageError


def open_database(path: Path, version: int, schema: str) -> sqlite3.Connection:
    """`schema` is run for a file that is new. Another process may be running it too."""
    database = sqlite3.connect(path)
    try:
        [found] = database.execute("PRAGMA user_version").fetchone()
        if found > version:
            raise UsageError(f"A later version of Foretype wrote {path}. Upgrade Foretype to read it.")
        if found < version:
            database.executescript(f"BEGIN IMMEDIATE; {schema}; PRAGMA user_version = {version}; COMMIT;")
    except BaseException:
        database.close()
        raise
    return database
