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
_TYPING_ROOM = 1000  # A range that ends this far past its line also covers what the user types before accepting.


def add_copilot(transport: Transport, completer: Completer, reporter: StatusReporter, version: str) -> None:
    async def completions(params: messages.CopilotRequest, is_invoked: bool) -> Json:
        if (document := completer.begin(params.doc, is_invoked=is_invoked)) is None:
            return {"completions": []}
        cursor = document.point(params.doc.position)
        line = document.lines[cursor[0]]
        if whole_characters(line) != line:  # A completion rewrites its line, and JSON cannot carry a bad byte back.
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
    """Gives the whole line as it is to be, as Copilot does, in a form that copilot.lua cannot damage.

    Each time it draws a `displayText` of one line, copilot.lua trims from `text` the bytes that end the rest of the
    line too, and shortens the range by as many. Drawn twice in `print(|)`, `len(items)` would lose its own bracket.
    It reads the range in bytes, and moves its end up to the cursor, but no further when the user types on.
    """
    row, column = cursor
    line = document.lines[row]
    text = line[:column] + suggestion.text + line[column + len(suggestion.replaced) :]
    shown, end = suggestion.text, document.position((row, len(line)))
    if (rest := line[column:].encode()) and ("\n" in shown or not _is_trimmed_once(text.encode(), rest)):
        end = {"line": row, "character": len(line.encode()) + _TYPING_ROOM}  # LSP reads this as the end of the line.
        if "\n" not in shown and text.encode().endswith(rest[-1:]):
            shown += "\n"  # This stops the trimming. It is drawn as an empty line, and is never inserted.
    return {
        "uuid": str(uuid.uuid4()),
        "text": text,
        "displayText": shown,
        "range": {"start": document.position((row, 0)), "end": end},
        "position": document.position(cursor),
    }


def _is_trimmed_once(text: bytes, rest: bytes) -> bool:
    """Tells whether copilot.lua would trim all of `rest` from the text, and nothing more when it draws it again."""
    return text.endswith(rest) and not text.removesuffix(rest).endswith(rest[-1:])
