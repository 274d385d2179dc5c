"""Tracks what the editor has open: folders, documents and notebooks."""

from dataclasses import replace
from weakref import WeakKeyDictionary

from ..context.exclusions import Exclusion, FileFilter
from ..context.imports import HEAD_LINES, imports_of
from ..context.secret_files import is_private_key
from ..context.snippet_cache import SnippetCache, SnippetKey, Sources
from ..context.snippets import SourceFile
from ..languages.registry import language_of
from ..protocol import PREFIX_CHARS, ContextSnippet
from .document import TextDocument
from .messages import CellSplice, Change, DocumentId, DocumentItem
from .uris import path_of

_RECENT_EDITS = 8
_SAME_EDIT_ROWS = 10  # Edits this close together count as one.


class Workspace:
    def __init__(self) -> None:
        self.file_filter = FileFilter()
        self.documents: dict[str, TextDocument] = {}  # the most recently used last
        self.notebooks: dict[str, list[str]] = {}  # the cells' URIs, in order
        self._edits: list[tuple[str, int]] = []  # URI and row, the newest last
        self._revisions: dict[str, int] = {}  # the value of `_clock` when each document last changed
        self._clock = 0
        self._snippet_caches: WeakKeyDictionary[TextDocument, SnippetCache] = WeakKeyDictionary()

    def open(self, item: DocumentItem) -> TextDocument:
        path = path_of(item.uri)
        language = language_of(item.language_id, path.name).name
        self.documents[item.uri] = TextDocument(item.uri, path, language, item.text, item.version)
        self._touch(item.uri)
        return self.documents[item.uri]

    def change(self, target: DocumentId, changes: list[Change]) -> list[int]:
        """Gives the row where each change began."""
        rows: list[int] = []
        if (document := self.documents.get(target.uri)) is None:
            return rows
        for change in changes:
            if (row := document.change(change)) is None:
                continue
            others = [edit for edit in self._edits if edit[0] != target.uri or abs(edit[1] - row) > _SAME_EDIT_ROWS]
            self._edits = [*others[1 - _RECENT_EDITS :], (target.uri, row)]
            rows.append(row)
            self._touch(target.uri)
        document.version = target.version
        return rows

    def close(self, uri: str) -> None:
        self.documents.pop(uri, None)
        self._revisions.pop(uri, None)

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

    async def snippets(self, document: TextDocument, row: int, *, checks_disk: bool = True) -> list[ContextSnippet]:
        """Gives the snippets for a cursor on `row`. A notebook's earlier cells count as the top of the file."""
        earlier, others = self.earlier_cells(document).splitlines(keepends=True), self._others(document)
        # The cursor's line is left out, because a half-typed import would change the snippets at every keystroke.
        head = earlier + [line for at, line in enumerate(document.lines[:HEAD_LINES]) if at != row]
        revision = frozenset(self._revisions[other.uri] for other in others)

        def sources() -> Sources:
            own = self._source(document)
            own = replace(own, lines=(*earlier, *own.lines), edits=()) if earlier else own
            return own, row + len(earlier), [self._source(other) for other in reversed(self._others(document))]

        cache = self._snippet_caches.setdefault(document, SnippetCache(document.path, self.file_filter))
        key = SnippetKey(revision, row, frozenset(imports_of(document.language, head)))
        return await cache.get(key, sources, checks_disk)

    def _source(self, document: TextDocument) -> SourceFile:
        """Makes a copy that another thread may read."""
        edits = tuple((age, row) for age, (uri, row) in enumerate(reversed(self._edits)) if uri == document.uri)
        return SourceFile(document.path, document.language, tuple(document.lines), edits)

    def _others(self, document: TextDocument) -> list[TextDocument]:
        family = language_of(document.language).family_name
        others = (other for other in self.documents.values() if other.path != document.path)
        return [other for other in others if language_of(other.language).family_name == family]

    def _touch(self, uri: str) -> None:
        self._clock += 1
        self._revisions[uri] = self._clock
        self.documents[uri] = self.documents.pop(uri)
