"""Handles Copilot's request for the next edit, and the commands that accept or reject one."""

from ...protocol import ACCEPTED_EDIT, NEXT_EDIT_METHOD, REJECTED_EDIT
from .. import messages
from ..next_edits import NextEdits
from ..transport import Transport
from ..workspace import Workspace
from .completions import Json, span


def add_next_edit(transport: Transport, workspace: Workspace, next_edits: NextEdits) -> None:
    async def next_edit(params: messages.AtCursor) -> Json:
        """It always gives a list, because copilot-lsp fails on null and displays errors."""
        document = workspace.documents.get(params.text_document.uri)
        if document is None or 0 < params.text_document.version < document.version:
            return {"edits": []}
        if (offer := await next_edits.offer(document, document.point(params.position))) is None:
            return {"edits": []}
        target, replacement = offer.document, offer.replacement
        edit = {
            "textDocument": {"uri": target.uri, "version": target.version},
            "range": span(target, replacement.start, replacement.end),
            "text": target.with_own_line_ends(replacement.text),
            "command": {"title": "Accept the edit", "command": ACCEPTED_EDIT, "arguments": [offer.id]},
        }
        return {"edits": [edit]}

    transport.on_async(NEXT_EDIT_METHOD, messages.AtCursor, next_edit)
    transport.on("textDocument/didShowInlineEdit", messages.Params, lambda _: None)
    transport.on_command(ACCEPTED_EDIT, next_edits.accepted)
    transport.on_command(REJECTED_EDIT, next_edits.rejected)
