"""Handles the non-standard methods that copilot.vim, copilot.lua and copilot.el call on Copilot's language server."""

import uuid
from functools import partial

from ...protocol import Suggestion
from ...text import Point, whole_characters
from .. import messages
from ..completion.completer import Completer, Request, Trigger
from ..document import TextDocument
from ..status import StatusReporter
from ..transport import Transport
from ..workspace import Workspace
from .completions import Json

_USER = "local"


def add_copilot(
    transport: Transport, workspace: Workspace, completer: Completer, reporter: StatusReporter, version: str
) -> None:
    async def completions(params: messages.CopilotRequest, trigger: Trigger) -> Json:
        document, plugin_info = workspace.documents.get(params.doc.uri), transport.editor.options.editor_plugin_info
        if document and not _can_rewrite_line(document, document.point(params.doc.position), plugin_info):
            return {"completions": []}
        request = Request(params.doc, params.doc.position, trigger, params.doc.indent, transport.editor.may_replace)
        if (found := await completer.complete(request)) is None:
            return {"completions": []}
        return {"completions": [_completion(found.query.document, found.end, each) for each in found.suggestions]}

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
    transport.on_async("getCompletions", messages.CopilotRequest, partial(completions, trigger=Trigger.TYPED))
    transport.on_async("getCompletionsCycling", messages.CopilotRequest, partial(completions, trigger=Trigger.INVOKED))
    fixed_answers: Json = {
        **{method: {"status": "AlreadySignedIn", "user": _USER} for method in ("signIn", "signInInitiate")},
        **dict.fromkeys(("notifyShown", "notifyRejected", "setEditorInfo"), "OK"),
        "getVersion": {"version": version},
        "copilot/models": [],
        "getPanelCompletions": {"solutionCountTarget": 0},
    }
    for method, result in fixed_answers.items():
        transport.on(method, messages.Params, partial(answer, result))


def _can_rewrite_line(document: TextDocument, cursor: Point, plugin_info: object) -> bool:
    """A completion rewrites its whole line, and JSON cannot carry a bad byte back."""
    line = document.lines[cursor[0]]
    return whole_characters(line) == line and (not line[cursor[1] :].strip() or _keeps_rest_of_line(plugin_info))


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
