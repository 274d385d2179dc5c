"""Shows one piece of work in the editor's progress indicator."""

import uuid
from concurrent.futures import Future
from typing import Any

from pygls.protocol import JsonRPCProtocol


class Progress:
    def __init__(self, editor: JsonRPCProtocol, *, is_cancellable: bool = False) -> None:
        self._editor, self._is_cancellable = editor, is_cancellable
        self.token: str | None = None  # identifies the indicator
        self._has_begun, self._message = False, ""

    def show(self, message: str) -> None:
        self._message = message
        if self.token is None:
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

        self._editor.send_request("window/workDoneProgress/create", {"token": token}).add_done_callback(begin)

    def _send(self, kind: str, **fields: object) -> None:
        self._editor.notify("$/progress", {"token": self.token, "value": {"kind": kind, **fields}})
