"""Failures of the command itself."""

from ..errors import ForetypeError


class UsageError(ForetypeError):
    """A setting or an input is wrong."""
