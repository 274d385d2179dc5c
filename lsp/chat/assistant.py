"""Runs one chat task: it gathers the code that may be sent, asks the model, and makes a change of the reply."""

import asyncio
import difflib
from collections.abc import Callable
from contextlib import aclosing
from dataclasses import dataclass
from pathlib import Path

from ...context.exclusions import MAX_FILE_BYTES, is_shareable, read_source
from ...languages.registry import language_of
from ...masking.masks import Masks, ReadableStream
from ...masking.requests import Masked, masked_task
from ...masking.scan import secret_values
from ...protocol import EDITING_TASKS, MAX_CHAT_CHARS, ChatEvent, ChatTurn, ContextSnippet, TaskRequest
from ...syntax.functions import enclosing_function
from ...syntax.snapshot import Snapshot
from ...text import has_in_order, whole_characters, with_line_feeds
from ..connection import Connection
from ..document import TextDocument
from ..messages import ChatTask
from ..workspace import Workspace
from .indentation import dedented
from .losses import check_secrets, has_code, syntax_warning
from .named_files import in_workspace, names_in
from .replies import TaskError, blocks_in, without_thinking
from .rewrites import rewritten

_MAX_FILES = 8
_CONTEXT_ROWS = 3
MOVED = "The file has changed since you asked, so the model's change was not applied. Ask again."


@dataclass(frozen=True)
class Selection:
    """Whole lines of a document, without blank ones at either end."""

    document: TextDocument
    name: str
    rows: range
    lines: tuple[str, ...]


@dataclass(frozen=True)
class Change:
    selection: Selection
    version: int  # of the document that it applies to
    lines: list[str]
    diff: str
    warning: str


@dataclass(frozen=True)
class Answer:
    text: str  # for "test", only the code
    question: str  # as the model saw it, for the history of a later question
    sources: list[str]  # the names of what was sent
    change: Change | None = None


