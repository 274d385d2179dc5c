"""Says how long to wait before a failed call is tried again."""

import time
from contextlib import suppress
from email.utils import mktime_tz, parsedate_tz

_FIRST_WAIT_S, _MAX_WAIT_S = 1, 60
_MAX_RETRY_AFTER_S = 3600


def backoff_s(failures: int) -> float:
    """Gives the wait after this many failures in a row. It doubles with each, up to a limit."""
    return float(min(_FIRST_WAIT_S << (failures - 1), _MAX_WAIT_S))


def retry_after_s(header: str) -> float:
    """Reads a `Retry-After` header, which is a number of seconds or a date. Anything else means no wait."""
    seconds = 0.0
    with suppress(ValueError, OverflowError):
        date = parsedate_tz(header)
        seconds = mktime_tz(date) - time.time() if date else float(header)
    return min(seconds, _MAX_RETRY_AFTER_S) if seconds > 0 else 0
