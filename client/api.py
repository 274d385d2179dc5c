"""Calls one server, and turns each way in which a call can fail into an error from `errors.py`."""

import asyncio
import json
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable
from contextlib import aclosing, asynccontextmanager, suppress
from typing import TypeVar

import httpx2
from pydantic import BaseModel, ValidationError

from ..protocol import MODEL_PATH, PROTOCOL_HEADER, PROTOCOL_VERSION, STATUS_PATH, ModelChange, ModelProgress, Status
from .errors import KeyRefusedError, NoAnswerError, RefusedError, ServerError, UnreachableError, VersionError
from .records import ServerAddress, why_server_ended
from .tls import tls_context, tls_problem

_POLL_S = 0.2
_STATUS_TIMEOUT_S = 30  # A server that is loading a model may pause for many seconds.
_COMMAND_TIMEOUT_S = 10  # for a status that someone is waiting for in a terminal

_Reply = TypeVar("_Reply", bound=BaseModel)
_Result = TypeVar("_Result")


class ServerClient:
    def __init__(self, address: ServerAddress, name: str = "foretype") -> None:
        """The server's log shows `name`."""
        self.address = address
        self._http = httpx2.AsyncClient(
            headers={"User-Agent": name} | ({"Authorization": f"Bearer {address.key}"} if address.key else {}),
            verify=tls_context(address.fingerprint),
            timeout=httpx2.Timeout(None, connect=5),
            trust_env=False,  # A proxy that is named in the environment would see the user's code.
        )

    async def aclose(self) -> None:
        await self._http.aclose()

    async def status(self, timeout_s: float = _STATUS_TIMEOUT_S) -> Status:
        return await self.call(STATUS_PATH, Status, timeout_s)

    async def wait_until_ready(self, on_step: Callable[[str], None]) -> Status:
        """Reports each step of loading the model once, and raises if the model fails."""
        step = None
        while (status := await self.status()).status == "loading":
            if status.detail != step:
                step = status.detail
                on_step(step)
            await asyncio.sleep(_POLL_S)
        if status.status == "failed":
            raise ServerError(status.detail)
        return status

    async def change_model(self, model: str, on_step: Callable[[str], None]) -> str:
        """Gives the new model's name, once it is being served. Cancelling this leaves the old model in place."""
        await self.status()  # A server of another version may lack the route.
        with suppress(UnreachableError):
            async with aclosing(self.stream(MODEL_PATH, ModelProgress, ModelChange(model=model))) as events:
                async for event in events:
                    if event.model:
                        return event.model
                    on_step(event.step)
        raise ServerError("The server ended while it loaded the model, so the setting is as before. See its log.")

    async def call(self, path: str, shape: type[_Reply], timeout_s: float, body: BaseModel | None = None) -> _Reply:
        async with self._reply(path, body, timeout_s) as reply:
            try:
                message = shape.model_validate_json(await reply.aread())
            except ValidationError:
                raise self._refusal(reply) from None
        if PROTOCOL_HEADER not in reply.headers:  # The reply is in our form, but from before there was a version.
            raise self._version_error(0)
        return message

    async def stream(self, path: str, shape: type[_Reply], body: BaseModel) -> AsyncGenerator[_Reply]:
        """Yields a reply's server-sent events. It has no time limit, since the user sees it and can cancel it."""
        async with self._reply(path, body, None) as reply:
            async for event in httpx2.EventSource(reply, max_event_size=None):
                fields = json.loads(event.data)
                if "error" in fields:
                    raise ServerError(fields["error"]["message"])
                yield shape.model_validate(fields)

    @asynccontextmanager
    async def _reply(
        self, path: str, body: BaseModel | None, timeout_s: float | None
    ) -> AsyncIterator[httpx2.Response]:
        """Gives a successful reply whose body is still to be read. The time limit includes that reading."""
        method, content = ("POST", body.model_dump_json()) if body else ("GET", None)
        headers = {"Content-Type": "application/json"}
        exchange = self._http.stream(method, self.address.url + path, content=content, headers=headers)
        try:
            async with asyncio.timeout(timeout_s), exchange as reply:
                version = reply.headers.get(PROTOCOL_HEADER, "")
                if version.isdecimal() and int(version) != PROTOCOL_VERSION:
                    raise self._version_error(int(version))
                if reply.status_code != 200:
                    await reply.aread()
                    raise self._refusal(reply)
                yield reply
        except TimeoutError:
            raise NoAnswerError(self.address.url) from None
        except (httpx2.HTTPError, httpx2.InvalidURL) as error:
            raise UnreachableError(self._why_unreachable(error)) from error

    def _refusal(self, reply: httpx2.Response) -> ServerError:
        status, is_ours = reply.status_code, PROTOCOL_HEADER in reply.headers
        if status == 401 or (status == 403 and not is_ours):
            return KeyRefusedError(self.address.key_refusal)
        if status == 429 or status >= 500:
            reason = "It is busy or failing. If this goes on, see its log."
        else:
            reason = "Check --server: it must name a Foretype server."
        if status != 404:
            with suppress(KeyError, TypeError, ValueError):
                reason = str(reply.json()["error"]["message"])[:500]
        message = f"The server at {self.address.url} answered {status}. {reason}"
        return RefusedError(message, status, reply.headers.get("Retry-After", ""))

    def _version_error(self, version: int) -> VersionError:
        if version < PROTOCOL_VERSION and self.address.is_editor_started:
            cure = "is older than this client. Run `foretype stop`, and your editor starts a new one."
        elif version < PROTOCOL_VERSION:
            cure = "is older than this client. Upgrade Foretype on the server, and restart it."
        else:
            cure = "is newer than this client. Upgrade Foretype on this machine, and restart your editor."
        return VersionError(f"The server at {self.address.url} {cure}")

    def _why_unreachable(self, error: Exception) -> str:
        if self.address.is_editor_started:
            return why_server_ended()
        url, cure = self.address.url, "Start it with `foretype serve`, or check --server."
        if url.startswith("http:") and isinstance(error, httpx2.RemoteProtocolError | httpx2.ReadError):
            cure = "It hung up. If it speaks TLS, give --server an https:// URL, and set server_fingerprint."
        return tls_problem(url, error) or f"Cannot reach the server at {url} ({type(error).__name__}). {cure}"


def call_once(address: ServerAddress, call: Callable[[ServerClient], Awaitable[_Result]]) -> _Result:
    """Calls a server from a command that has nothing else to do meanwhile."""

    async def run() -> _Result:
        async with aclosing(ServerClient(address)) as client:
            return await call(client)

    return asyncio.run(run())


def status_of(address: ServerAddress) -> Status:
    return call_once(address, lambda client: client.status(_COMMAND_TIMEOUT_S))
