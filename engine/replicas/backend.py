"""The backend that sends each generation to the replica that holds its prompt's cache."""

import asyncio
import hmac
import logging
import secrets
from collections.abc import AsyncGenerator, Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

from ...models.prompts.prompt import Prompt
from ..backend import EngineError, Piece, Sampling, UnavailableError
from ..streams import Outbox, read_outbox
from .replica import ReplicaRequest

_log = logging.getLogger(__name__)

KEY_TOKENS = 64  # tokens in a routing key; a prompt that changes replica as it is typed loses fewer cached than this

_ARRIVAL_S = 20  # to wait for a replica to accept a request; under the default deadline, so the client hears why
_RETRY_S = 0.1
_STOPPING = "The server is stopping. Try again when it is back."


def routing_key(secret: bytes, prompt: Prompt, owner: str) -> str:
    """Hashes the prompt's start, which typing leaves alone. `secret` keeps anyone from testing guesses at the text."""
    start = prompt.ids[:KEY_TOKENS] if len(prompt.ids) >= KEY_TOKENS else ()  # a shorter one changes as it is typed
    return _digest(secret, repr((owner, start)))


def _digest(secret: bytes, text: str) -> str:
    return hmac.digest(secret, text.encode(), "sha256")[:16].hex()


class ReplicaBackend:
    def __init__(self, handle: Any) -> None:
        """Takes Serve's handle to a deployment of `Replica`."""
        self._handle, self._secret = handle, secrets.token_bytes(32)
        self._relays: set[asyncio.Task[None]] = set()
        self._is_closed = False

    def generate(self, prompt: Prompt, sampling: Sampling) -> AsyncGenerator[Piece]:
        # An owner is a plain hash of an API key, from which a weak key could be guessed. So it is hashed with a secret.
        request = ReplicaRequest(prompt, replace(sampling, owner=_digest(self._secret, sampling.owner)))
        return read_outbox(partial(self._submit, request))

    def close(self) -> None:
        """Fails any unfinished work. May be called from any thread."""
        self._is_closed = True
        for relay in self._relays.copy():
            with suppress(RuntimeError):  # its loop has closed
                relay.get_loop().call_soon_threadsafe(relay.cancel)

    def _submit(self, request: ReplicaRequest, outbox: Outbox) -> Callable[[], bool]:
        def ended(task: asyncio.Task[None]) -> None:
            self._relays.discard(task)
            if task.cancelled():
                outbox.put_nowait(UnavailableError(_STOPPING))
            elif (error := task.exception()) is not None:
                kind = type(error).__name__
                outbox.put_nowait(error if isinstance(error, EngineError) else EngineError(f"Ray failed ({kind})."))

        relay = asyncio.create_task(self._relay(request, outbox))
        relay.add_done_callback(ended)
        self._relays.add(relay)
        return relay.cancel

    async def _relay(self, request: ReplicaRequest, outbox: Outbox) -> None:
        """Copies a replica's output to `outbox`, and retries on another replica if it is lost before any output."""
        from ray.exceptions import RayError
        from ray.serve.exceptions import RayServeException

        key = routing_key(self._secret, request.prompt, request.sampling.owner)
        clock = asyncio.get_running_loop().time
        deadline, arrivals, has_sent = clock() + _ARRIVAL_S, 0, False
        while not self._is_closed:
            stream = self._handle.options(method_name="generate", stream=True, session_id=key).remote(request)
            has_arrived = False
            try:
                async with asyncio.timeout_at(deadline):
                    await anext(stream)
                arrivals, has_arrived = arrivals + 1, True
                async for item in stream:
                    outbox.put_nowait(item)
                    has_sent = True
                    if isinstance(item, EngineError) or item.finish is not None:
                        return
                raise EngineError("A replica's output ended early. See Ray's logs.")
            except asyncio.CancelledError:
                _cancel(stream)
                raise
            except TimeoutError:
                _cancel(stream)
                raise UnavailableError("No replica is ready. Try again when Ray has replaced one.") from None
            except (RayError, RayServeException) as error:
                _log.warning("A request lost its replica (%s). Ray will replace it.", type(error).__name__)
                # Retry only once after arrival: a request that has lost two replicas may be what crashes them.
                if has_sent or arrivals > 1 or (not has_arrived and clock() > deadline):
                    raise UnavailableError("The replica that had this request was lost. Try again.") from None
                if has_arrived:
                    deadline = clock() + _ARRIVAL_S
            await asyncio.sleep(_RETRY_S)
        raise UnavailableError(_STOPPING)


def _cancel(stream: Any) -> None:
    with suppress(Exception):  # `cancel` re-raises any error that kept the request from reaching a replica
        stream.cancel()
