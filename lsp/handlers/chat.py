"""Handles the code actions on a selection or a function, and the chat tasks that they start.

Our own editor plugins send `foretype/chat`, and show the answer themselves. Any other client runs the action's command,
and is shown the answer with LSP's standard messages.
"""

import asyncio
import re
from contextlib import suppress

from pygls.exceptions import JsonRpcException

from ...errors import ForetypeError
from ...protocol import ChatEvent
from .. import messages
from ..chat.assistant import MOVED, Answer, Assistant, Change, function_at
from ..chat.named_files import listed_files
from ..progress import Progress
from ..transport import Transport, read_params
from ..workspace import Workspace
from .completions import Json, versioned_edit

_COMMAND = "foretype.chatTask"
_TITLES = {"explain": "Explain", "document": "Write the doc comment", "test": "Write a test"}
_MAX_FIXES, _TITLE_CHARS = 3, 60
_ERROR, _INFO = 1, 3  # LSP's message types
_APPLY = "Apply"
_INVOKED = 1  # LSP's trigger kind when the user asked for the actions


class ChatHandlers:
    def __init__(self, transport: Transport, workspace: Workspace, assistant: Assistant) -> None:
        self._transport = transport
        self._editor, self._workspace, self._assistant = transport.protocol, workspace, assistant
        self._running: dict[asyncio.Task[None], Progress] = {}
        transport.on("textDocument/codeAction", messages.CodeActionRequest, self._actions)
        transport.on_async("foretype/chat", messages.ChatTask, self._chat)
        transport.on_async("foretype/files", messages.Params, self._files)
        transport.on_command(_COMMAND, self._start)
        transport.on("window/workDoneProgress/cancel", messages.ProgressId, self._cancel)

    def _actions(self, params: messages.CodeActionRequest) -> list[Json]:
        document = self._workspace.documents.get(params.text_document.uri)
        if document is None or self._workspace.exclusion(document) is not None:
            return []

        def action(title: str, task: str, place: messages.Range, instruction: str = "") -> Json:
            argument = {"task": task, "instruction": instruction, "range": place.model_dump()}
            argument["textDocument"] = {"uri": document.uri, "version": document.version}
            title, kind = f"Foretype: {title}", "quickfix" if task == "fix" else "refactor.rewrite"
            return {
                "title": title,
                "kind": kind,
                "command": {"title": title, "command": _COMMAND, "arguments": [argument]},
            }

        is_selected = params.range.start != params.range.end
        actions = []
        for diagnostic in list(filter(None, params.context.diagnostics))[:_MAX_FIXES]:
            summary = " ".join(diagnostic.message.split())[:_TITLE_CHARS]
            has_lines = params.range.start.line != params.range.end.line
            actions.append(
                action(f"Fix: {summary}", "fix", params.range if has_lines else diagnostic.range, diagnostic.message)
            )
        # Editors also ask at each move of the cursor, and would then show their light bulb on nearly every line.
        is_asked = params.context.trigger_kind == _INVOKED
        if is_selected or (is_asked and function_at(document, document.point(params.range.start)[0])):
            actions += [action(title, task, params.range) for task, title in _TITLES.items()]
            marker = document.language.line_comment
            comment = marker and re.match(
                rf"\s*{re.escape(marker)}(.*\w.*)", document.lines[document.point(params.range.start)[0]]
            )
            if self._transport.editor.options.asks_for_instruction:
                actions.append(action("Rewrite...", "rewrite", params.range))
            elif comment and is_selected:
                actions.append(action("Rewrite as the comment says", "rewrite", params.range, comment[1].strip()))
        wanted_kinds = tuple(f"{kind}." for kind in params.context.only)
        return [action for action in actions if not wanted_kinds or f"{action['kind']}.".startswith(wanted_kinds)]

    async def _files(self, _: messages.Params) -> Json:
        near = [document.path for document in reversed(self._workspace.documents.values())]
        return {"files": await asyncio.to_thread(listed_files, self._workspace.file_filter, near)}

    async def _chat(self, task: messages.ChatTask) -> Json:
        def report(event: ChatEvent) -> None:
            if task.partial_result_token is not None:
                value = {"text": event.text, "status": event.status}
                self._editor.notify("$/progress", {"token": task.partial_result_token, "value": value})

        answer = await self._assistant.run(task, report)
        change = answer.change and _text_edit(answer.change) | {
            "diff": answer.change.diff,
            "warning": answer.change.warning,
        }
        return {"text": answer.text, "question": answer.question, "sources": answer.sources, "change": change}

    def _start(self, argument: object) -> None:
        """The command returns at once, since clients wait for it, and some for only a few seconds."""
        progress = Progress(self._transport, is_cancellable=True)
        running = asyncio.ensure_future(
            self._run_and_show(read_params(_COMMAND, messages.ChatTask, argument), progress)
        )
        self._running[running] = progress
        running.add_done_callback(self._running.pop)

    def _cancel(self, params: messages.ProgressId) -> None:
        for running, progress in self._running.items():
            if progress.token == params.token:
                running.cancel()

    async def _run_and_show(self, task: messages.ChatTask, progress: Progress) -> None:
        def report(event: ChatEvent) -> None:
            if event.status:
                progress.show(event.status)

        try:
            answer = await self._assistant.run(task, report)
        except ForetypeError as error:
            return self._show(_ERROR, str(error))
        finally:
            progress.end()
        with suppress(JsonRpcException):
            await self._present(answer)
        return None

    async def _present(self, answer: Answer) -> None:
        if (change := answer.change) is None:
            return self._show(_INFO, answer.text)
        question = "\n".join(filter(None, ("Apply this change?", change.warning, change.diff)))
        params = {"type": _INFO, "message": question, "actions": [{"title": _APPLY}, {"title": "Discard"}]}
        choice = await self._editor.send_request_async("window/showMessageRequest", params)
        if not isinstance(choice, dict) or choice.get("title") != _APPLY:
            return None
        if not self._assistant.is_current(change):
            return self._show(_ERROR, MOVED)
        edit = _text_edit(change)
        edits = [{"textDocument": edit["textDocument"], "edits": [{"range": edit["range"], "newText": edit["text"]}]}]
        await self._editor.send_request_async("workspace/applyEdit", {"edit": {"documentChanges": edits}})
        return None

    def _show(self, kind: int, message: str) -> None:
        self._editor.notify("window/showMessage", {"type": kind, "message": message})


def _text_edit(change: Change) -> Json:
    document, rows = change.selection.document, change.selection.rows
    end = rows[-1], len(change.selection.lines[-1])
    return versioned_edit(document, change.version, (rows.start, 0), end, "\n".join(change.lines))
