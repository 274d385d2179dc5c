"""Decides when the server may be asked.

A request that fails costs only itself. Other requests are held back only while the model loads, for as long as a
`Retry-After` header says, or after a failed attempt to connect, which backs off exponentially.
"""

import asyncio
import time
from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing, suppress

from ...errors import ForetypeError
from ...masking.requests import Masked
from ...protocol import (
    CHAT_PATH,
    EVENTS_PATH,
    REGION_PATH,
    STATUS_PATH,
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
from ..status import StatusReporter
from .api import ApiClient, KeyRefusedError, NoAnswerError, RefusedError, UnreachableError
from .launcher import LaunchCommand, ServerError, find_or_start, last_failure
from .records import ServerAddress, ServerRecord

_POLL_S = 0.2
_FIRST_RETRY_S, _MAX_RETRY_S = 1, 60
_STATUS_TIMEOUT_S = 30  # A server that is loading a model may pause for many seconds.
_HEALTH_CHECK_INTERVAL_S, _HEALTH_CHECK_TIMEOUT_S = 2, 8
_DEFAULT_DEADLINE_S = 30.0  # for a server that does not tell us its own
_DEADLINE_MARGIN_S = 10


class Connection:
    def __init__(self, locate: Callable[[], ServerAddress | LaunchCommand], reporter: StatusReporter) -> None:
        """`locate` is called before each attempt to connect, so that corrected settings take effect."""
        self._locate, self._reporter, self._api = locate, reporter, ApiClient()
        self._address: ServerAddress | None = None  # set only while the server is ready
        self._record: ServerRecord | None = None
        self._deadline_s = _DEFAULT_DEADLINE_S
        self.has_edit_model = False
        self._connecting: asyncio.Task[None] | None = None
        self._health_check: asyncio.Task[None] | None = None
        self._in_flight: set[asyncio.Timeout] = set()  # Making one of these expire ends its request.
        self._reports: set[asyncio.Task[None]] = set()
        self._is_first_connection = True
        self._failures, self._retry_at = 0, 0.0  # the attempts to connect that failed in a row, and when to try again
        self._paused_until = 0.0  # from `Retry-After`

    async def is_ready(self, wait_s: float | None) -> bool:
        """Connects if necessary, and waits up to `wait_s` for the model. Cancelling this does not stop the attempt."""
        while (pause_s := self._paused_until - time.monotonic()) > 0:
            if wait_s is not None and pause_s > wait_s:
                return False
            await asyncio.sleep(pause_s)
        if self._record is not None and not self._record.is_alive:  # It has exited; another program may have its port.
            self._address = None
        if self._address is None and (self._connecting is None or self._connecting.done()):
            if time.monotonic() < self._retry_at:
                return False
            self._connecting = asyncio.create_task(self._connect())
        if self._address is None and self._connecting is not None:
            await asyncio.wait([self._connecting], timeout=wait_s)
        return self._address is not None

    async def refresh(self) -> None:
        """Asks the server again which model it has, and does not wait out the backoff of an earlier failure."""
        self._address, self._retry_at = None, 0
        await self.is_ready(_POLL_S)

    async def suggest(self, request: Masked[EditorRequest], wait_s: float | None) -> EditorReply | None:
        """Gives None if the server is not ready or the request fails. Failures go to the status reporter."""
        if not await self.is_ready(wait_s) or (address := self._address) is None:
            return None
        try:
            reply = await self._send(address, request.message)
        except UnreachableError:
            self._address = None  # The user is not told yet. Reconnecting will show whether it was only a restart.
        except (NoAnswerError, KeyRefusedError) as error:
            self._address = None
            self._reporter.failed(str(error))
        except RefusedError as error:
            self._obey_retry_after(error)
            if error.is_unavailable:
                self._address = None  # Reconnecting will show whether it is loading, has failed, or was only busy.
            self._reporter.request_failed(str(error), is_passing=error.is_unavailable)
        else:
            self._reporter.recovered()
            self._reporter.serving(reply.model, reply.notice)
            return reply
        return None

    async def rewrite_region(self, request: Masked[RegionRequest]) -> str | None:
        """Asks the next-edit model. Nobody asked for this, so only an error of the server's own is reported."""
        if await self.is_ready(0) and (address := self._address) is not None:
            try:
                timeout_s = self._deadline_s + _DEADLINE_MARGIN_S
                return (await self._api.call(address, REGION_PATH, RegionReply, timeout_s, request.message))[0].text
            except RefusedError as error:
                self._reporter.request_failed(str(error), is_passing=error.is_unavailable)
            except ServerError:
                pass
        return None

    async def chat(self, request: Masked[TaskRequest]) -> AsyncGenerator[ChatEvent]:
        """Raises `ServerError` with a message for the user, who is waiting for this."""
        yield ChatEvent(status="Waiting for the server")
        if not await self.is_ready(None) or (address := self._address) is None:
            raise ServerError(self._reporter.failure or "The server is busy. Try again soon.")
        async with aclosing(self._api.stream(address, CHAT_PATH, ChatEvent, request.message)) as events:
            async for event in events:
                yield event

    def report(self, event: UsageEvent) -> None:
        """Sends an event for the server's metrics in the background, and ignores any failure."""

        async def send(address: ServerAddress) -> None:
            with suppress(ServerError):
                await self._api.call(address, EVENTS_PATH, Status, _STATUS_TIMEOUT_S, event)

        if self._address is not None and (self._record is None or self._record.is_alive):
            self._reports.add(task := asyncio.create_task(send(self._address)))
            task.add_done_callback(self._reports.discard)

    async def _send(self, address: ServerAddress, request: EditorRequest) -> EditorReply:
        if self._health_check is None or self._health_check.done():
            self._health_check = asyncio.create_task(self._check_health())
        timeout_s = self._deadline_s + _DEADLINE_MARGIN_S
        try:
            async with asyncio.timeout(None) as own:
                self._in_flight.add(own)
                try:
                    reply, _ = await self._api.call(address, SUGGEST_PATH, EditorReply, timeout_s, request)
                finally:
                    self._in_flight.remove(own)
        except TimeoutError:
            raise NoAnswerError(address) from None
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
                if (address := self._address) is not None and time.monotonic() >= self._paused_until:
                    await self._api.call(address, STATUS_PATH, Status, _HEALTH_CHECK_TIMEOUT_S)
            except NoAnswerError as error:
                self._address = None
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
        is_running, self._record = self._record is not None and self._record.is_alive, None
        try:
            target = self._locate()
            if isinstance(target, LaunchCommand):
                if not is_running:
                    self._reporter.loading("Starting the server")
                self._record = await find_or_start(target, replaces_outdated=self._is_first_connection)
                self._is_first_connection = False
                target = self._record.address
            status = await self._wait_for_model(target)
        except NoAnswerError as error:  # This needs no backoff, since the attempt itself took long.
            self._reporter.failed(str(error))
        except ForetypeError as error:
            reason = await self._exit_reason() or error
            if not (isinstance(error, RefusedError) and self._obey_retry_after(error)):
                self._retry_at = time.monotonic() + min(_FIRST_RETRY_S * 2 ** min(self._failures, 10), _MAX_RETRY_S)
                self._failures += 1
            self._reporter.failed(str(reason))
        else:
            self._address, self._failures = target, 0
            self._reporter.ready(status.detail)
            self._reporter.serving(status.detail, status.notice)

    async def _wait_for_model(self, address: ServerAddress) -> Status:
        while True:
            status, headers = await self._api.call(address, STATUS_PATH, Status, _STATUS_TIMEOUT_S)
            if status.status != "loading":
                break
            self._reporter.loading(status.detail or "Loading the model")
            await asyncio.sleep(_POLL_S)
        if status.status != "ok":
            raise ServerError(f"The engine at {address.url} has failed. See the server's log, and restart it.")
        deadline_ms = headers.get("X-Foretype-Deadline-Ms", "")
        self._deadline_s = float(deadline_ms) / 1000 if deadline_ms.isdecimal() else _DEFAULT_DEADLINE_S
        self.has_edit_model = status.has_edit_model
        return status

    async def _exit_reason(self) -> ServerError | None:
        """Reads why a server that an editor started has exited. Gives None if it goes on running."""
        if self._record is None or not self._record.token:
            return None
        for _ in range(50):
            if not self._record.is_alive:
                await asyncio.sleep(2 * _POLL_S)  # The server logs its error just after it removes its record.
                return last_failure()
            await asyncio.sleep(_POLL_S)
        return None

    def _obey_retry_after(self, error: RefusedError) -> bool:
        """Tells whether the server asked for a pause."""
        self._paused_until = max(self._paused_until, time.monotonic() + error.retry_after_s)
        return error.retry_after_s > 0
