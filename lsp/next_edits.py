"""Decides on the next edit for an editor: by the rules if they have one, and otherwise by the next-edit model."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from itertools import count

from ..context.exclusions import MAX_FILE_BYTES, is_shareable
from ..edits.log import Edit
from ..edits.model_edits import offer_from, region_request
from ..edits.parsed_file import ParsedFile, Replacement
from ..edits.predictor import Predictor
from ..text import Point, whole_characters
from .client.connection import Connection
from .document import TextDocument
from .workspace import Workspace

_MAX_FILES = 20  # the most recently edited or opened


@dataclass(frozen=True)
class EditOffer:
    id: int
    document: TextDocument
    replacement: Replacement
    edit: Edit
    revision: int  # the workspace's


class NextEdits:
    def __init__(self, workspace: Workspace, connection: Connection) -> None:
        self.may_leave_file = False  # Most clients apply an offer to the current file, whatever it names.
        self._workspace, self._connection = workspace, connection
        self._thread = ThreadPoolExecutor(
            1
        )  # Grey text does not wait for a parse, and no tree is shared by two threads.
        self._files: dict[str, tuple[object, ParsedFile]] = {}  # by URI, with the copy that each was made from
        self._ids = count(1)
        self._offer: EditOffer | None = None
        self._silent_at = -1  # After a rejection, nothing is offered until this revision has passed.
        self._request: asyncio.Task[object] | None = None

    async def offer(self, document: TextDocument, cursor: Point) -> EditOffer | None:
        """A newer request or any edit ends the wait, and this one then gives None."""
        workspace, revision = self._workspace, self._workspace.revision
        self.cancel()
        if not workspace.log.edits or revision == self._silent_at or not (files := self._open_files(document)):
            return None
        predictor = Predictor(workspace.log.edits, workspace.log.declined, files)
        self._request = request = asyncio.create_task(self._predict(predictor, cursor))
        try:
            await asyncio.wait([request])
        finally:
            request.cancel()
        if request.cancelled() or workspace.revision != revision or (found := request.result()) is None:
            return None
        edit = next(file for file in files if file.name == found.file).as_edit(found)
        self._offer = EditOffer(next(self._ids), workspace.documents[found.file], found, edit, revision)
        return self._offer

    def cancel(self) -> None:
        if self._request is not None:
            self._request.cancel()

    def accepted(self, offer_id: object) -> None:
        """The change itself arrives as any other does, and the log takes it as one more example."""
        if self._offer is not None and self._offer.id == offer_id:
            self._offer = None

    def rejected(self, offer_id: object) -> None:
        if (offer := self._offer) is not None and offer.id == offer_id and offer.revision == self._workspace.revision:
            self._workspace.log.decline(offer.edit)
            self._offer, self._silent_at = None, offer.revision

    async def _predict(self, predictor: Predictor, cursor: Point) -> Replacement | None:
        on_thread = partial(asyncio.get_running_loop().run_in_executor, self._thread)
        found = await on_thread(partial(predictor.next_edit, cursor, may_leave_file=self.may_leave_file))
        if found is not None or not self._connection.has_edit_model:
            return found
        documents, name = self._workspace.documents, self._workspace.file_filter.name
        shareable = (file for file in predictor.files if is_shareable("\n".join(file.lines)))
        paths = {file.name: whole_characters(name(documents[file.name].path)) for file in shareable}
        region = region_request(predictor, cursor, paths) if predictor.files[0].name in paths else None
        text = region and await self._connection.rewrite_region(region)
        return await on_thread(partial(offer_from, predictor, cursor, text)) if text else None

    def _open_files(self, current: TextDocument) -> list[ParsedFile]:
        """Gives the current file and then the others that are not excluded, or nothing if the current one is."""
        others = [one for one in reversed(self._workspace.documents.values()) if one is not current]
        allowed = [one for one in (current, *others[:_MAX_FILES]) if self._workspace.exclusion(one) is None]
        self._files = {one.uri: kept for one in allowed if (kept := self._parsed(one))}
        return [file for _, file in self._files.values()] if current.uri in self._files else []

    def _parsed(self, document: TextDocument) -> tuple[object, ParsedFile] | None:
        copy, (kept_copy, earlier) = document.snapshot, self._files.get(document.uri, (None, None))
        if earlier is not None and copy is kept_copy:
            return copy, earlier
        if sum(map(len, copy.lines)) > MAX_FILE_BYTES:
            return None
        return copy, ParsedFile(document.uri, document.language, copy.lines, earlier)
