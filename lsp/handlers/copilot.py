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
from .completions import Json

_USER = "local"


def add_copilot(transport: Transport, completer: Completer, reporter: StatusReporter, version: str) -> None:
    async def completions(params: messages.CopilotRequest, is_invoked: bool) -> Json:
        if (document := completer.begin(params.doc, is_invoked=is_invoked)) is None:
            return {"completions": []}
        cursor = document.point(params.doc.position)
        line = document.lines[cursor[0]]
        if whole_characters(line) != line:  # A completion rewrites its line, and JSON cannot carry a bad byte back.
            return {"completions": []}
        if line[cursor[1] :].strip() and not _keeps_rest_of_line(reporter.plugin_info):
            return {"completions": []}
        query = completer.query(document, cursor, cursor, params.doc.indent, may_replace=True)
        suggestions = await completer.complete(query, is_invoked=is_invoked)
        return {"completions": [_completion(document, cursor, suggestion) for suggestion in suggestions]}

    def answer(result: object, _: messages.Params) -> object:
        return result

    def status(_: messages.Params) -> Json:
        # Any other status would have the plugin ask the user to sign in.
        return {"status": "OK", "user": _USER} | ({"message": reporter.problem} if reporter.problem else {})

    def accepted(_: messages.Params) -> str:
        completer.acceptances.accepted()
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


def _keeps_rest_of_line(plugin_info: object) -> bool:
    """Tells whether the plugin is known to leave the text after the cursor alone when it accepts part of a completion.

    copilot.lua does not. It writes the accepted word over as many bytes of the line, so that `items` in `len(|))`
    leaves `len(items`. It computes that range itself, and no form of completion prevents it.
    """
    name = plugin_info.get("name") if isinstance(plugin_info, dict) else None
    return isinstance(name, str) and "lua" not in name.lower()


def _completion(document: TextDocument, cursor: Point, suggestion: Suggestion) -> Json:
    """Gives the whole line as it is to be, as Copilot does."""
    row, column = cursor
    line = document.lines[row]
    return {
        "uuid": str(uuid.uuid4()),
        "text": line[:column] + suggestion.text + line[column + len(suggestion.replaced) :],
        "displayText": suggestion.text,
        "range": {"start": document.position((row, 0)), "end": document.position((row, len(line)))},
        "position": document.position(cursor),
    }
