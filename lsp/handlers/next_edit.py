"""Handles Copilot's request for the next edit, and the commands that accept, skip or dismiss one."""

from ...edits.plan import Place
from ...protocol import ACCEPTED_EDIT, DISMISSED_PLAN, NEXT_EDIT_METHOD, REJECTED_EDIT
from ...syntax.snapshot import Snapshot
from .. import messages
from ..next_edits import NextEdits
from ..transport import Transport
from ..workspace import Workspace
from .completions import Json, versioned_edit


def add_next_edit(transport: Transport, workspace: Workspace, next_edits: NextEdits) -> None:
    def edit_of(place: Place) -> Json:
        if (target := workspace.named(place.file)) is not None:
            return versioned_edit(target, target.version, place.start, place.end, place.text)
        return _closed_edit(workspace.planner.plan.closed[place.file], place)

    def step_of(place: Place) -> Json:
        more = {"kind": place.kind} if place.kind in ("blank", "import") else {}
        return edit_of(place) | more | ({"title": place.title} if place.title else {})

    async def next_edit(params: messages.NextEditRequest) -> Json:
        """It always gives a list, because copilot-lsp fails on null and displays errors."""
        document = workspace.documents.get(params.text_document.uri)
        if document is None or 0 < params.text_document.version < document.version:
            return {"edits": []}
        offer = await next_edits.offer(document, document.point(params.position), rules_only=params.rules_only)
        if offer is None:
            return {"edits": []}
        command = {"title": "Accept the edit", "command": ACCEPTED_EDIT, "arguments": [offer.id]}
        reply: Json = {"edits": [edit_of(offer.places[0]) | {"command": command}]}
        if next_edits.shows_plans:
            total = offer.number + len(offer.places) - 1
            reply["plan"] = {"number": offer.number, "total": total, "remaining": list(map(step_of, offer.places))}
        return reply

    transport.on_async(NEXT_EDIT_METHOD, messages.NextEditRequest, next_edit)
    transport.on("textDocument/didShowInlineEdit", messages.Params, lambda _: None)
    transport.on("foretype/problems", messages.Problems, next_edits.fixes.reported)
    transport.on_command(ACCEPTED_EDIT, next_edits.accepted)
    transport.on_command(REJECTED_EDIT, next_edits.skip)
    transport.on_command(DISMISSED_PLAN, lambda _: workspace.planner.dismiss())


def _closed_edit(file: Snapshot, place: Place) -> Json:
    """A file that is not open has no version, so the edit holds only while its rows read as `lines`."""
    ends = {"start": place.start, "end": place.end}
    return {
        "textDocument": {"uri": file.path.as_uri()},
        "range": {side: {"line": point[0], "character": file.utf16_column(point)} for side, point in ends.items()},
        "text": place.text,
        "lines": file.lines[place.start[0] : place.end[0] + 1],
    }
