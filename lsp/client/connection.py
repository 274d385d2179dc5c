"""Sends requests to the server. It waits while the model loads, and reconnects with exponential backoff."""

import asyncio
import ssl
import time
from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

import httpx
from pydantic import BaseModel, ValidationError

from ...errors import ForetypeError
from ...protocol import EVENTS_PATH, STATUS_PATH, SUGGEST_PATH, EditorReply, EditorRequest, Status, UsageEvent
from ..status import StatusReporter
from .launcher import LaunchCommand, ServerError, find_or_start, last_failure
from .records import ServerAddress, ServerRecord

_POLL_S = 0.2
_FIRST_RETRY_S, _MAX_RETRY_S = 1, 60
_STATUS_TIMEOUT_S = 30

_Reply = TypeVar("_Reply", bound=BaseModel)


class _UnavailableError(ServerError):
    """The server is unreachable or not ready, perhaps because it is restarting."""


class Connection:
    def __init__(self, locate: Callable[[], ServerAddress | LaunchCommand], reporter: StatusReporter) -> None:
        """`locate` is called before each attempt to connect, so that corrected settings take effect."""
        self._locate, self._reporter = locate, reporter
        timeout = httpx.Timeout(None, connect=5)
        # `trust_env` is off because a proxy named in the environment would see the user's code.
        self._http = httpx.AsyncClient(trust_env=False, verify=ssl.create_default_context(), timeout=timeout)
        self._address: ServerAddress | None = None  # set only while the server is ready
        self._record: ServerRecord | None = None
        self._connecting: asyncio.Task[None] | None = None
        self._reports: set[asyncio.Task[None]] = set()
        self._is_first_connection = True
        self._failures, self._retry_at = 0, 0.0

    async def is_ready(self, wait_s: float | None) -> bool:
        """Connects if necessary, and waits up to `wait_s` for the model. Cancelling this does not stop the attempt."""
        if self._record is not None and not self._record.is_alive:  # It has exited; another program may have its port.
            self._address = None
        if self._address is None and (self._connecting is None or self._connecting.done()):
            if time.monotonic() < self._retry_at:
                return False
            self._connecting = asyncio.create_task(self._connect())
        if self._address is None and self._connecting is not None:
            await asyncio.wait([self._connecting], timeout=wait_s)
        return self._address is not None

    async def suggest(self, request: EditorRequest, wait_s: float | None) -> EditorReply | None:
        """Gives None if the server is not ready or the request fails. Failures go to the status reporter."""
        if not await self.is_ready(wait_s) or (address := self._address) is None:
            return None
        try:
            reply = await self._call(address, SUGGEST_PATH, EditorReply, request)
        except _UnavailableError:
            self._back_off()  # The user is not told yet. Reconnecting will show whether it was only a restart.
            return None
        except ServerError as error:
            self._fail(error)
            return None
        self._failures = 0
        self._reporter.recovered()
        return reply

    def report(self, event: UsageEvent) -> None:
        """Sends an event for the server's metrics in the background, and ignores any failure."""

        async def send(address: ServerAddress) -> None:
            with suppress(ServerError, TimeoutError):
                await asyncio.wait_for(self._call(address, EVENTS_PATH, Status, event), _STATUS_TIMEOUT_S)

        if self._address is not None and (self._record is None or self._record.is_alive):
            self._reports.add(task := asyncio.create_task(send(self._address)))
            task.add_done_callback(self._reports.discard)

    async def _connect(self) -> None:
        self._record = None
        try:
            target = self._locate()
            if isinstance(target, LaunchCommand):
                self._reporter.loading("Starting the server")
                self._record = await find_or_start(target, replaces_outdated=self._is_first_connection)
                self._is_first_connection = False
                target = ServerAddress(self._record.url, self._record.token or self._record.key)
            while (status := await self._call(target, STATUS_PATH, Status)).status == "loading":
                self._reporter.loading(status.detail or "Loading the model")
                await asyncio.sleep(_POLL_S)
            if status.status != "ok":
                raise _UnavailableError(f"The engine at {target.url} has failed. See the server's log, and restart it.")
        except ForetypeError as error:
            self._fail(await self._exit_reason() if self._record and self._record.token else error)
        else:
            self._address = target
            self._reporter.ready(status.detail)

    async def _exit_reason(self) -> ServerError:
        for _ in range(50):
            if self._record is None or not self._record.is_alive:
                break
            await asyncio.sleep(_POLL_S)
        await asyncio.sleep(2 * _POLL_S)  # The server logs its error just after it removes its record.
        return last_failure()

    async def _call(
        self, address: ServerAddress, path: str, shape: type[_Reply], body: BaseModel | None = None
    ) -> _Reply:
        headers = {"Content-Type": "application/json", "User-Agent": "foretype-lsp"}
        if address.key:
            headers["Authorization"] = f"Bearer {address.key}"
        try:
            async with asyncio.timeout(None if body else _STATUS_TIMEOUT_S):
                method, content = ("POST", body.model_dump_json()) if body else ("GET", None)
                reply = await self._http.request(method, address.url + path, content=content, headers=headers)
        except (httpx.HTTPError, TimeoutError) as error:
            raise _UnavailableError(
                f"Cannot reach the server at {address.url} ({type(error).__name__}). "
                "Start it with `foretype serve`, or check --server."
            ) from None
        if reply.status_code == 401 or (reply.status_code == 403 and b"--allow-host" not in reply.content):
            raise ServerError(f"The server at {address.url} refused the key. Give the right one with --api-key.")
        try:
            return shape.model_validate_json(reply.content)
        except ValidationError:
            raise _error_from(address, reply) from None

    def _fail(self, error: ForetypeError) -> None:
        self._back_off()
        self._reporter.failed(str(error))

    def _back_off(self) -> None:
        self._address = None
        self._retry_at = time.monotonic() + min(_FIRST_RETRY_S * 2 ** min(self._failures, 10), _MAX_RETRY_S)
        self._failures += 1


def _error_from(address: ServerAddress, reply: httpx.Response) -> ServerError:
    try:
        message = "" if reply.status_code == 404 else str(reply.json()["error"]["message"])[:500]
    except (KeyError, TypeError, ValueError):
        message = ""
    cure = "Check --server: it must name a Foretype server, of version 0.2 or later."
    kind = _UnavailableError if reply.status_code == 503 else ServerError
    return kind(f"The server at {address.url} answered {reply.status_code}. {message or cure}")
