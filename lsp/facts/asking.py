"""Puts a question to the editor's other language servers. The editor only passes it on, and the answer back."""

import asyncio
from collections.abc import Coroutine
from typing import Any

from pydantic import ValidationError
from pygls.protocol import JsonRPCProtocol

from ...syntax.snapshot import Snapshot
from ...text import Point
from .. import messages
from ..document import TextDocument

ASK_METHOD, PLAN_CHANGED = "foretype/ask", "foretype/planChanged"

_PATIENCE_S = 60  # A server that has just started may take this long to read a large project.


class Asker:
    def __init__(self, editor: JsonRPCProtocol) -> None:
        self.is_possible = False  # Only our own editor code passes questions on.
        self._editor = editor
        self._tasks: set[asyncio.Task[None]] = set()

    def start(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return task

    async def ask(
        self, method: str, document: TextDocument, version: int, file: Snapshot, point: Point
    ) -> messages.Answer | None:
        """Asks the document's servers about a point in any file, unless the document is past that version."""
        uri = document.uri if file.path == document.path else file.path.as_uri()
        params = {
            "method": f"textDocument/{method}",
            "textDocument": {"uri": document.uri, "version": version},
            "uri": uri,
            "position": {"line": point[0], "character": file.utf16_column(point)},
        }
        reply = asyncio.ensure_future(self._editor.send_request_async(ASK_METHOD, params))
        await asyncio.wait([reply], timeout=_PATIENCE_S)  # Cancelling it would make pygls fail on a later answer.
        try:
            return messages.Answer.model_validate(reply.result()) if reply.done() else None
        except ValidationError:  # That includes an error, and an editor that has no other server to ask.
            return None

    def announce(self) -> None:
        """Has the editor ask for the plan again."""
        self._editor.notify(PLAN_CHANGED, {})


def point_in(file: Snapshot, position: messages.Position, encoding: str) -> Point:
    """Gives the nearest valid point."""
    row, column = position.line, position.character
    if encoding == "utf-16" or row >= len(file.lines):
        return file.point_from_utf16(row, column)
    return file.point_from_bytes(row, column) if encoding == "utf-8" else (row, min(column, len(file.lines[row])))
