"""Assembles the language server, and handles its life cycle from `initialize` to `exit`."""

import asyncio
import sys

from ..client.state import index_folder
from ..context.exclusions import FileFilter
from ..context.index.background import BackgroundIndexer
from . import messages
from .chat.assistant import Assistant
from .completion.acceptances import Acceptances
from .completion.calibration import Calibration
from .completion.completer import Completer
from .completion.fetcher import Fetcher
from .connection import Connection
from .downloads import DownloadGate
from .facts.asking import Asker
from .handlers.chat import ChatHandlers
from .handlers.completions import Json, add_inline, add_menu
from .handlers.copilot import add_copilot
from .handlers.models import add_models
from .handlers.next_edit import add_next_edit
from .handlers.sync import add_sync
from .next_edits import NextEdits
from .status import StatusReporter
from .transport import Transport
from .uris import path_of
from .usage import UsageLog
from .user_settings import UserSettings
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


def run_language_server(settings: UserSettings, version: str, *, has_menu: bool, has_index: bool) -> int:
    transport, file_filter = Transport(), FileFilter()
    reporter = StatusReporter(transport)
    indexer = BackgroundIndexer(file_filter, index_folder(), reporter.indexing, reporter.warn) if has_index else None
    workspace = Workspace(file_filter, indexer)
    downloads = DownloadGate(transport, settings, reporter)
    connection, usage, calibration = Connection(settings.server, reporter, downloads), UsageLog(), Calibration()
    next_edits = NextEdits(workspace, connection, asker := Asker(transport.protocol))
    fetcher = Fetcher(connection, file_filter, calibration, settings.preferences)
    acceptances = Acceptances(connection, usage, calibration)
    completer = Completer(workspace, fetcher, next_edits, acceptances, reporter, settings.preferences)
    ChatHandlers(transport, workspace, Assistant(workspace, connection))
    exit_code = 1

    def initialize(params: messages.Initialize) -> Json:
        folders = [folder.uri for folder in params.workspace_folders] or [params.root_uri]
        file_filter.roots = frozenset(path_of(uri) for uri in folders if uri)
        if indexer is not None:
            indexer.start(asyncio.get_running_loop())
        transport.editor, options = params, params.options
        next_edits.may_leave_file, next_edits.shows_plans = options.edits_other_files, options.shows_plans
        asker.is_possible = options.finishes_refactors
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
    add_inline(transport, completer, reporter)
    add_next_edit(transport, workspace, next_edits)
    add_copilot(transport, workspace, completer, reporter, version)
    add_models(transport, connection, settings, downloads)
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
