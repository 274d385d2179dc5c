"""What the editor has open: folders, documents and notebooks."""

from dataclasses import replace
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

from ..context.exclusions import FileFilter, is_key
from ..context.snippets import SourceFile
from ..grammars import language_of
from ..protocol import PREFIX_CHARS
from .document import TextDocument
from .messages import CellSplice, Change, DocumentId, DocumentItem

_RECENT_EDITS = 8
_SAME_EDIT_ROWS = 10


class Workspace:
    def __init__(self) -> None:
        self.file_filter = FileFilter()
        self.documents: dict[str, TextDocument] = {}  # the most recently used last
        self.notebooks: dict[str, list[str]] = {}  # the cells' URIs, in order
        self._edits: list[tuple[str, int]] = []  # URI and row, the newest last
        self._stamps: dict[str, int] = {}
        self._clock = 0

    def open(self, item: DocumentItem) -> TextDocument:
        path = path_of(item.uri)
        language = language_of(item.language_id, path.name)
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
        self._stamps.pop(uri, None)

    def splice_cells(self, uri: str, splice: CellSplice) -> None:
        cells = self.notebooks.setdefault(uri, [])
        cells[splice.start : splice.start + splice.delete_count] = [cell.document for cell in splice.cells]

    def allows(self, document: TextDocument) -> bool:
        if document.language == "dotenv" or is_key(document.after((0, 0), 200)):
            return False
        return self.file_filter.allows(document.path)

    def earlier_cells(self, document: TextDocument) -> str:
        """The code that runs before a notebook's cell."""
        cells = next((cells for cells in self.notebooks.values() if document.uri in cells), [document.uri])
        texts: list[str] = []
        for uri in reversed(cells[: cells.index(document.uri)]):
            if (cell := self.documents.get(uri)) and cell.language == document.language:
                end = (len(cell.lines) - 1, len(cell.lines[-1]))
                texts.append(cell.before(end, PREFIX_CHARS).rstrip())
                if sum(map(len, texts)) > PREFIX_CHARS:
                    break
        return "".join(f"{text}\n\n" for text in reversed(texts) if text)

    def others_stamp(self, document: TextDocument) -> int:
        """Changes when a file does that might give `document` a snippet."""
        return hash(frozenset(self._stamps[other.uri] for other in self._others(document)))

    def source(self, document: TextDocument) -> SourceFile:
        """A copy that another thread may read."""
        edits = tuple((age, row) for age, (uri, row) in enumerate(reversed(self._edits)) if uri == document.uri)
        return SourceFile(document.path, document.language, tuple(document.lines), edits)

    def source_at(self, document: TextDocument, row: int) -> tuple[SourceFile, int]:
        """With a notebook's earlier cells on top, since the imports are there."""
        source, earlier = self.source(document), self.earlier_cells(document).splitlines(keepends=True)
        return (replace(source, lines=(*earlier, *source.lines), edits=()) if earlier else source), row + len(earlier)

    def other_sources(self, document: TextDocument) -> list[SourceFile]:
        return [self.source(other) for other in reversed(self._others(document))]

    def _others(self, document: TextDocument) -> list[TextDocument]:
        family = _FAMILIES.get(document.language, document.language)
        return [
            other
            for other in self.documents.values()
            if other.path != document.path and _FAMILIES.get(other.language, other.language) == family
        ]

    def _touch(self, uri: str) -> None:
        self._clock += 1
        self._stamps[uri] = self._clock
        self.documents[uri] = self.documents.pop(uri)


_FAMILIES = {"typescript": "javascript", "tsx": "javascript", "cpp": "c"}


def path_of(uri: str) -> Path:
    """Whatever the scheme: an old revision or a notebook's cell is as secret as its file. Relative if unsaved."""
    try:
        # Some clients do not escape these, and a file's URI has no other use for them.
        parts = urlsplit(uri.replace("#", "%23").replace("?", "%3F") if uri.startswith("file:") else uri)
    except ValueError:
        return Path(uri.rpartition("/")[2])
    host = f"//{parts.netloc}" if parts.scheme == "file" and parts.netloc not in ("", "localhost") else ""
    return Path(url2pathname(host + parts.path).replace("\0", ""))
