"""An editor, as far as a language server can tell. It shares no code with ours."""

import itertools
import json
import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

from foretype.client.records import live_records

from support import ROOT
from support.commands import foretype, wait_until

FORETYPE_LSP = Path(sys.executable).with_name("foretype-lsp")
CANCELLED = -32800
LATER = object()  # For this answer the editor sends nothing, and the test may call `reply`.


def units(text):
    return len(text.encode("utf-16-le", "surrogatepass")) // 2


def position_after(text):
    *above, last = re.split(r"\r\n|\r|\n", text)
    return {"line": len(above), "character": units(last)}


def offset_of(text, position):
    """In UTF-16 units, clamped as the specification says."""
    parts = re.split(r"(\r\n|\r|\n)", text)
    if 2 * position["line"] >= len(parts):
        return units(text)
    return units("".join(parts[: 2 * position["line"]])) + min(
        position["character"], units(parts[2 * position["line"]])
    )


def replaced(text, span, new):
    data = text.encode("utf-16-le", "surrogatepass")
    start, end = (2 * offset_of(text, span[side]) for side in ("start", "end"))
    return (data[:start] + new.encode("utf-16-le", "surrogatepass") + data[end:]).decode("utf-16-le", "surrogatepass")


def lacking(what):
    (pytest.fail if os.environ.get("REQUIRE_EDITORS") else pytest.skip)(f"needs {what}")


def real_editor(name):
    """From `make editors`, or the PATH."""
    found = shutil.which(name, path=ROOT / ".editors/bin") or shutil.which(name)
    return found or lacking(f"{name}; see `make editors`")


def printed_setup(client, *flags):
    return foretype("setup", client, *flags).stdout.decode()


def end_servers():
    for record in live_records():
        with suppress(ProcessLookupError):
            os.kill(record.pid, signal.SIGKILL)
    wait_until(lambda: not live_records())


class Buffer:
    """`§` is the cursor."""

    def __init__(self, editor, uri, text):
        self.editor, self.uri, self.version = editor, uri, 1
        self.before, _, self.after = text.partition("§")

    @property
    def text(self):
        return self.before + self.after

    @property
    def at_cursor(self):
        return {"textDocument": {"uri": self.uri}, "position": position_after(self.before)}

    def type(self, text, closers="", erase=0):
        kept = self.before[: len(self.before) - erase]
        change = {"range": {"start": position_after(kept), "end": position_after(self.before)}, "text": text + closers}
        self.before, self.after, self.version = kept + text, closers + self.after, self.version + 1
        target = {"uri": self.uri, "version": self.version}
        self.editor.notify("textDocument/didChange", {"textDocument": target, "contentChanges": [change]})

    def overwrite(self, text, count):
        """Puts `text` in place of this many characters after the cursor."""
        self.before, self.after = self.before + self.after[:count], self.after[count:]
        self.type(text, erase=count)

    def ask(self, kind=2, context=(), **more):
        params = self.at_cursor | {"context": {"triggerKind": kind, **dict(context)}} | more
        return self.editor.send("textDocument/inlineCompletion", params)

    def items(self, **options):
        return self.ask(**options).result(120)["result"]["items"]

    def texts(self, **options):
        return [item["insertText"] for item in self.items(**options)]

    def accepted(self, **options):
        """The file as it would be saved after Tab, or None if nothing is offered."""
        if not (items := self.items(**options)):
            return None
        text = items[0]["insertText"]
        return replaced(self.text, items[0]["range"], text.replace("\n", "\r\n") if "\r\n" in self.text else text)


