"""Assembles the language server, and handles its life cycle from `initialize` to `exit`."""

import asyncio
import sys
from collections.abc import Callable, Sequence

from ..context.exclusions import FileFilter
from ..context.index.background import BackgroundIndexer
from . import messages
from .calibration import Calibration
from .chat.assistant import Assistant
from .client.connection import Connection
from .client.launcher import LaunchCommand
from .client.records import ServerAddress, state_folder
from .completer import Completer
from .facts.asking import Asker
from .handlers.chat import ChatHandlers
from .handlers.completions import Json, add_inline, add_menu
from .handlers.copilot import add_copilot
from .handlers.models import add_models
from .handlers.next_edit import add_next_edit
from .handlers.sync import add_sync
from .next_edits import NextEdits
from .preferences import Preferences
from .status import StatusReporter
from .transport import Transport
from .uris import path_of
from .usage import UsageLog
from .workspace import Workspace

_CAPABILITIES: Json = {
    "positionEncoding": "utf-16",  # Always, since Copilot's plugins offer UTF-8 but count in UTF-16.
    "textDocumentSync": {"openClose": True, "change": 2},
    "notebookDocumentSync": {"notebookSelector": [{"notebook": "*"}]},
    "inlineCompletionProvider": {},
    "codeActionProvider": {"codeActionKinds": ["quickfix", "refactor.rewrite"]},
    "workspace": {"workspaceFolders": {"supported": True, "changeNotifications": True}},
}
_MENU: Json = {"completionProvider": {"triggerCharacters": [".", "(", "[", " "]}}


def run_language_server(
    locate: Callable[[], ServerAddress | LaunchCommand],
    command: Callable[[str], Sequence[str]],
    preferences: Callable[[], Preferences],
    version: str,
    *,
    has_menu: bool,
    has_index: bool,
) -> int:
    transport, file_filter = Transport(), FileFilter()
    reporter = StatusReporter(transport.protocol)
    indexer = (
        BackgroundIndexer(file_filter, state_folder() / "index", reporter.indexing, reporter.warn)
        if has_index
        else None
    )
    workspace = Workspace(file_filter, indexer)
    connection = Connection(locate, reporter)
    completer = Completer(
        workspace, connection, reporter, usage := UsageLog(), calibration := Calibration(), preferences
    )
    next_edits = NextEdits(workspace, connection, asker := Asker(transport.protocol))
    chat = ChatHandlers(transport, workspace, Assistant(workspace, connection))
    exit_code = 1

    def initialize(params: messages.Initialize) -> Json:
        folders = [folder.uri for folder in params.workspace_folders] or [params.root_uri]
        file_filter.roots = frozenset(path_of(uri) for uri in folders if uri)
        if indexer is not None:
            indexer.start(asyncio.get_running_loop())
        reporter.shows_progress = bool(params.capabilities and params.capabilities.window.work_done_progress)
        options = params.initialization_options or messages.Options()
        reporter.wants_status, completer.warms_on_open = options.status_notifications, options.warm_on_open
        reporter.wants_silence = options.silence_notifications
        reporter.plugin_info = options.editor_plugin_info
        completer.range_support.initialize(params)
        next_edits.may_leave_file, next_edits.shows_plans = options.edits_other_files, options.shows_plans
        asker.is_possible = options.finishes_refactors
        chat.asks_for_instruction, chat.shows_progress = options.asks_for_instruction, reporter.shows_progress
        commands = {"executeCommandProvider": {"commands": list(transport.commands)}}
        capabilities = _CAPABILITIES | commands | (_MENU if has_menu else {})
        transport.enter("running")
        return {"capabilities": capabilities, "serverInfo": {"name": "foretype", "version": version}}

    def shutdown(_: messages.Params) -> None:
        nonlocal exit_code
        exit_code = 0
        transport.enter("shut down")

    transport.on("initialize", messages.Initialize, initialize)
    transport.on_async("initialized", messages.Params, lambda _: connection.is_ready(0))
    transport.on("shutdown", messages.Params, shutdown)
    transport.on("exit", messages.Params, lambda _: sys.exit())
    add_sync(transport, workspace, completer, next_edits, reporter)
    add_inline(transport, completer, next_edits, reporter)
    add_next_edit(transport, workspace, next_edits)
    add_copilot(transport, completer, reporter, version)
    add_models(transport, connection, reporter, command)
    if has_menu:
        add_menu(transport, completer)
    try:
        transport.run()
    finally:
        usage.close()
        calibration.close()
        if indexer is not None:
            indexer.close()
    return exit_code
