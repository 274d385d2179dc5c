"""Handles the non-standard methods that copilot.vim, copilot.lua and copilot.el call on Copilot's language server."""

import uuid
from functools import partial

from ...protocol import Suggestion
from ...text import Point, whole_characters
from .. import messages
from ..completer import Completer
from ..document import TextDocument
from ..status import StatusReporter
from ..transport import Transport
from .completions import Json, span

_USER = "local"


def add_copilot(transport: Transport, completer: Completer, reporter: StatusReporter, version: str) -> None:
    async def completions(params: messages.CopilotRequest, is_invoked: bool) -> Json:
        if (document := completer.begin(params.doc, is_invoked=is_invoked)) is None:
            return {"completions": []}
        cursor = document.point(params.doc.position)
        line = document.line(cursor[0])
        if whole_characters(line) != line:  # A completion rewrites its line, and JSON cannot carry a bad byte back.
            return {"completions": []}
        # copilot.lua reads a range in bytes when it accepts, so it would stop short of the end of any other line.
        query = completer.query(document, cursor, cursor, params.doc.indent, may_replace=line.isascii())
        suggestions = await completer.complete(query, is_invoked=is_invoked)
        return {"completions": [_completion(document, cursor, suggestion) for suggestion in suggestions]}

    def answer(result: object, _: messages.Params) -> object:
        return result

    def status(_: messages.Params) -> Json:
        # Any other status would have the plugin ask the user to sign in.
        return {"status": "OK", "user": _USER} | ({"message": reporter.problem} if reporter.problem else {})

    def accepted(_: messages.Params) -> str:
        completer.accepted()
        return "OK"

    transport.on("notifyAccepted", messages.Params, accepted)
    transport.on("checkStatus", messages.Params, status)
    transport.on_async("getCompletions", messages.CopilotRequest, partial(completions, is_invoked=False))
    transport.on_async("getCompletionsCycling", messages.CopilotRequest, partial(completions, is_invoked=True))
    fixed_answers: Json = {
        **{method: {"status": "AlreadySignedIn", "user": _USER} for method in ("signIn", "signInInitiate")},
        **dict.fromkeys(("notifyShown", "notifyRejected", "setEditorInfo"), "OK"),
        "getVersion": {"version": version},
        "copilot/models": [],
        "getPanelCompletions": {"solutionCountTarget": 0},
    }
    for method, result in fixed_answers.items():
        transport.on(method, messages.Params, partial(answer, result))


def _completion(document: TextDocument, cursor: Point, suggestion: Suggestion) -> Json:
    """Gives the whole line as it is to be, as Copilot does.

    copilot.lua drops the end of a one-line `text` as far as it matches the rest of the line, which it keeps instead.
    Without the rest in `text`, `len(items)` in `print(|)` would lose its bracket.
    """
    row, column = cursor
    line = document.line(row)
    if "\n" in suggestion.text and not line.isascii():
        line = line[:column]  # copilot.lua moves a range's end up to the cursor, so that end is right even in bytes.
    return {
        "uuid": str(uuid.uuid4()),
        "text": line[:column] + suggestion.text + line[column + len(suggestion.replaced) :],
        "displayText": suggestion.text,
        "range": span(document, (row, 0), (row, len(line))),
        "position": document.position(cursor),
    }
