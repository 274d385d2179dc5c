"""Handles the non-standard methods that copilot.vim, copilot.lua and copilot.el call on Copilot's language server."""

import uuid
from functools import partial

from ...text import whole_characters
from .. import messages
from ..completer import Completer
from ..status import StatusReporter
from ..transport import Transport
from .completions import Json, span

_USER = "local"


def add_copilot(transport: Transport, completer: Completer, reporter: StatusReporter, version: str) -> None:
    async def completions(params: messages.CopilotRequest, is_invoked: bool) -> Json:
        if (document := completer.begin(params.doc, is_invoked=is_invoked)) is None:
            return {"completions": []}
        row, column = cursor = document.point(params.doc.position)
        query = completer.query(document, cursor, cursor, params.doc.indent)
        texts = await completer.complete(query, is_invoked=is_invoked)
        shared = {"range": span(document, (row, 0), cursor), "position": document.position(cursor)}
        head = whole_characters(document.line(row)[:column])
        items = [{"uuid": str(uuid.uuid4()), "text": head + text, "displayText": text, **shared} for text in texts]
        return {"completions": items}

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
