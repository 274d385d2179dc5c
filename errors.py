"""The root of our own errors."""


class ForetypeError(Exception):
    """Its message names the cause and the cure, and is shown as it is, with no traceback."""
