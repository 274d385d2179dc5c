"""Shows one piece of work in the editor's progress indicator."""

import uuid
from concurrent.futures import Future
from typing import Any

from .transport import Transport


class Progress:
    def __init__(self, transport: Transport, *, is_cancellable: bool = False) -> None:
        self._transport, self._is_cancellable = transport, is_cancellable
        self.token: str | None = None  # identifies the indicator
        self._has_begun, self._message = False, ""

    def show(self, message: str) -> None:
        self._message = message
        if self.token is None and self._transport.editor.shows_progress:
            self._create()
        elif self._has_begun:
            self._send("report", message=message)

    def end(self) -> None:
        if self._has_begun:
            self._send("end")
        self.token, self._has_begun = None, False

    def _create(self) -> None:
        token = self.token = uuid.uuid4().hex

        def begin(answer: Future[Any]) -> None:
            if token == self.token and not answer.cancelled() and answer.result():
                self._has_begun = True
                self._send("begin", title="Foretype", message=self._message, cancellable=self._is_cancellable)

        created = self._transport.protocol.send_request("window/workDoneProgress/create", {"token": token})
        created.add_done_callback(begin)

    def _send(self, kind: str, **fields: object) -> None:
        self._transport.protocol.notify("$/progress", {"token": self.token, "value": {"kind": kind, **fields}})
