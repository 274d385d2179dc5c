"""The errors that any package may raise."""


class ForetypeError(Exception):
    """The base of our own errors. The message names the cause and the cure, and is shown with no traceback."""


class UsageError(ForetypeError):
    """A setting, a flag or an input file is wrong."""
