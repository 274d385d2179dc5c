"""Handles the notifications that keep our copy of the workspace in step with the editor's."""

from .. import messages
from ..completion.completer import Completer
from ..next_edits import NextEdits
from ..status import StatusReporter
from ..transport import Transport
from ..uris import path_of
from ..workspace import Workspace


def add_sync(
    transport: Transport, workspace: Workspace, completer: Completer, next_edits: NextEdits, reporter: StatusReporter
) -> None:
    def opened(params: messages.Opened) -> None:
        document = workspace.open(params.text_document)
        completer.edited(document.uri)
        if transport.editor.options.warm_on_open:
            completer.warm_up(document, None)

    def change(target: messages.DocumentId, changes: list[messages.Change]) -> None:
        if rows := workspace.change(target, changes):
            completer.edited(target.uri, rows)
            next_edits.cancel()
            next_edits.fixes.edited(workspace.documents[target.uri])

    def close(uri: str) -> None:
        workspace.close(uri)
        next_edits.fixes.closed(uri)
        reporter.closed(uri)
        completer.edited(uri)

    def cursor_moved(params: messages.AtCursor) -> None:
        if (document := workspace.documents.get(params.text_document.uri)) is not None:
            completer.warm_up(document, document.point(params.position))
            next_edits.references.cursor_moved(document, document.point(params.position))

    def focused(params: messages.Focused) -> None:
        completer.focus(workspace.documents.get(params.text_document.uri) if params.text_document else None)

    def notebook_opened(params: messages.NotebookOpened) -> None:
        workspace.notebooks[params.notebook_document.uri] = [cell.document for cell in params.notebook_document.cells]
        for item in params.cell_text_documents:
            opened(messages.Opened.model_construct(text_document=item))

    def notebook_changed(params: messages.NotebookChanged) -> None:
        if (structure := params.change.cells.structure) is not None:
            workspace.splice_cells(params.notebook_document.uri, structure.array)
            for cell in structure.did_close:
                close(cell.uri)
            for item in structure.did_open:
                workspace.open(item)
        for text in params.change.cells.text_content:
            change(text.document, text.changes)

    def notebook_closed(params: messages.NotebookClosed) -> None:
        for uri in workspace.notebooks.pop(params.notebook_document.uri, []):
            close(uri)

    def folders_changed(params: messages.FoldersChanged) -> None:
        removed = {path_of(folder.uri) for folder in params.event.removed}
        added = {path_of(folder.uri) for folder in params.event.added}
        workspace.set_roots(workspace.file_filter.roots - removed | added)

    transport.on("textDocument/didOpen", messages.Opened, opened)
    transport.on("textDocument/didChange", messages.Changed, lambda it: change(it.text_document, it.content_changes))
    transport.on("textDocument/didClose", messages.Closed, lambda it: close(it.text_document.uri))
    transport.on("textDocument/didFocus", messages.Focused, focused)
    transport.on("foretype/cursor", messages.AtCursor, cursor_moved)
    transport.on("notebookDocument/didOpen", messages.NotebookOpened, notebook_opened)
    transport.on("notebookDocument/didChange", messages.NotebookChanged, notebook_changed)
    transport.on("notebookDocument/didClose", messages.NotebookClosed, notebook_closed)
    transport.on("workspace/didChangeWorkspaceFolders", messages.FoldersChanged, folders_changed)
