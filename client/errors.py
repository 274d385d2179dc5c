"""The ways in which a call to the server fails."""

from ..errors import ForetypeError


class ServerError(ForetypeError):
    """The server cannot be started or used."""


class UnreachableError(ServerError):
    """The connection failed, perhaps because the server is restarting."""


class NoAnswerError(ServerError):
    """The server accepts connections but does not answer, as when its process is stopped."""

    def __init__(self, url: str) -> None:
        super().__init__(
            f"The server at {url} did not answer in time. It may be frozen or overloaded. If this goes on, restart it."
        )


class KeyRefusedError(ServerError):
    """The API key is missing or wrong."""


class VersionError(ServerError):
    """The server speaks another version of our protocol."""


class RefusedError(ServerError):
    """The server answered with an error, or with something that is not our protocol."""

    def __init__(self, message: str, status: int, retry_after: str) -> None:
        super().__init__(message)
        self.status, self.retry_after = status, retry_after  # the reply's code, and its `Retry-After` header

    @property
    def is_unavailable(self) -> bool:
        """Tells whether the fault is the server's state, and not this request."""
        return self.status in (429, 503)
