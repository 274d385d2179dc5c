"""The errors that any package may raise."""

import errno
import os

_CURES = {
    **dict.fromkeys((errno.EACCES, errno.EPERM), "Check its permissions."),
    **dict.fromkeys((errno.ENOSPC, errno.EDQUOT, errno.EFBIG), "Make room on the disk."),
    errno.EROFS: "Use a folder that can be written.",
}


class ForetypeError(Exception):
    """The base of our own errors. The message names the cause and the cure, and is shown with no traceback."""


class UsageError(ForetypeError):
    """A setting, a flag or an input file is wrong."""


def describe_error(error: Exception) -> str:
    """Gives the line that the user is shown."""
    if isinstance(error, ForetypeError):
        return str(error)
    if isinstance(error, FileNotFoundError) and not error.filename:
        return f"{error.strerror or error}. If your working folder has been deleted, change to another."
    if isinstance(error, OSError):
        place = f": {error.filename}" if error.filename else ""
        return f"{error.strerror or error}{place}. {_CURES.get(error.errno or 0, '')}".rstrip()
    if isinstance(error, MemoryError):
        return "The memory ran out. Close other programs, or choose a smaller model."
    cause = str(error).strip().partition("\n")[0][:300]
    return f"Unexpected {type(error).__name__}: {cause}. To report it, set FORETYPE_TRACEBACK=1 and try again."


def wants_traceback() -> bool:
    return bool(os.environ.get("FORETYPE_TRACEBACK"))
