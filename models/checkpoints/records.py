"""Remembers the checks that files have passed, so that a later start need not read them again.

A record is one small file in the `checked` folder of the weights cache. It holds a digest of everything that the check
depended on, and what the check found. A record that is missing, damaged or cannot be written costs only a new check.
"""

import hashlib
import json
import os
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

from ..errors import ModelError

FORMAT_VERSION = 1  # Raise this when a check becomes stricter too.

_CLOCK_TICK_S = 0.02  # File times advance in steps, of at most this on the usual file systems.

Stamp = tuple[int, int, int, int]
_Found = TypeVar("_Found")


def stamp_of(file: Path | int) -> Stamp:
    """Identifies one version of a file. A program can set the time of modification back, but not that of change."""
    stat = os.stat(file)  # noqa: PTH116 (it may be a descriptor)
    return stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns, stat.st_ino


def settled_stamp(file: Path | int) -> Stamp:
    """Waits, if the file has only just changed, until a further change would give it another stamp."""
    stamp = stamp_of(file)
    if abs(time.time() - stamp[2] / 1e9) < _CLOCK_TICK_S:
        time.sleep(_CLOCK_TICK_S)
    return stamp


def digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()[:16]


def checked_once(
    cache: Path, subject: str, paths: Sequence[Path], facts: object, check: Callable[[], _Found]
) -> _Found:
    """Runs `check`, unless it has passed on these versions of the files, with these other facts.

    `subject` names the record. The facts and the check's result must be fit for JSON.
    """
    record = cache / "checked" / digest(subject)
    stamps = _stamps(paths)
    state = [FORMAT_VERSION, stamps, facts]
    with suppress(OSError, ValueError, TypeError):
        recorded: Any = json.loads(record.read_bytes())
        seal, found = recorded
        if seal == digest([state, found]):
            return found  # type: ignore[no-any-return]
    result = check()
    for path, before, after in zip(paths, stamps, _stamps(paths), strict=True):
        if before != after:
            raise ModelError(f"{path} changed while it was being read. Wait until it is written, and try again.")
    with suppress(OSError):
        cache.mkdir(parents=True, exist_ok=True, mode=0o700)
        record.parent.mkdir(exist_ok=True)
        record.write_text(json.dumps([digest([state, result]), result]))
    return result


def _stamps(paths: Sequence[Path]) -> list[Stamp]:
    try:
        return [settled_stamp(path) for path in paths]
    except OSError as error:
        raise ModelError(f"Cannot read {error.filename}: {error.strerror}.") from error
