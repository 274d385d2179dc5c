"""Tells the user of loading, of each failure once, of why a file is silent and why a reply was empty."""

from typing import NamedTuple

from ..context.exclusions import Exclusion
from .progress import Progress
from .transport import Transport

_ERROR, _WARNING, _INFO, _LOG = 1, 2, 3, 4  # LSP's message types

_REASONS = {
    "blank": "the model had nothing to add",
    "deadline": "no line was ready in time",
    "dedented": "it would have put back the indentation that you deleted",
    "echo": "the model repeated what is already there",
    "secret": "it would have repeated or changed a secret",
    "mid_line": "the cursor is before other code",
    "not_ready": "the server is not ready, or the request failed",
    "outdated": "the request is for an older version of the file",
    "repetition": "the model got stuck in a loop",
    "syntax": "it would have added a syntax error",
    "unfinished": "the code would not have parsed with it; ask for one to see it",
    "unopened": "the editor has not opened the file",
    "ask_only": "suggestions appear only when you ask",
    "comment": "suggestions in comments are turned off",
    "deleted": "it would have put back what you just deleted",
    "unsure": "the model was not sure enough; ask for one to see it",
}
_EXCLUSIONS = {
    Exclusion.SECRET: "This file may hold secrets, so it gets no suggestions and is never sent to the model.",
    Exclusion.FORETYPEIGNORE: (
        "A .foretypeignore file excludes this file. Remove its rule to get suggestions. "
        "One that is not UTF-8 text excludes its whole folder."
    ),
    Exclusion.GITIGNORE: (
        "Git ignores this file, so it gets suggestions only when you ask. "
        "To get them as you type, add !NAME to a .foretypeignore file."
    ),
}


class ExcludedFile(NamedTuple):
    uri: str
    reason: Exclusion


class StatusReporter:
    def __init__(self, transport: Transport) -> None:
        self._transport, self._editor = transport, transport.protocol
        self._state = ("", "")
        self._model, self._notice = "", ""
        self._download = ""  # the model that awaits the user's yes, while the state is "waiting"
        self._silence = ""  # why the latest request gave no suggestion
        self._excluded: ExcludedFile | None = None  # the file that the user is in, if it is excluded
        self._request_failure = ""  # the latest one, which stays in the status until a request succeeds
        self._shown_request_failures: set[str] = set()
        self._shown_failure = ""  # It is not shown again until a request has succeeded.
        self._loading, self._indexing = Progress(transport), Progress(transport)

    @property
    def failure(self) -> str | None:
        return self._state[1] if self._state[0] in ("error", "waiting") else None

    @property
    def problem(self) -> str | None:
        """Says why the user's current file gets no suggestions, unless the model is only loading."""
        return self.failure or (_EXCLUSIONS[self._excluded.reason] if self._excluded else None)

    def loading(self, detail: str) -> None:
        if self._change("loading", detail):
            self._loading.show(detail)

    def waiting(self, download: str) -> None:
        self._download = download
        self._change(
            "waiting", f"Foretype has no model yet. It is waiting for you to allow the download of {download}."
        )

    def indexing(self, detail: str | None) -> None:
        """None means that the work is done."""
        if detail is None:
            self._indexing.end()
        else:
            self._indexing.show(detail)

    def warn(self, message: str) -> None:
        self._log(_WARNING, message)
        self._show(message, _WARNING)

    def tell(self, message: str) -> None:
        self._show(message, _INFO)

    def ready(self, model: str, notice: str) -> None:
        self._model = model
        self._change("ready", model)
        if notice and notice != self._notice:
            self.warn(notice)
        self._notice = notice

    def failed(self, message: str) -> None:
        self._change("error", message)
        if message != self._shown_failure:
            self._shown_failure = message
            self._show(message)

    def request_failed(self, message: str, *, is_passing: bool) -> None:
        """Other requests may succeed in between, so a message pops up only once, and never for a busy server."""
        self._request_failure = message
        self._change("error", message)
        if not is_passing and message not in self._shown_request_failures:
            self._shown_request_failures.add(message)
            self._show(message)

    def answered(self, model: str, notice: str) -> None:
        self._shown_failure = ""
        self.ready(model, notice)

    def focused(self, excluded: ExcludedFile | None) -> None:
        """Records the file that the user is now in. None stands for any file that is not excluded."""
        if excluded != self._excluded:
            self._excluded = excluded
            if self._state[0] == "ready":
                self._send_status()
            self._clear_request_failure()

    def closed(self, uri: str) -> None:
        if self._excluded is not None and self._excluded.uri == uri:
            self.focused(None)

    def excluded(self, reason: Exclusion) -> None:
        self._explain_silence(f"No suggestion (excluded): {_EXCLUSIONS[reason]}")

    def empty(self, reason: str) -> None:
        self._explain_silence(f"No suggestion ({reason}): {_REASONS[reason]}.")

    def suggested(self) -> None:
        self._explain_silence("")

    def _explain_silence(self, message: str) -> None:
        if message:
            self._log(_LOG, message)
        if self._transport.editor.options.silence_notifications and message != self._silence:
            self._editor.notify("foretype/silence", {"message": message})
        self._silence = message

    def _clear_request_failure(self) -> None:
        if self._state == ("error", self._request_failure):
            self._change("ready", self._model)

    def _change(self, state: str, detail: str) -> bool:
        if (state, detail) == self._state:
            return False
        self._state = (state, detail)
        if state != "loading":
            self._loading.end()
        self._log(_ERROR if state == "error" else _INFO, f"{state.capitalize()}: {detail}")
        self._send_status()
        return True

    def _send_status(self) -> None:
        """The server's own state comes first. Once it is ready, the status describes the user's current file."""
        state, message = self._state
        excluded = self._excluded if state == "ready" else None
        message = _EXCLUSIONS[excluded.reason] if excluded else message
        if self._transport.editor.is_copilot_plugin:
            kind = "Error" if state == "error" else "Inactive" if excluded else "Normal"
            text = "" if state == "ready" and not excluded else message
            self._editor.notify("didChangeStatus", {"kind": kind, "busy": state == "loading", "message": text})
            # copilot.lua reads only this older notification, which has no value for an excluded file.
            older = "InProgress" if state == "loading" else "Warning" if excluded else kind
            self._editor.notify("statusNotification", {"status": older, "message": text})
        if self._transport.editor.options.status_notifications:
            file = {"excluded": {"uri": excluded.uri, "reason": excluded.reason.value}} if excluded else {}
            download = {"download": self._download} if state == "waiting" else {}
            self._editor.notify("foretype/status", {"state": state, "message": message, **file, **download})

    def _show(self, message: str, kind: int = _ERROR) -> None:
        params = {"type": kind, "message": f"Foretype: {message}"}
        if self._transport.editor.is_copilot_plugin:  # These ignore `window/showMessage`.
            self._editor.send_request("window/showMessageRequest", params | {"actions": []})
        else:
            self._editor.notify("window/showMessage", params)

    def _log(self, kind: int, message: str) -> None:
        self._editor.notify("window/logMessage", {"type": kind, "message": message})
