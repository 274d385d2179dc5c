"""Tracks what the editor has open: folders, documents and notebooks."""

from dataclasses import replace

from ..context.chooser import ContextChooser, Place
from ..context.exclusions import Exclusion, FileFilter
from ..context.index.background import BackgroundIndexer
from ..context.secret_files import is_private_key
from ..context.source_file import SourceFile
from ..edits.log import EditLog
from ..languages.registry import language_of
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
        self.log = EditLog()
        self.revision = 0  # It goes up whenever a document opens, changes or closes.
        self._edits: list[tuple[str, int]] = []  # URI and row, the newest last
        self._revisions: dict[str, int] = {}  # the value of `revision` when each document last changed
        self._copies: dict[str, SourceFile] = {}  # of each document, for other threads to read
        self._choosers: dict[str, ContextChooser] = {}

    def open(self, item: DocumentItem) -> TextDocument:
        path = path_of(item.uri)
        language = language_of(item.language_id, path.name).name
        self.documents[item.uri] = TextDocument(item.uri, path, language, item.text, item.version)
        self._choosers.pop(item.uri, None)
        self.log.forget(item.uri)
        self._touch(item.uri)
        return self.documents[item.uri]

    def change(self, target: DocumentId, changes: list[Change]) -> list[int]:
        """Gives the row where each change began."""
        rows: list[int] = []
        if (document := self.documents.get(target.uri)) is None:
            return rows
        edits = []
        for change in changes:
            length = len(document.lines)
            if (row := document.change(change)) is not None:
                self._record_edit(target.uri, row, len(document.lines) - length)
                rows.append(row)
                edits.append(document.last_change)
        if rows:
            self.log.record(edits)
            if any("PRIVATE KEY" in line for edit in edits for line in edit.before):
                self.log.forget(target.uri)  # The file may be shared from now on, but its history must not be.
            self._touch(target.uri)
            if self.indexer is not None:
                self.indexer.keystroke()
        document.version = target.version
        return rows

    def close(self, uri: str) -> None:
        for by_uri in (self.documents, self._revisions, self._copies, self._choosers):
            by_uri.pop(uri, None)
        self._edits = [edit for edit in self._edits if edit[0] != uri]
        self.log.forget(uri)
        self.revision += 1
        self._share_copies()

    def splice_cells(self, uri: str, splice: CellSplice) -> None:
        cells = self.notebooks.setdefault(uri, [])
        cells[splice.start : splice.start + splice.delete_count] = [cell.document for cell in splice.cells]

    def exclusion(self, document: TextDocument) -> Exclusion | None:
        if language_of(document.language).holds_secrets or is_private_key(document.after((0, 0), 200)):
            return Exclusion.SECRET
        return self.file_filter.exclusion(document.path)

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

    def chooser(self, document: TextDocument) -> ContextChooser:
        if document.uri not in self._choosers:
            self._choosers[document.uri] = ContextChooser(
                self.file_filter, self.indexer.search if self.indexer else None
            )
        return self._choosers[document.uri]

    def place(self, document: TextDocument, point: Point) -> Place:
        """A notebook's earlier cells count as the top of the file."""
        earlier, others = self.earlier_cells(document).splitlines(keepends=True), self._others(document)
        own, row = self._copy(document), min(point[0], len(document.lines) - 1)
        own = replace(own, lines=(*earlier, *own.lines), edits=()) if earlier else own
        revision = frozenset(self._revisions[other.uri] for other in others)
        return Place(own, (len(earlier) + row, point[1]), list(map(self._copy, reversed(others))), revision)

    def snapshot(self, document: TextDocument) -> SourceFile:
        """Gives the same object until the document changes."""
        return self._copies[document.uri]

    def _copy(self, document: TextDocument) -> SourceFile:
        edits = tuple((age, row) for age, (uri, row) in enumerate(reversed(self._edits)) if uri == document.uri)
        copy = self._copies.get(document.uri) or _copy_of(document)  # It may have been closed meanwhile.
        return replace(copy, edits=edits) if edits else copy

    def _record_edit(self, uri: str, row: int, rows_added: int) -> None:
        """The earlier edits below this one move with their text."""
        moved = (
            (at_uri, max(row, at + rows_added) if at_uri == uri and at > row else at) for at_uri, at in self._edits
        )
        others = [edit for edit in moved if edit[0] != uri or abs(edit[1] - row) > _SAME_EDIT_ROWS]
        self._edits = [*others[1 - _RECENT_EDITS :], (uri, row)]

    def _others(self, document: TextDocument) -> list[TextDocument]:
        family = language_of(document.language).family_name
        others = (other for other in self.documents.values() if other.path != document.path)
        return [other for other in others if language_of(other.language).family_name == family]

    def _touch(self, uri: str) -> None:
        self.revision += 1
        self._revisions[uri] = self.revision
        self.documents[uri] = self.documents.pop(uri)
        self._copies[uri] = _copy_of(self.documents[uri])
        self._share_copies()

    def _share_copies(self) -> None:
        if self.indexer is not None:
            cells = {uri for cells in self.notebooks.values() for uri in cells}  # They all have their notebook's path.
            self.indexer.set_buffers([self._copies[uri] for uri in self.documents if uri not in cells])


def _copy_of(document: TextDocument) -> SourceFile:
    return SourceFile(document.path, document.language, tuple(document.lines))
