"""The errors that any package may raise."""


class ForetypeError(Exception):
    """The base of our own errors. The message names the cause and the cure, and is shown with no traceback."""


class UsageError(ForetypeError):
    """A setting, a flag or an input file is wrong."""


def describe_error(error: Exception) -> str:
    """Gives the line that the user is shown."""
    if isinstance(error, OSError):
        return f"{error.strerror or error}: {error.filename or 'check the disk and the output'}"
    return str(error) or type(error).__name__
