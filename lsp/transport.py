"""Speaks JSON-RPC on standard input and output.

We use pygls's transport without its LSP layer. That layer never answers a slightly malformed request,
drops unknown fields, and splits documents into lines at characters where editors do not.
"""

import asyncio
import io
import logging
import os
import sys
import traceback
from collections.abc import Awaitable, Callable
from types import SimpleNamespace
from typing import Any, Literal, TypeVar

from cattrs import Converter
from pydantic import ValidationError
from pygls.exceptions import JsonRpcException, JsonRpcInternalError, JsonRpcInvalidParams
from pygls.protocol import JsonRPCProtocol
from pygls.protocol.json_rpc import JsonRPCNotification, JsonRPCRequestMessage, JsonRPCResponseMessage
from pygls.server import JsonRPCServer

from ..errors import ForetypeError
from .messages import Command, Initialize, Params

_log = logging.getLogger(__name__)

_Params = TypeVar("_Params", bound=Params)

_REQUEST_FAILED = -32803  # LSP's code for a valid request that could not be done

Phase = Literal["new", "running", "shut down"]
_REFUSALS = {
    "new": ("The server is not initialized. Send `initialize` first.", -32002),
    "shut down": ("The server has shut down. Send `exit`.", -32600),
}


class _Protocol(JsonRPCProtocol):
    phase: Phase = "new"

    def handle_message(self, message: Any) -> None:
        """Before `initialize` and after `shutdown`, LSP has a request refused and a notification dropped."""
        method = getattr(message, "method", None)
        if self.phase == "running" or method in (None, "exit") or (self.phase, method) == ("new", "initialize"):
            super().handle_message(message)
        elif hasattr(message, "id"):
            self._send_response(message.id, error=JsonRpcException(*_REFUSALS[self.phase]).to_response_error())

    def structure_message(self, data: dict[str, Any]) -> Any:
        if "jsonrpc" not in data:  # pygls calls this for every nested object too.
            return data
        if "method" not in data:  # A response becomes False if it is an error, and True if its result is null.
            return JsonRPCResponseMessage(
                data["id"], data["jsonrpc"], "error" not in data and (data.get("result") or True)
            )
        method, params = data["method"], data.get("params")
        if "id" in data:
            return JsonRPCRequestMessage(data["id"], method, data["jsonrpc"], params)
        if method == "$/cancelRequest":
            params = SimpleNamespace(id=(params or {}).get("id"))
        return JsonRPCNotification(method, data["jsonrpc"], params)


class _LenientInput(io.BufferedReader):
    """pygls reads a message's body with `read`, and would drop the whole message for one byte that is not UTF-8."""

    def read(self, size: int | None = -1, /) -> bytes:
        # Each bad byte becomes a lone surrogate, so it fills one column, as in the editor. A prompt has U+FFFD for it.
        return super().read(size).decode("utf-8", "surrogateescape").encode("utf-8", "surrogatepass")


class Transport(JsonRPCServer):
    protocol: _Protocol

    def __init__(self) -> None:
        super().__init__(_Protocol, Converter)  # pygls's default converter takes half a second to set up.
        logging.getLogger("pygls").setLevel(logging.CRITICAL)  # Lower levels would log the user's code.
        self.commands: dict[str, Callable[[object], None]] = {}
        self.editor = Initialize()  # what the editor has said of itself
        self.on("workspace/executeCommand", Command, self._execute)

    def enter(self, phase: Phase) -> None:
        self.protocol.phase = phase

    def on(self, method: str, shape: type[_Params], handle: Callable[[_Params], object]) -> None:
        """Registers a synchronous handler. These run in the order in which the messages arrive."""
        self.feature(method)(lambda params: handle(read_params(method, shape, params)))

    def on_async(self, method: str, shape: type[_Params], handle: Callable[[_Params], Awaitable[object]]) -> None:
        """Registers a handler that runs as a task. Cancelling the task answers with RequestCancelled (-32800)."""

        async def handler(params: Any) -> object:  # If this were typed `object`, pygls would pass its server.
            try:
                return await handle(read_params(method, shape, params))
            except ForetypeError as error:
                raise JsonRpcException(str(error), _REQUEST_FAILED) from None

        self.feature(method)(handler)

    def on_command(self, name: str, handle: Callable[[object], None]) -> None:
        """Registers a command for `workspace/executeCommand`. Its handler gets the first argument, or None."""
        self.commands[name] = handle

    def run(self) -> None:
        """Serves until the editor disconnects. Stray output goes to standard error, so it cannot corrupt a message."""
        sys.stdout.flush()
        with os.fdopen(os.dup(1), "wb") as protocol_out:
            os.dup2(2, 1)
            self.start_io(_LenientInput(io.FileIO(0, closefd=False)), protocol_out)

    def report_server_error(self, error: Exception, source: object) -> None:
        """Logs an unexpected error's traceback and type, but not its message, which may quote the user's code."""
        cause = sys.exception() or error
        if isinstance(cause, JsonRpcException) and not isinstance(cause, JsonRpcInternalError):
            _log.warning("%s", cause.message)
        elif not isinstance(cause, asyncio.CancelledError):
            _log.error("%s%s", "".join(traceback.format_tb(cause.__traceback__)), type(cause).__name__)

    def _execute(self, params: Command) -> None:
        if (handle := self.commands.get(params.command)) is not None:
            handle(params.arguments[0] if params.arguments else None)


def read_params(method: str, shape: type[_Params], params: object) -> _Params:
    try:
        return shape.model_validate(params)
    except ValidationError as error:
        field = ".".join(map(str, error.errors()[0]["loc"])) or "params"
        raise JsonRpcInvalidParams(f"{method} lacks a valid {field}. See the LSP specification.") from None
