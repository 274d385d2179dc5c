"""Handles LSP's two ways to offer a completion: as ghost text (inline), and as an entry in the completion menu."""

import re
from typing import Any

from ...protocol import Suggestion
from ...text import Point
from .. import messages
from ..completion.completer import Completer, Completion, Request, Trigger
from ..document import TextDocument
from ..status import StatusReporter
from ..transport import Transport

Json = dict[str, Any]

ACCEPTED = "foretype.accepted"
TOGGLE_ASK_ONLY = "foretype.toggleAskOnly"

_LINE_CHARS = 200
_EDGE = re.compile("[\n\ufffd]")  # Where we have U+FFFD, the editor may have a byte that is not UTF-8.
_INVOKED = 1  # InlineCompletionTriggerKind.Invoked
_AS_IS = 1  # InsertTextMode.asIs: the editor must not indent the text again.


def add_inline(transport: Transport, completer: Completer, reporter: StatusReporter) -> None:
    async def inline(params: messages.InlineRequest) -> Json:
        context = params.context or messages.InlineContext()
        request = Request(
            params.text_document,
            params.position,
            Trigger.INVOKED if context.trigger_kind == _INVOKED else Trigger.TYPED,
            params.formatting_options.indent if params.formatting_options else None,
            transport.editor.may_replace,
            context.selected_completion_info,
        )
        if (completion := await completer.complete(request)) is None:
            return {"items": []}
        return {"items": [_inline_item(completion, suggestion) for suggestion in completion.suggestions]}

    def toggle_ask_only(_: object) -> None:
        completer.toggle_mode()
        reporter.tell(f"Suggestions now appear {completer.mode.value}.")

    transport.on_command(TOGGLE_ASK_ONLY, toggle_ask_only)
    transport.on_async("textDocument/inlineCompletion", messages.InlineRequest, inline)
    transport.on_command(ACCEPTED, lambda _: completer.acceptances.accepted())


def add_menu(transport: Transport, completer: Completer) -> None:
    async def menu(params: messages.AtCursor) -> Json:
        completion = await completer.complete(Request(params.text_document, params.position, Trigger.MENU))
        if completion is None:
            return {"isIncomplete": True, "items": []}
        document, (row, column) = completion.query.document, completion.end
        # A menu keeps only the entries that begin with the word being typed.
        word = re.findall(r"\w*$", document.lines[row][max(0, column - 100) : column])[0]
        texts = [suggestion.text for suggestion in completion.suggestions]
        edits = [word + text for text in texts if not (word and text.startswith("\n"))]
        items = [
            {
                "label": text.strip().partition("\n")[0],
                "detail": "Foretype",
                "filterText": text.partition("\n")[0] or text.strip(),
                "insertTextMode": _AS_IS,
                "textEdit": {"range": span(document, (row, column - len(word)), (row, column)), "newText": text},
            }
            for text in edits
        ]
        return {"isIncomplete": True, "items": items}

    transport.on_async("textDocument/completion", messages.AtCursor, menu)


def span(document: TextDocument, start: Point, end: Point) -> Json:
    return {"start": document.position(start), "end": document.position(end)}


def versioned_edit(document: TextDocument, version: int, start: Point, end: Point, text: str) -> Json:
    """Describes a change that the editor may apply only to this version. `text` has LF line ends."""
    return {
        "textDocument": {"uri": document.uri, "version": version},
        "range": span(document, start, end),
        "text": document.with_own_line_ends(text),
    }


def _inline_item(completion: Completion, suggestion: Suggestion) -> Json:
    query, (row, column) = completion.query, completion.end
    if query.may_replace and not suggestion.replaced and suggestion.text.endswith("\n"):
        # copilot.vim drops a final line break, and would join the rest of the line to the last line of code.
        suggestion = Suggestion(text=suggestion.text + query.rest, replaced=query.rest)
    # The command carries the line around the range, so that a plugin can tell when a suggestion is stale.
    before = _EDGE.split(query.prefix[-_LINE_CHARS:])[-1]
    after = _EDGE.split(query.suffix.removeprefix(suggestion.replaced)[:_LINE_CHARS])[0]
    made = {"before": before, "after": after} | suggestion.model_dump(include={"confidence"}, exclude_none=True)
    return {
        "insertText": completion.entry + suggestion.text,
        "range": span(query.document, completion.start, (row, column + len(suggestion.replaced))),
        "command": {"title": "Accept", "command": ACCEPTED, "arguments": [made]},
    }
