"""Defines the Ray Serve class that runs in each replica's process, and the values sent to and from it."""

import ipaddress
import json
import logging
import os
import pickle
import re
import traceback
from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing
from dataclasses import dataclass

from ...errors import ForetypeError
from ...models.errors import FetchError, ModelError, first_line
from ...models.prompts.prompt import Prompt
from ...models.telemetry import disable_telemetry
from ..backend import Backend, EngineError, Piece, Sampling

_log = logging.getLogger(__name__)

# Serve reports a failed start only as the text of a traceback, so the cause travels inside that.
_FAILURE_MARK = "foretype could not load: "
_FAILURE = re.compile(rf"{_FAILURE_MARK}(\[.*\])")


@dataclass(frozen=True)
class ReplicaInfo:
    """A replica reports these facts about its model, since only the process with the weights knows them for sure."""

    window: int
    vocab_size: int
    control_ids: dict[str, int]
    device: str
    precision: str


StartEngine = Callable[[Callable[[], None]], tuple[Backend, ReplicaInfo]]
"""Starts a replica's engine. Its argument is the function to call if the engine crashes."""


@dataclass(frozen=True, repr=False)  # Ray quotes a call's arguments in some of its errors
class ReplicaRequest:
    prompt: Prompt
    sampling: Sampling


class Replica:
    def __init__(self, pickled_start: bytes) -> None:
        disable_telemetry()  # before unpickling imports the libraries that would send it
        _keep_to_loopback()
        try:
            start: StartEngine = pickle.loads(pickled_start)
            self._engine, self._loaded = start(lambda: os._exit(1))  # Serve replaces a process that has ended
        except Exception as error:
            message = str(error)
            if not isinstance(error, ForetypeError):
                message = f"A replica failed to load the model: {first_line(error)}. Try it without --replicas."
            raise RuntimeError(_FAILURE_MARK + json.dumps([isinstance(error, FetchError), message])) from error

    async def loaded(self) -> ReplicaInfo:
        return self._loaded

    async def generate(self, request: ReplicaRequest) -> AsyncGenerator[Piece | EngineError | None]:
        """Yields None to acknowledge the request, then its pieces. Errors are yielded, since Ray logs raised ones."""
        yield None
        try:
            async with aclosing(self._engine.generate(request.prompt, request.sampling)) as pieces:
                async for piece in pieces:
                    yield piece
        except EngineError as error:
            yield error
        except Exception as error:
            kind = type(error).__name__
            _log.error("%s at\n%s", kind, "".join(traceback.format_tb(error.__traceback__)))
            yield EngineError(f"A replica failed ({kind}). See Ray's logs.")


def _keep_to_loopback() -> None:
    """Patches Serve to listen on loopback alone if that is the node's address. It would open every interface."""
    import ray
    from ray.serve._private import replica

    host, add_port = ipaddress.ip_address(ray.util.get_node_ip_address()), replica.add_port_to_grpc_server
    if host.is_loopback:
        address = f"[{host}]:0" if host.version == 6 else f"{host}:0"
        replica.add_port_to_grpc_server = lambda server, _: add_port(server, address)


def load_failure(report: str) -> ModelError | None:
    """Returns the error that kept a replica from loading the model, if Serve's status report holds one."""
    if (found := _FAILURE.search(report)) is None:
        return None
    is_fetch, message = json.loads(found[1])
    return FetchError(message) if is_fetch else ModelError(message)
