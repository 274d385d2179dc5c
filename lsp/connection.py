"""Decides when the server may be asked.

A request that fails costs only itself. Other requests are held back only while the model loads, for as long as a
`Retry-After` header says, or after a failed attempt to connect, which backs off exponentially.
"""

import asyncio
import time
from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing, suppress

from ..client.api import ServerClient
from ..client.errors import KeyRefusedError, NoAnswerError, RefusedError, ServerError, UnreachableError, VersionError
from ..client.launcher import LaunchCommand, find_server, stop, would_start
from ..client.records import ServerAddress
from ..client.retry import backoff_s, retry_after_s
from ..errors import ForetypeError
from ..masking.requests import Masked
from ..protocol import (
    CHAT_PATH,
    EVENTS_PATH,
    REGION_PATH,
    SUGGEST_PATH,
    ChatEvent,
    EditorReply,
    EditorRequest,
    RegionReply,
    RegionRequest,
    Status,
    TaskRequest,
    UsageEvent,
)
from .downloads import DownloadGate
from .status import StatusReporter

_REFRESH_WAIT_S = 0.2
_EVENT_TIMEOUT_S = 30
_HEALTH_CHECK_INTERVAL_S, _HEALTH_CHECK_TIMEOUT_S = 2, 8
_DEADLINE_MARGIN_S = 10


