"""A minimal editor that drives a real `foretype lsp` process."""

import sys
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pygls.client import JsonRPCClient

from ...protocol import ACCEPTED_EDIT, NEXT_EDIT_METHOD, REJECTED_EDIT
from ...syntax.changes import Change
from ...text import Point, utf16_length


@dataclass(frozen=True)
class Offer(Change):
    path: Path
    id: int


class Editor:
    def __init__(self, client: JsonRPCClient) -> None:
        self._server = client.protocol
        self.lines: dict[Path, list[str]] = {}
        self.times_ms: list[float] = []  # of the requests that got an offer
        self._versions: dict[Path, int] = {}

    def open(self, path: Path, lines: list[str]) -> None:
        self.lines[path], self._versions[path] = lines, 1
        self._server.notify("textDocument/didOpen", {"textDocument": self._id(path) | {"text": "\n".join(lines)}})

    def close(self, path: Path) -> None:
        self._server.notify("textDocument/didClose", {"textDocument": self._id(path)})
        del self.lines[path], self._versions[path]

    def replace(self, path: Path, start: Point, end: Point, text: str) -> Point:
        """Gives the end of the new text."""
        change = {"range": {"start": self._position(path, start), "end": self._position(path, end)}, "text": text}
        self._versions[path] += 1
        self._server.notify("textDocument/didChange", {"textDocument": self._id(path), "contentChanges": [change]})
        made = Change(start, end, text)
        self.lines[path][start[0] : end[0] + 1] = made.new_lines(self.lines[path])
        return made.new_end

    async def next_edit(self, path: Path, cursor: Point) -> Offer | None:
        params = {"textDocument": self._id(path), "position": self._position(path, cursor)}
        await self._server.send_request_async("checkStatus", {})  # The keystrokes are not part of the time.
        began = time.perf_counter()
        for edit in (await self._server.send_request_async(NEXT_EDIT_METHOD, params)).edits:
            self.times_ms.append(1000 * (time.perf_counter() - began))
            target = next(opened for opened in self.lines if opened.as_uri() == edit.textDocument.uri)
            start, end = self._point(target, edit.range.start), self._point(target, edit.range.end)
            return Offer(start, end, edit.text, target, edit.command.arguments[0])
        return None

    async def answer(self, offer: Offer, *, is_accepted: bool) -> None:
        params = {"command": ACCEPTED_EDIT if is_accepted else REJECTED_EDIT, "arguments": [offer.id]}
        await self._server.send_request_async("workspace/executeCommand", params)

    def _id(self, path: Path) -> dict[str, object]:
        return {"uri": path.as_uri(), "version": self._versions[path]}

    def _position(self, path: Path, point: Point) -> dict[str, int]:
        return {"line": point[0], "character": utf16_length(self.lines[path][point[0]][: point[1]])}

    def _point(self, path: Path, position: Any) -> Point:
        line = self.lines[path][position.line].encode("utf-16-le")
        return position.line, len(line[: 2 * position.character].decode("utf-16-le"))


@asynccontextmanager
async def started_editor(root: Path) -> AsyncIterator[Editor]:
    """It never sends `initialized`, which would have the language server find or start a model's server."""
    client = JsonRPCClient()
    await client.start_io(sys.executable, "-P", "-m", "foretype.cli.main", "lsp", "--no-index")
    try:
        options = {"warmOnOpen": False, "editsOtherFiles": True}
        await client.protocol.send_request_async(
            "initialize", {"rootUri": root.as_uri(), "initializationOptions": options}
        )
        yield Editor(client)
    finally:
        client.protocol.notify("exit", {})
        await client.stop()  # type: ignore[no-untyped-call]
