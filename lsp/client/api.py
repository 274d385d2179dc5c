"""Makes one HTTP call to the server, and turns each way in which it can fail into an error of its own type."""

import asyncio
import ssl
import time
from contextlib import suppress
from email.utils import mktime_tz, parsedate_tz
from typing import TypeVar

import httpx
from pydantic import BaseModel, ValidationError

from .launcher import ServerError
from .records import ServerAddress

_MAX_RETRY_AFTER_S = 3600

_Reply = TypeVar("_Reply", bound=BaseModel)


class UnreachableError(ServerError):
    """The connection failed, perhaps because the server is restarting."""


class NoAnswerError(ServerError):
    """The server accepts connections but does not answer, as when its process is stopped."""

    def __init__(self, address: ServerAddress) -> None:
        super().__init__(
            f"The server at {address.url} did not answer in time. It may be frozen or overloaded. "
            "If this goes on, restart it."
        )


class KeyRefusedError(ServerError):
    """The API key is missing or wrong."""


class RefusedError(ServerError):
    """The server answered with an error, or with something that is not our protocol."""

    def __init__(self, address: ServerAddress, reply: httpx.Response) -> None:
        message = ""
        with suppress(KeyError, TypeError, ValueError):
            message = "" if reply.status_code == 404 else str(reply.json()["error"]["message"])[:500]
        self.is_unavailable = reply.status_code in (429, 503)  # The fault is the server's state, not this request.
        self.retry_after_s = _retry_after_s(reply.headers.get("Retry-After", ""))
        if self.is_unavailable or reply.status_code >= 500:
            cure = "It is busy or failing. If this goes on, see its log."
        else:
            cure = "Check --server: it must name a Foretype server, of version 0.2 or later."
        super().__init__(f"The server at {address.url} answered {reply.status_code}. {message or cure}")


class ApiClient:
    def __init__(self) -> None:
        # `trust_env` is off because a proxy named in the environment would see the user's code.
        timeout = httpx.Timeout(None, connect=5)
        self._http = httpx.AsyncClient(trust_env=False, verify=ssl.create_default_context(), timeout=timeout)

    async def call(
        self, address: ServerAddress, path: str, shape: type[_Reply], timeout_s: float, body: BaseModel | None = None
    ) -> tuple[_Reply, httpx.Headers]:
        headers = {"Content-Type": "application/json", "User-Agent": "foretype-lsp"}
        if address.key:
            headers["Authorization"] = f"Bearer {address.key}"
        try:
            async with asyncio.timeout(timeout_s):
                method, content = ("POST", body.model_dump_json()) if body else ("GET", None)
                reply = await self._http.request(method, address.url + path, content=content, headers=headers)
        except TimeoutError:
            raise NoAnswerError(address) from None
        except httpx.HTTPError as error:
            raise UnreachableError(
                f"Cannot reach the server at {address.url} ({type(error).__name__}). "
                "Start it with `foretype serve`, or check --server."
            ) from None
        if reply.status_code == 401 or (reply.status_code == 403 and b"--allow-host" not in reply.content):
            raise KeyRefusedError(f"The server at {address.url} refused the key. Give the right one with --api-key.")
        try:
            return shape.model_validate_json(reply.content), reply.headers
        except ValidationError:
            raise RefusedError(address, reply) from None


def _retry_after_s(header: str) -> float:
    """Reads a number of seconds or an HTTP date. Anything else means no wait."""
    seconds = 0.0
    with suppress(ValueError, OverflowError):
        seconds = mktime_tz(date) - time.time() if (date := parsedate_tz(header)) else float(header)
    return min(seconds, _MAX_RETRY_AFTER_S) if seconds > 0 else 0