class Connection:
    def __init__(
        self, locate: Callable[[], ServerAddress | LaunchCommand], reporter: StatusReporter, downloads: DownloadGate
    ) -> None:
        """`locate` is called before each attempt to connect, so that corrected settings take effect."""
        self._locate, self._reporter, self._downloads = locate, reporter, downloads
        self._is_new_window = True  # Only a window's first attempt may replace another window's server.
        self._latest: ServerClient | None = None  # It is kept for its open connections.
        self._client: ServerClient | None = None  # the same, but only while the server is ready
        self._timeout_s = 0.0
        self.model, self.has_edit_model = "", False
        self._connecting: asyncio.Task[None] | None = None
        self._health_check: asyncio.Task[None] | None = None
        self._in_flight: set[asyncio.Timeout] = set()  # Making one of these expire ends its request.
        self._reports: set[asyncio.Task[None]] = set()
        self._failures, self._retry_at = 0, 0.0  # the attempts to connect that failed in a row, and when to try again
        self._paused_until = 0.0  # from `Retry-After`

    async def is_ready(self, wait_s: float | None) -> bool:
        """Connects if necessary, and waits up to `wait_s` for the model. Cancelling this does not stop the attempt."""
        while (pause_s := self._paused_until - time.monotonic()) > 0:
            if wait_s is not None and pause_s > wait_s:
                return False
            await asyncio.sleep(pause_s)
        self._forget_exited_server()
        if self._client is None and (self._connecting is None or self._connecting.done()):
            if time.monotonic() < self._retry_at:
                return False
            self._connecting = asyncio.create_task(self._connect())
        if self._client is None and self._connecting is not None:
            await asyncio.wait([self._connecting], timeout=wait_s)
        return self._client is not None

    async def refresh(self) -> None:
        """Asks the server again which model it has, and does not wait out the backoff of an earlier failure."""
        self._client, self._failures, self._retry_at = None, 0, 0
        await self.is_ready(_REFRESH_WAIT_S)

    async def stop_unready_server(self) -> None:
        """Stops the shared server if it has no model yet, as when its download is stuck or has just failed."""
        record = self._latest.address.record if self._latest and self._client is None else None
        if record is not None and record.token and record.is_alive:
            if self._connecting is not None:
                self._connecting.cancel()
                await asyncio.wait([self._connecting])  # No new attempt starts until this one has ended.
            await stop(record)

    async def suggest(self, request: Masked[EditorRequest], wait_s: float | None) -> EditorReply | None:
        """Gives None if the server is not ready or the request fails. Failures go to the status reporter."""
        if not await self.is_ready(wait_s) or (client := self._client) is None:
            return None
        try:
            reply = await self._send(client, request.message)
        except UnreachableError:
            self._client = None  # The user is not told yet. Reconnecting will show whether it was only a restart.
        except (NoAnswerError, KeyRefusedError, VersionError) as error:
            self._client = None
            self._reporter.failed(str(error))
        except RefusedError as error:
            self._obey_retry_after(error)
            if error.is_unavailable:
                self._client = None  # Reconnecting will show whether it is loading, has failed, or was only busy.
            self._reporter.request_failed(str(error), is_passing=error.is_unavailable)
        else:
            self.model = reply.model
            self._reporter.answered(reply.model, reply.notice)
            return reply
        return None

    async def rewrite_region(self, request: Masked[RegionRequest]) -> str | None:
        """Asks the next-edit model. Nobody asked for this, so only an error of the server's own is reported."""
        if await self.is_ready(0) and (client := self._client) is not None:
            try:
                return (await client.call(REGION_PATH, RegionReply, self._timeout_s, request.message)).text
            except RefusedError as error:
                self._reporter.request_failed(str(error), is_passing=error.is_unavailable)
            except ServerError:
                pass
        return None

    async def chat(self, request: Masked[TaskRequest]) -> AsyncGenerator[ChatEvent]:
        """Raises `ServerError` with a message for the user, who is waiting for this."""
        yield ChatEvent(status="Waiting for the server")
        if not await self.is_ready(None) or (client := self._client) is None:
            raise ServerError(self._reporter.failure or "The server is busy. Try again soon.")
        async with aclosing(client.stream(CHAT_PATH, ChatEvent, request.message)) as events:
            async for event in events:
                yield event

    def report(self, event: UsageEvent) -> None:
        """Sends an event for the server's metrics in the background, and ignores any failure."""

        async def send(client: ServerClient) -> None:
            with suppress(ServerError):
                await client.call(EVENTS_PATH, Status, _EVENT_TIMEOUT_S, event)

        self._forget_exited_server()
        if self._client is not None:
            self._reports.add(task := asyncio.create_task(send(self._client)))
            task.add_done_callback(self._reports.discard)

    async def _send(self, client: ServerClient, request: EditorRequest) -> EditorReply:
        if self._health_check is None or self._health_check.done():
            self._health_check = asyncio.create_task(self._check_health())
        try:
            async with asyncio.timeout(None) as own:
                self._in_flight.add(own)
                try:
                    reply = await client.call(SUGGEST_PATH, EditorReply, self._timeout_s, request)
                finally:
                    self._in_flight.remove(own)
        except TimeoutError:
            raise NoAnswerError(client.address.url) from None
        if not self._in_flight and self._health_check is not None:
            self._health_check.cancel()
            self._health_check = None
        return reply

    async def _check_health(self) -> None:
        """Tells a slow server from a frozen one, which does not even give its status, and ends the latter's requests.

        This is a task of its own because a typist cancels each request long before it could time out.
        """
        while True:
            await asyncio.sleep(_HEALTH_CHECK_INTERVAL_S)
            try:
                if (client := self._client) is not None and time.monotonic() >= self._paused_until:
                    await client.status(_HEALTH_CHECK_TIMEOUT_S)
            except NoAnswerError as error:
                self._client = None
                self._reporter.failed(str(error))
                for timeout in self._in_flight:
                    if not timeout.expired():
                        timeout.reschedule(0)
                return
            except ServerError:
                pass  # The requests will meet the same fault, and report it.
            if not self._in_flight:
                return

    async def _connect(self) -> None:
        try:
            target, is_new_window = self._locate(), self._is_new_window
            if await self._downloads.holds_back(starts_server=would_start(target, is_new_window=is_new_window)):
                self._back_off()
                return
            self._is_new_window = False
            address = await find_server(target, self._reporter.loading, is_new_window=is_new_window)
            if self._latest is None or self._latest.address != address:
                self._latest = ServerClient(address, "foretype-lsp")
            status = await self._latest.wait_until_ready(self._reporter.loading)
        except NoAnswerError as error:  # This needs no backoff, since the attempt itself took long.
            self._reporter.failed(str(error))
        except ForetypeError as error:
            if not (isinstance(error, RefusedError) and self._obey_retry_after(error)):
                self._back_off()
            self._reporter.failed(str(error))
        else:
            self._client, self._failures, self._timeout_s = self._latest, 0, status.deadline_s + _DEADLINE_MARGIN_S
            self.model, self.has_edit_model = status.detail, status.has_edit_model
            self._reporter.ready(status.detail, status.notice)

    def _back_off(self) -> None:
        self._failures += 1
        self._retry_at = time.monotonic() + backoff_s(self._failures)

    def _forget_exited_server(self) -> None:
        """Another program may have taken its port."""
        record = self._client.address.record if self._client else None
        if record is not None and not record.is_alive:
            self._client = None

    def _obey_retry_after(self, error: RefusedError) -> bool:
        """Tells whether the server asked for a pause."""
        pause_s = retry_after_s(error.retry_after)
        self._paused_until = max(self._paused_until, time.monotonic() + pause_s)
        return pause_s > 0
