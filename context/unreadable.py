"""Names a file that cannot be read, once."""

import logging
from functools import cache
from pathlib import Path

from ..errors import UsageError

_log = logging.getLogger(__name__)


def report_unreadable(path: Path, error: OSError | UsageError, consequence: str) -> None:
    cause = f"{path.name} cannot be read: {error.strerror}. Mend that." if isinstance(error, OSError) else str(error)
    _warn_once(f"In {str(path.parent)!r}, {cause} Until then, {consequence}.".replace("\n", "\\n"))


@cache
def _warn_once(message: str) -> None:
    _log.warning("%s", message)
