"""Makes one HTTP call to the server, and turns each way in which it can fail into an error of its own type."""

import asyncio
import json
import time
from collections.abc import AsyncGenerator, Iterator
from contextlib import contextmanager, suppress
from email.utils import mktime_tz, parsedate_tz
from typing import TypeVar

import httpx
from pydantic import BaseModel, ValidationError

from .launcher import ServerError
from .records import ServerAddress
from .tls import tls_context, tls_problem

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
        self._clients: dict[str, httpx.AsyncClient] = {}  # by fingerprint, so that no connection outlives its pin

    async def call(
        self, address: ServerAddress, path: str, shape: type[_Reply], timeout_s: float, body: BaseModel | None = None
    ) -> tuple[_Reply, httpx.Headers]:
        with _failures_of(address):
            async with asyncio.timeout(timeout_s):
                reply = await self._send(address, path, body)
        _check_key(address, reply)
        try:
            return shape.model_validate_json(reply.content), reply.headers
        except ValidationError:
            raise RefusedError(address, reply) from None

    async def stream(
        self, address: ServerAddress, path: str, shape: type[_Reply], body: BaseModel
    ) -> AsyncGenerator[_Reply]:
        """Yields a reply's server-sent events. It has no time limit, since the user sees it and can cancel it."""
        with _failures_of(address):
            reply = await self._send(address, path, body, stream=True)
            try:
                if reply.status_code != 200:
                    await reply.aread()
                    _check_key(address, reply)
                    raise RefusedError(address, reply)
                async for line in reply.aiter_lines():
                    if line.startswith("data:"):
                        if "error" in (event := json.loads(line.removeprefix("data:"))):
                            raise ServerError(event["error"]["message"])
                        yield shape.model_validate(event)
            finally:
                await reply.aclose()

    async def _send(
        self, address: ServerAddress, path: str, body: BaseModel | None, *, stream: bool = False
    ) -> httpx.Response:
        if (http := self._clients.get(address.fingerprint)) is None:
            # `trust_env` is off because a proxy named in the environment would see the user's code.
            verify, timeout = tls_context(address.fingerprint), httpx.Timeout(None, connect=5)
            http = httpx.AsyncClient(trust_env=False, verify=verify, timeout=timeout)
            self._clients[address.fingerprint] = http
        headers = {"Content-Type": "application/json", "User-Agent": "foretype-lsp"}
        if address.key:
            headers["Authorization"] = f"Bearer {address.key}"
        method, content = ("POST", body.model_dump_json()) if body else ("GET", None)
        request = http.build_request(method, address.url + path, content=content, headers=headers)
        return await http.send(request, stream=stream)


@contextmanager
def _failures_of(address: ServerAddress) -> Iterator[None]:
    try:
        yield
    except TimeoutError:
        raise NoAnswerError(address) from None
    except httpx.HTTPError as error:
        raise UnreachableError(why_unreachable(address, error)) from None


def why_unreachable(address: ServerAddress, error: httpx.HTTPError) -> str:
    cure = "Start it with `foretype serve`, or check --server."
    if address.url.startswith("http:") and isinstance(error, httpx.RemoteProtocolError | httpx.ReadError):
        cure = "It hung up. If it speaks TLS, give --server an https:// URL, and set server_fingerprint."
    cause = f"Cannot reach the server at {address.url} ({type(error).__name__})."
    return tls_problem(address.url, error) or f"{cause} {cure}"


def _check_key(address: ServerAddress, reply: httpx.Response) -> None:
    if reply.status_code == 401 or (reply.status_code == 403 and b"--allow-host" not in reply.content):
        raise KeyRefusedError(address.key_refusal)


def _retry_after_s(header: str) -> float:
    """Reads a number of seconds or an HTTP date. Anything else means no wait."""
    seconds = 0.0
    with suppress(ValueError, OverflowError):
        seconds = mktime_tz(date) - time.time() if (date := parsedate_tz(header)) else float(header)
    return min(seconds, _MAX_RETRY_AFTER_S) if seconds > 0 else 0