class Editor:
    def __init__(self, *arguments, root=None, program=(FORETYPE_LSP,), initialize=(), **variables):
        self.root, self.heard = root, []
        self.answers = {}  # For a method that the server may call, a function gives the result.
        self._answers, self._ids, self._lock = {}, itertools.count(1), threading.Lock()
        self._log = tempfile.TemporaryFile()  # noqa: SIM115
        environment = os.environ | {name: str(value) for name, value in variables.items()}
        self.process = subprocess.Popen(
            [*program, "--stdio", *arguments],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._log,
            env=environment,
            cwd=root,
        )
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()
        capabilities = {"general": {"positionEncodings": ["utf-8", "utf-16"]}, "window": {"workDoneProgress": True}}
        params = {"processId": None, "rootUri": root and root.as_uri(), "capabilities": capabilities}
        self._initialized = self.send("initialize", params | dict(initialize))

    def __enter__(self):
        self.server = self._initialized.result(60)["result"]
        self.notify("initialized", {})
        return self

    def __exit__(self, *_):
        self.process.kill()
        self._reader.join()
        log = self.log
        with self._log, suppress(BrokenPipeError), self.process:
            assert '  File "' not in log, log

    @property
    def log(self):
        return os.pread(self._log.fileno(), 1 << 20, 0).decode()

    def said(self, method):
        return [message["params"] for message in self.heard if message["method"] == method]

    def messages(self, method="window/showMessage"):
        return [params["message"] for params in self.said(method)]

    def wait_ready(self):
        wait_until(lambda: self.messages() or any("Ready" in line for line in self.messages("window/logMessage")))
        assert not self.messages()

    def open(self, text, name="app.py", language=""):
        buffer = Buffer(self, name if ":" in name else (self.root / name).as_uri(), text)
        item = {"uri": buffer.uri, "languageId": language, "version": 1, "text": buffer.text}
        self.notify("textDocument/didOpen", {"textDocument": item})
        return buffer

    def notify(self, method, params=None):
        self._write({"method": method, "params": params})

    def send(self, method, params=None):
        future = Future()
        future.id = next(self._ids)
        self._answers[future.id] = future
        self._write({"id": future.id, "method": method, "params": params})
        return future

    def call(self, method, params=None):
        return self.send(method, params).result(60)["result"]

    def reply(self, request_id, **outcome):
        with suppress(BrokenPipeError):
            self._write({"id": request_id, **outcome})

    def _write(self, message):
        body = json.dumps({"jsonrpc": "2.0", **message}).encode()
        body = re.sub(rb"<byte (..)>", lambda found: bytes.fromhex(found[1].decode()), body)  # as in <byte e9>
        with self._lock:
            self.process.stdin.write(b"Content-Length: %d\r\n\r\n%s" % (len(body), body))
            self.process.stdin.flush()

    def _read(self):
        while header := self.process.stdout.readline():
            length = int(re.fullmatch(rb"Content-Length: (\d+)\r\n", header)[1])
            while self.process.stdout.readline().strip():
                pass
            if len(body := self.process.stdout.read(length)) < length:
                return
            message = json.loads(body)
            if "method" not in message:
                self._answers.pop(message["id"]).set_result(message)
                continue
            self.heard.append(message)
            if "id" in message:
                result = self.answers.get(message["method"], lambda _: None)(message["params"])
                if result is not LATER:
                    self.reply(message["id"], result=result)


_OBSERVED_SERVER = """
import asyncio, sys
from foretype.cli.main import lsp_main
from foretype.lsp.messages import Params
from foretype.lsp.transport import Transport

def is_ours(task):
    return task.get_coro().cr_frame.f_globals["__name__"].startswith("foretype")

def our_tasks():
    return set(filter(is_ours, asyncio.all_tasks())) - {asyncio.current_task()}

async def wait_idle(_):
    while tasks := our_tasks():
        await asyncio.wait(tasks)

def run_with_test_methods(self):
    self.on_async("test/waitIdle", Params, wait_idle)
    self.on("test/cancelAll", Params, lambda _: [task.cancel() for task in our_tasks()])
    run(self)

run, Transport.run = Transport.run, run_with_test_methods
sys.exit(lsp_main())
"""


class ObservedEditor(Editor):
    """Its language server has two more methods, with which tests can wait for it to be idle, and can share it."""

    def __init__(self, *arguments, **options):
        self._closings = []
        super().__init__(*arguments, program=(sys.executable, "-c", _OBSERVED_SERVER), **options)

    def wait_idle(self):
        """Returns once the language server has handled all earlier messages and finished its background work."""
        self.call("test/waitIdle")

    @contextmanager
    def workspace(self, root):
        """Opens a folder for one test, and afterwards closes all that the test opened."""
        self.root, folders = root, [{"uri": root.as_uri()}]
        self.notify("workspace/didChangeWorkspaceFolders", {"event": {"added": folders}})
        yield self
        while self._closings:
            self.notify(*self._closings.pop())
        self.notify("workspace/didChangeWorkspaceFolders", {"event": {"removed": folders}})
        self.call("test/cancelAll")
        self.wait_idle()
        assert '  File "' not in self.log, self.log
        self.heard[:] = [message for message in self.heard if "Ready" in message["params"].get("message", "")]

    def notify(self, method, params=None):
        if method.endswith("/didOpen"):
            kind = method.partition("/")[0]
            self._closings.append((f"{kind}/didClose", {kind: {"uri": params[kind]["uri"]}}))
        super().notify(method, params)


def open_notebook(editor, *texts):
    cells = [
        Buffer(editor, f"vscode-notebook-cell:{editor.root}/rain.ipynb#{at}", text) for at, text in enumerate(texts)
    ]
    notebook = {
        "uri": f"{editor.root.as_uri()}/rain.ipynb",
        "cells": [{"kind": 2, "document": one.uri} for one in cells],
    }
    items = [{"uri": cell.uri, "languageId": "python", "version": 1, "text": cell.text} for cell in cells]
    editor.notify("notebookDocument/didOpen", {"notebookDocument": notebook, "cellTextDocuments": items})
    return cells
