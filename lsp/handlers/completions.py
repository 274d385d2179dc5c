"""Handles LSP's two ways to offer a completion: as ghost text (inline), and as an entry in the completion menu."""

import re
from dataclasses import replace
from typing import Any

from ...protocol import Suggestion
from ...text import Point, whole_characters
from .. import messages
from ..completer import Completer
from ..document import TextDocument
from ..next_edits import NextEdits
from ..status import StatusReporter
from ..transport import Transport

Json = dict[str, Any]

ACCEPTED = "foretype.accepted"
TOGGLE_ASK_ONLY = "foretype.toggleAskOnly"

_LINE_CHARS = 200
_EDGE = re.compile("[\n\ufffd]")  # Where we have U+FFFD, the editor may have a byte that is not UTF-8.
_INVOKED = 1  # InlineCompletionTriggerKind.Invoked
_AS_IS = 1  # InsertTextMode.asIs: the editor must not indent the text again.


def add_inline(transport: Transport, completer: Completer, next_edits: NextEdits, reporter: StatusReporter) -> None:
    async def inline(params: messages.InlineRequest) -> Json:
        context = params.context or messages.InlineContext()
        is_invoked = context.trigger_kind == _INVOKED
        if (document := completer.begin(params.text_document, is_invoked=is_invoked)) is None:
            return {"items": []}
        cursor = document.point(params.position)
        version = document.version
        if not is_invoked and (await next_edits.holds_ghost_text(document, cursor) or document.version != version):
            return {"items": []}
        start, end, entry = _selected(document, cursor, context.selected_completion_info)
        indent = params.formatting_options.indent if params.formatting_options else None
        may_replace = start == end and not entry  # An item that extends a menu's entry must have that entry's range.
        query = completer.query(document, start, end, indent, may_replace=may_replace).after(entry)
        before = _EDGE.split(query.prefix[-_LINE_CHARS:])[-1]

        def item(suggestion: Suggestion) -> Json:
            if query.may_replace and not suggestion.replaced and suggestion.text.endswith("\n"):
                # copilot.vim drops a final line break, and would join the rest of the line to the last line of code.
                suggestion = Suggestion(text=suggestion.text + query.rest, replaced=query.rest)
            # The command carries the line around the range, so that a plugin can tell when a suggestion is stale.
            after = _EDGE.split(query.suffix.removeprefix(suggestion.replaced)[:_LINE_CHARS])[0]
            made = {"before": before, "after": after} | suggestion.model_dump(include={"confidence"}, exclude_none=True)
            return {
                "insertText": entry + suggestion.text,
                "range": span(document, start, (end[0], end[1] + len(suggestion.replaced))),
                "command": {"title": "Accept", "command": ACCEPTED, "arguments": [made]},
            }

        return {"items": list(map(item, await completer.complete(query, is_invoked=is_invoked, prefetches=not entry)))}

    def toggle_ask_only(_: object) -> None:
        completer.toggle_ask_only()
        reporter.tell(f"Suggestions now appear {'only when you ask' if completer.is_ask_only else 'as you type'}.")

    transport.on_command(TOGGLE_ASK_ONLY, toggle_ask_only)
    transport.on_async("textDocument/inlineCompletion", messages.InlineRequest, inline)
    transport.on_command(ACCEPTED, lambda _: completer.acceptances.accepted())


def add_menu(transport: Transport, completer: Completer) -> None:
    async def menu(params: messages.AtCursor) -> Json:
        if (document := completer.begin(params.text_document)) is None:
            return {"isIncomplete": False, "items": []}
        row, column = cursor = document.point(params.position)
        # A menu keeps only the entries that begin with the word being typed.
        word = re.findall(r"\w*$", document.lines[row][max(0, column - 100) : column])[0]
        suggestions = await completer.complete(replace(completer.query(document, cursor, cursor), is_inline=False))
        edits = [word + one.text for one in suggestions if not one.text.startswith("\n") or not word]
        items = [
            {
                "label": text.strip().partition("\n")[0],
                "detail": "Foretype",
                "filterText": text.partition("\n")[0] or text.strip(),
                "insertTextMode": _AS_IS,
                "textEdit": {"range": span(document, (row, column - len(word)), cursor), "newText": text},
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


def _selected(document: TextDocument, cursor: Point, entry: messages.Selected | None) -> tuple[Point, Point, str]:
    """Gives the range and text of the entry selected in the completion menu, which a suggestion must extend."""
    if entry is not None and not {"\n", "\r"} & set(entry.text):
        start, end = document.point(entry.range.start), document.point(entry.range.end)
        if start[0] == end[0] and start <= cursor <= end:
            return start, end, whole_characters(entry.text)
    return cursor, cursor, ""
