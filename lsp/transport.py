"""JSON-RPC on standard input and output.

We use pygls's transport without its LSP layer, which leaves a request of a slightly wrong shape unanswered,
drops the fields that it does not know, and keeps a copy of documents that splits lines where editors do not.
"""

import asyncio
import logging
import os
import sys
import traceback
from collections.abc import Awaitable, Callable
from types import SimpleNamespace
from typing import Any, TypeVar

from cattrs import Converter
from pydantic import ValidationError
from pygls.exceptions import JsonRpcException, JsonRpcInternalError, JsonRpcInvalidParams
from pygls.protocol import JsonRPCProtocol
from pygls.protocol.json_rpc import JsonRPCNotification, JsonRPCRequestMessage, JsonRPCResponseMessage
from pygls.server import JsonRPCServer

from .messages import Params

_log = logging.getLogger(__name__)

_Params = TypeVar("_Params", bound=Params)


class _Protocol(JsonRPCProtocol):
    def structure_message(self, data: dict[str, Any]) -> Any:
        if "jsonrpc" not in data:  # it is called for every object in a message
            return data
        if "method" not in data:
            return JsonRPCResponseMessage(data["id"], data["jsonrpc"], "error" not in data)  # all that we need to know
        method, params = data["method"], data.get("params")
        if "id" in data:
            return JsonRPCRequestMessage(data["id"], method, data["jsonrpc"], params)
        if method == "$/cancelRequest":
            params = SimpleNamespace(id=(params or {}).get("id"))
        return JsonRPCNotification(method, data["jsonrpc"], params)


class Transport(JsonRPCServer):
    def __init__(self) -> None:
        super().__init__(_Protocol, Converter)  # the default takes half a second to learn LSP's types
        logging.getLogger("pygls").setLevel(logging.CRITICAL)  # at any lower level it quotes whole messages

    def on(self, method: str, shape: type[_Params], handle: Callable[[_Params], object]) -> None:
        """For work that is done at once, and so in the order of arrival."""
        self.feature(method)(lambda params: handle(_read(method, shape, params)))

    def on_async(self, method: str, shape: type[_Params], handle: Callable[[_Params], Awaitable[object]]) -> None:
        """Cancelling the handler's task answers the request with -32800."""

        async def handler(params: Any) -> object:  # pygls would pass itself for a parameter of type `object`
            return await handle(_read(method, shape, params))

        self.feature(method)(handler)

    def run(self) -> None:
        """Until the editor hangs up. Whatever else is written to descriptor 1 goes to standard error."""
        sys.stdout.flush()
        with os.fdopen(os.dup(1), "wb") as protocol_out:
            os.dup2(2, 1)
            self.start_io(sys.stdin.buffer, protocol_out)

    def report_server_error(self, error: Exception, source: object) -> None:
        """Says where, but not the message of what went wrong, which may hold the user's text."""
        cause = sys.exception() or error
        if isinstance(cause, JsonRpcException) and not isinstance(cause, JsonRpcInternalError):
            _log.warning("%s", cause.message)
        elif not isinstance(cause, asyncio.CancelledError):
            _log.error("%s%s", "".join(traceback.format_tb(cause.__traceback__)), type(cause).__name__)


def _read(method: str, shape: type[_Params], params: object) -> _Params:
    try:
        return shape.model_validate(params)
    except ValidationError as error:
        field = ".".join(map(str, error.errors()[0]["loc"])) or "params"
        raise JsonRpcInvalidParams(f"{method} lacks a valid {field}. See the LSP specification.") from None