class Assistant:
    def __init__(self, workspace: Workspace, connection: Connection) -> None:
        self._workspace, self._connection = workspace, connection
        self._secrets: set[str] = set()  # An answer may quote these with no name, and come back as history.

    async def run(self, task: ChatTask, on_event: Callable[[ChatEvent], None]) -> Answer:
        selection, code = self._selection(task), self._named_files(task.instruction if task.task == "ask" else "")
        if selection is not None:
            shown = await asyncio.to_thread(dedented, selection.document.snapshot, selection.rows)
            code.append(ContextSnippet(path=selection.name, text=whole_characters("\n".join(shown))))
        elif task.task != "ask":
            raise TaskError("Select some code, or put the cursor in a function, and ask again.")
        if task.task in ("ask", "rewrite") and not task.instruction.strip():
            raise TaskError("Say what you want first.")
        history = [ChatTurn(role=turn.role, text=whole_characters(turn.text)) for turn in task.history]
        if len(task.instruction) + sum(len(snippet.text) for snippet in code) > MAX_CHAT_CHARS:
            raise TaskError(f"That is over {MAX_CHAT_CHARS:,} characters. Select less code, or name fewer files.")
        request = TaskRequest(
            task=task.task,
            instruction=whole_characters(task.instruction),
            language=selection.document.language.name if selection else "",
            code=code,
            history=history,
        )
        opened = self._workspace.documents.values()
        files = [document.snapshot for document in opened if document.size <= MAX_FILE_BYTES]
        masked = await asyncio.to_thread(_masked, request, files, frozenset(self._secrets))
        masks, reply, question, finish = masked.masks, "", "", None
        self._secrets.update(masks.secrets)
        shown_stream = ReadableStream(masks, restores=task.task != "test")
        async with aclosing(self._connection.chat(masked)) as events:
            async for event in events:
                reply, finish = reply + event.text, event.finish
                question = question or masks.restore(event.question)
                on_event(event.model_copy(update={"text": shown_stream.add(event.text, is_last=finish is not None)}))
        reply, sources = with_line_feeds(reply), [snippet.path for snippet in code]
        if not reply.strip():
            raise TaskError("The model's reply was empty. Ask again, or in other words.")
        if selection is not None and task.task == "test":
            reply, language = without_thinking(reply, "\n".join(selection.lines)), selection.document.language
            tests = ["\n".join(block.lines) for block in blocks_in(reply, language) if block.is_in(language)]
            reply = masks.without_masks("\n\n".join(tests or [reply.strip()]) + "\n")
        if selection is None or task.task not in EDITING_TASKS:
            return Answer(masks.readable(reply), question, sources)
        if finish != "stop":
            raise TaskError("The model's reply was cut off, so it is not offered as a change. Select less code.")
        return Answer(masks.readable(reply), question, sources, await self._change(task, selection, reply, masks))

    def is_current(self, change: Change) -> bool:
        return change.selection.document.version == change.version and self._is_unmoved(change.selection)

    def _selection(self, task: ChatTask) -> Selection | None:
        if task.text_document is None or task.range is None:
            return None
        if (document := self._workspace.documents.get(task.text_document.uri)) is None:
            raise TaskError("The editor has not opened this file. Open it, and ask again.")
        if 0 < task.text_document.version < document.version:
            raise TaskError(MOVED)
        start, end = sorted((document.point(task.range.start), document.point(task.range.end)))
        rows = range(start[0], end[0] + (end[1] > 0 or start == end))
        if start == end and task.task != "fix":  # A problem's range may be empty too.
            rows = function_at(document, start[0]) or range(0)
        written = [row for row in rows if document.lines[row].strip()]
        if not written:
            return None
        name = whole_characters(self._workspace.file_filter.name(document.path))
        self._check_allowed(name, self._workspace.exclusion(document) is None and is_shareable(document.snapshot.text))
        rows = range(written[0], written[-1] + 1)
        return Selection(document, name, rows, document.lines[rows.start : rows.stop])

    def _named_files(self, question: str) -> list[ContextSnippet]:
        """A word such as `@app.route` that names no file is only text."""
        paths = dict.fromkeys(filter(None, map(self._path_of, names_in(question)[: 10 * _MAX_FILES])))
        if len(paths) > _MAX_FILES:
            raise TaskError(f"That names over {_MAX_FILES} files. Name fewer.")
        return list(map(self._read, paths))

    def _path_of(self, name: str) -> Path | None:
        """Looks in the workspace's folders, and then for an open file whose path ends that way."""
        opened, parts = self._workspace.documents.values(), Path(name).parts
        ending_so = (other.path for other in reversed(opened) if other.path.parts[-len(parts) :] == parts)
        return in_workspace(self._workspace.file_filter, name) or next(ending_so, None)

    def _read(self, path: Path) -> ContextSnippet:
        workspace, name = self._workspace, whole_characters(self._workspace.file_filter.name(path))
        if document := next((other for other in workspace.documents.values() if other.path == path), None):
            text: str | None = None if workspace.exclusion(document) else document.snapshot.text
        else:
            is_inside = any(path.resolve().is_relative_to(root.resolve()) for root in workspace.file_filter.roots)
            is_allowed = workspace.file_filter.allows(path) and not language_of("", path.name).holds_secrets
            text = read_source(path) if is_inside and is_allowed else None
        self._check_allowed(name, text is not None and is_shareable(text))
        return ContextSnippet(path=name, text=whole_characters(text or ""))

    @staticmethod
    def _check_allowed(name: str, is_allowed: bool) -> None:
        if not is_allowed:
            raise TaskError(f"{name} is secret, ignored, over 1 MiB or not text, so it is never sent to the model.")

    def _is_unmoved(self, selection: Selection) -> bool:
        document, rows = selection.document, selection.rows
        is_open = self._workspace.documents.get(document.uri) is document
        return is_open and document.lines[rows.start : rows.stop] == selection.lines

    async def _change(self, task: ChatTask, selection: Selection, reply: str, masks: Masks) -> Change:
        if not self._is_unmoved(selection):
            raise TaskError(MOVED)
        file, version, rows = selection.document.snapshot, selection.document.version, selection.rows
        if whole_characters(old := "\n".join(selection.lines)) != old:
            raise TaskError("The selection has a byte that is not UTF-8, which a change would lose. Mend that first.")
        new = await asyncio.to_thread(rewritten, masks.restore(reply), file, rows)
        check_secrets(masks, selection.lines, new)
        if tuple(new) == selection.lines or not new:
            raise TaskError("The model proposed no change. Ask again, in other words.")
        after = file.with_lines([*file.lines[: rows.start], *new, *file.lines[rows.stop :]])
        warning = await asyncio.to_thread(syntax_warning, file, after)
        if task.task == "document" and not has_in_order("".join(new), "".join(old.split())):
            warning = warning or "This change does more than add a comment."
        if task.task != "rewrite" and has_code(file.language, selection.lines) and not has_code(file.language, new):
            raise TaskError("The reply has only a comment, which would take the place of the code. Ask again.")
        name = selection.name
        diff = difflib.unified_diff(file.lines, after.lines, name, name, n=_CONTEXT_ROWS, lineterm="")
        return Change(selection, version, new, "\n".join(diff), warning)


def function_at(document: TextDocument, row: int) -> range | None:
    """Gives the rows that an action takes when nothing is selected."""
    return enclosing_function(document.snapshot, row) if document.size <= MAX_FILE_BYTES else None


def _masked(request: TaskRequest, files: list[Snapshot], known: frozenset[str]) -> Masked[TaskRequest]:
    """A selection or a question may show a secret whose name is elsewhere in an open file."""
    return masked_task(request, known.union(*(secret_values(file.text) for file in files)))
