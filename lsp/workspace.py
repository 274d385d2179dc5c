"""Tracks what the editor has open: folders, documents and notebooks."""

from pathlib import Path

from ..context.chooser import Context, ContextChooser
from ..context.exclusions import MAX_FILE_BYTES, Exclusion, FileFilter
from ..context.index.background import BackgroundIndexer
from ..context.project import Place
from ..context.project_files import ProjectFiles
from ..edits.planner import Planner
from ..languages.registry import language_of
from ..masking.secret_files import is_private_key
from ..protocol import PREFIX_CHARS
from ..text import Point
from .document import TextDocument
from .messages import CellSplice, Change, DocumentId, DocumentItem
from .uris import path_of

_RECENT_EDITS = 8
_SAME_EDIT_ROWS = 10  # Edits this close together count as one.


class Workspace:
    def __init__(self, file_filter: FileFilter, indexer: BackgroundIndexer | None) -> None:
        self.file_filter, self.indexer = file_filter, indexer
        self.documents: dict[str, TextDocument] = {}  # the most recently used last
        self.notebooks: dict[str, list[str]] = {}  # the cells' URIs, in order
        self.planner = Planner()
        self.revision = 0  # It goes up whenever a document opens, changes or closes.
        self._edits: list[tuple[str, int]] = []  # URI and row, the newest last
        self._revisions: dict[str, int] = {}  # the value of `revision` when each document last changed
        self._choosers: dict[str, ContextChooser] = {}

    def open(self, item: DocumentItem) -> TextDocument:
        path = path_of(item.uri)
        language = language_of(item.language_id, path.name)
        if item.uri in self.documents:
            self.close(item.uri)
        self.documents[item.uri] = document = TextDocument(item.uri, path, language, item.text, item.version)
        self.planner.opened(document.name, document.lines)
        self._touch(item.uri)
        return document

    def change(self, target: DocumentId, changes: list[Change]) -> list[int]:
        """Gives the row where each change began."""
        if (document := self.documents.get(target.uri)) is None:
            return []
        made = []
        for change in changes:
            lines = document.lines
            made.append((document.change(change), lines))
        edits = [edit for edit, _ in made if edit.before != edit.after]
        for edit in edits:
            self._record_edit(target.uri, edit.row, len(edit.after) - len(edit.before))
        if edits:
            self.planner.record(made)
            if any("PRIVATE KEY" in line for edit in edits for line in edit.before):
                self.planner.forget(document.name)  # The file may be shared from now on, but its history must not be.
            self._touch(target.uri)
            if self.indexer is not None:
                self.indexer.keystroke()
        document.version = target.version
        return [change.range.start.line for change in changes if change.range and edits] or [edit.row for edit in edits]

    def close(self, uri: str) -> None:
        if (document := self.documents.get(uri)) is not None:
            self.planner.closed(document.name, document.lines)
        for by_uri in (self.documents, self._revisions, self._choosers):
            by_uri.pop(uri, None)
        self._edits = [edit for edit in self._edits if edit[0] != uri]
        self.revision += 1
        self._share_snapshots()

    def set_roots(self, roots: frozenset[Path]) -> None:
        self.file_filter.roots = roots
        self._share_snapshots()  # This wakes an idle indexer.

    def splice_cells(self, uri: str, splice: CellSplice) -> None:
        cells = self.notebooks.setdefault(uri, [])
        cells[splice.start : splice.start + splice.delete_count] = [cell.document for cell in splice.cells]

    def exclusion(self, document: TextDocument) -> Exclusion | None:
        if document.language.holds_secrets or is_private_key(document.after((0, 0), 200)):
            return Exclusion.SECRET
        return self.file_filter.exclusion(document.path)

    def is_usable(self, document: TextDocument) -> bool:
        """Tells whether a plan may have places in it."""
        return self.exclusion(document) is None and document.size <= MAX_FILE_BYTES

    def named(self, name: str) -> TextDocument | None:
        return next((document for document in reversed(self.documents.values()) if document.name == name), None)

    def project_files(self, current: TextDocument) -> ProjectFiles:
        opened = {file.path: file.snapshot for file in self.documents.values() if file.name != file.uri}
        return ProjectFiles(self.file_filter, self.indexer.search if self.indexer else None, opened, current.path)

    def earlier_cells(self, document: TextDocument) -> str:
        """Gives the code of the notebook cells above this one, or "" if the document is not a cell."""
        cells = next((cells for cells in self.notebooks.values() if document.uri in cells), [document.uri])
        texts: list[str] = []
        for uri in reversed(cells[: cells.index(document.uri)]):
            if (cell := self.documents.get(uri)) and cell.language == document.language:
                end = (len(cell.lines) - 1, len(cell.lines[-1]))
                texts.append(cell.before(end, PREFIX_CHARS).rstrip())
                if sum(map(len, texts)) > PREFIX_CHARS:
                    break
        return "".join(f"{text}\n\n" for text in reversed(texts) if text)

    async def context(self, document: TextDocument, point: Point) -> Context:
        """Gives the context for a keystroke, without waiting for a search."""
        return await self._chooser(document).context(self._place(document, point), waits=False)

    async def new_context(self, document: TextDocument, point: Point) -> Context:
        """Searches the project. Keystrokes go on using the old context until `keep_context` is given this one."""
        return await self._chooser(document).search(self._place(document, point))

    def keep_context(self, document: TextDocument, context: Context) -> None:
        self._chooser(document).keep(context)

    def _chooser(self, document: TextDocument) -> ContextChooser:
        if document.uri not in self._choosers:
            index = self.indexer.search if self.indexer else None
            self._choosers[document.uri] = ContextChooser(self.file_filter, index)
        return self._choosers[document.uri]

    def _place(self, document: TextDocument, point: Point) -> Place:
        """A notebook's earlier cells count as the top of the file."""
        earlier, others = self.earlier_cells(document).split("\n")[:-1], self._others(document)
        own, row = document.snapshot, min(point[0], len(document.lines) - 1)
        files = {other.uri: other.snapshot for other in reversed(others)}
        edited = files if earlier else files | {document.uri: own}
        return Place(
            own.with_lines((*earlier, *own.lines)) if earlier else own,
            (len(earlier) + row, point[1]),
            list(files.values()),
            frozenset(self._revisions[uri] for uri in files),
            [(edited[uri], at) for uri, at in reversed(self._edits) if uri in edited],
        )

    def _record_edit(self, uri: str, row: int, rows_added: int) -> None:
        """The earlier edits below this one move with their text."""
        moved = (
            (at_uri, max(row, at + rows_added) if at_uri == uri and at > row else at) for at_uri, at in self._edits
        )
        others = [edit for edit in moved if edit[0] != uri or abs(edit[1] - row) > _SAME_EDIT_ROWS]
        self._edits = [*others[1 - _RECENT_EDITS :], (uri, row)]

    def _others(self, document: TextDocument) -> list[TextDocument]:
        family = document.language.family_name
        others = (other for other in self.documents.values() if other.path != document.path)
        return [other for other in others if other.language.family_name == family]

    def _touch(self, uri: str) -> None:
        self.revision += 1
        self._revisions[uri] = self.revision
        self.documents[uri] = self.documents.pop(uri)
        self._share_snapshots()

    def _share_snapshots(self) -> None:
        if self.indexer is not None:
            cells = {uri for cells in self.notebooks.values() for uri in cells}  # They all have their notebook's path.
            self.indexer.set_buffers([file.snapshot for uri, file in self.documents.items() if uri not in cells])
