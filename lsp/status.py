"""Keeps the user informed: it shows loading progress, shows each failure once, and logs why a reply was empty."""

import uuid
from concurrent.futures import Future
from typing import Any

from pygls.protocol import JsonRPCProtocol

_ERROR, _INFO, _LOG = 1, 3, 4  # LSP's message types

_REASONS = {
    "blank": "the model had nothing to add",
    "deadline": "no line was ready in time",
    "echo": "the model repeated what is already there",
    "excluded": "the file is secret or ignored",
    "mid_line": "the cursor is before other code",
    "not_ready": "the server is not ready",
    "outdated": "the request is for an older version of the file",
    "repetition": "the model got stuck in a loop",
    "syntax": "it would have added a syntax error",
    "unfinished": "the code would not have parsed with it; ask for one to see it",
    "unopened": "the editor has not opened the file",
    "unsure": "the model was not sure enough; ask for one to see it",
}


class StatusReporter:
    def __init__(self, editor: JsonRPCProtocol) -> None:
        self.shows_progress = False
        self.wants_status = False
        self.is_for_copilot = False  # Copilot's plugins ignore `window/showMessage`.
        self._editor = editor
        self._state = ("", "")
        self._shown_failure = ""  # It is not shown again until a request has succeeded.
        self._token: str | None = None  # identifies the editor's progress indicator
        self._has_begun = False

    @property
    def failure(self) -> str | None:
        return self._state[1] if self._state[0] == "error" else None

    def loading(self, detail: str) -> None:
        if self._change("loading", detail) and self.shows_progress:
            if self._token is None:
                self._create_progress()
            elif self._has_begun:
                self._progress("report", message=detail)

    def ready(self, model: str) -> None:
        self._change("ready", model)

    def failed(self, message: str) -> None:
        self._change("error", message)
        if message != self._shown_failure:
            self._shown_failure = message
            params = {"type": _ERROR, "message": f"Foretype: {message}"}
            if self.is_for_copilot:
                self._editor.send_request("window/showMessageRequest", params | {"actions": []})
            else:
                self._editor.notify("window/showMessage", params)

    def recovered(self) -> None:
        self._shown_failure = ""

    def empty(self, reason: str) -> None:
        self._log(_LOG, f"No suggestion ({reason}): {_REASONS.get(reason, 'see the docs')}.")

    def _change(self, state: str, detail: str) -> bool:
        if (state, detail) == self._state:
            return False
        self._state = (state, detail)
        if state != "loading":
            if self._has_begun:
                self._progress("end")
            self._token, self._has_begun = None, False
        self._log(_ERROR if state == "error" else _INFO, f"{state.capitalize()}: {detail}")
        if self.is_for_copilot:
            status = {"kind": "Error" if state == "error" else "Normal", "busy": state == "loading"}
            self._editor.notify("didChangeStatus", status | {"message": "" if state == "ready" else detail})
        if self.wants_status:
            self._editor.notify("foretype/status", {"state": state, "message": detail})
        return True

    def _create_progress(self) -> None:
        token = self._token = uuid.uuid4().hex

        def begin(answer: Future[Any]) -> None:
            if token == self._token and not answer.cancelled() and answer.result():
                self._has_begun = True
                self._progress("begin", title="Foretype", message=self._state[1])

        self._editor.send_request("window/workDoneProgress/create", {"token": token}).add_done_callback(begin)

    def _progress(self, kind: str, **fields: str) -> None:
        self._editor.notify("$/progress", {"token": self._token, "value": {"kind": kind, **fields}})

    def _log(self, kind: int, message: str) -> None:
        self._editor.notify("window/logMessage", {"type": kind, "message": message})
