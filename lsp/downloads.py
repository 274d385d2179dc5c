"""Keeps a server from starting until the user has allowed the download of its model, in editors that ask for that.

The user is asked once for each model. One window holds a lock while it shows the question, and the answer is kept in
the state folder, where the other windows see it.
"""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from pathlib import Path
from typing import Literal

from filelock import FileLock, Timeout
from pydantic import BaseModel, ValidationError
from pygls.exceptions import JsonRpcException

from ..client.records import live_records, records_folder
from ..errors import describe_error
from ..files import write_whole
from .status import StatusReporter
from .transport import Transport
from .user_settings import Download, UserSettings

_POLL_S = 0.5
_INFO = 3  # LSP's message type
_YES, _PACKED, _NO = "Download", "Use a Packed Model...", "Not Now"


class _Answers(BaseModel):
    version: Literal[1] = 1
    allowed: dict[str, bool] = {}  # by the model's name


class DownloadGate:
    reconnect: Callable[[], Awaitable[None]]  # It is called when a new attempt may get further.

    def __init__(self, transport: Transport, settings: UserSettings, reporter: StatusReporter) -> None:
        self._transport, self._settings, self._reporter = transport, settings, reporter
        self._awaited: Download | None = None
        self._checked: object = None  # what `_circumstances` gave at the latest attempt
        self._considered: set[str] = set()  # the models that this window has asked about, or has left to another
        self._watching: asyncio.Task[None] | None = None
        self._questions: set[asyncio.Task[None]] = set()

    async def holds_back(self, *, starts_server: bool) -> bool:
        """Is called at each attempt to connect, and tells whether that must end here."""
        if not (starts_server and self._transport.editor.options.asks_before_download):
            self._awaited = None
            return False
        circumstances, download = self._circumstances(), await self._settings.needed_download()
        if download is None or _read_answers().allowed.get(download.model):
            self._awaited = None
            return False
        self._awaited, self._checked = download, circumstances
        self._reporter.waiting(_named(download))
        if self._watching is None or self._watching.done():
            self._watching = asyncio.create_task(self._watch())
        if download.model not in self._considered:
            self._considered.add(download.model)
            self._questions.add(question := asyncio.create_task(self._ask_once(download)))
            question.add_done_callback(self._questions.discard)
        return True

    def allow(self) -> None:
        """Allows the download that the status names."""
        if self._awaited is not None:
            self._record(self._awaited, is_allowed=True)

    async def _ask_once(self, download: Download) -> None:
        with suppress(Timeout, OSError, JsonRpcException), FileLock(_answers_path().with_suffix(".lock"), timeout=0):
            if download.model in _read_answers().allowed:
                return
            message = f"Foretype needs a model, which will run on this machine. Download {_named(download)}?"
            if download.fallback:
                message += f" If that fails, the smaller {download.fallback} is tried."
            params = {
                "type": _INFO,
                "message": message,
                "actions": [{"title": title} for title in (_YES, _PACKED, _NO)],
            }
            choice = await self._transport.protocol.send_request_async("window/showMessageRequest", params)
            title = choice.get("title") if isinstance(choice, dict) else None
            self._record(download, is_allowed=title == _YES)
            if title == _PACKED:
                self._transport.protocol.notify("foretype/pickPackedModel", {})

    def _record(self, download: Download, *, is_allowed: bool) -> None:
        """Closing an old question does not take back a yes that was given elsewhere."""
        try:
            answers = _read_answers()
            answers.allowed[download.model] = is_allowed or answers.allowed.get(download.model, False)
            write_whole({_answers_path(): answers.model_dump_json().encode()})
        except OSError as error:
            self._reporter.warn(f"Cannot save your answer: {describe_error(error)} Then answer again.")

    async def _watch(self) -> None:
        """The user may answer in another window, name another model or a server, or start a server."""
        while self._awaited is not None:
            if (circumstances := self._circumstances()) != self._checked:
                self._checked = circumstances
                await self.reconnect()
            await asyncio.sleep(_POLL_S)

    def _circumstances(self) -> object:
        with suppress(OSError):
            allowed = {model for model, is_allowed in _read_answers().allowed.items() if is_allowed}
            return allowed, self._settings.stamp(), [record.pid for record in live_records()]
        return None


def _named(download: Download) -> str:
    return f"{download.model} ({download.size}) from {download.host}"


def _answers_path() -> Path:
    (folder := records_folder() / "downloads").mkdir(exist_ok=True)
    return folder / "answers.json"


def _read_answers() -> _Answers:
    try:
        return _Answers.model_validate_json(_answers_path().read_bytes())
    except (OSError, ValidationError):
        return _Answers()
