"""Tells from the requests that pass through a backend whether it is working."""

import asyncio
import time
from collections.abc import AsyncGenerator, Iterator
from contextlib import aclosing, contextmanager, suppress
from dataclasses import dataclass

from ..engine.backend import Backend, EngineError, Piece, Priority, Sampling
from ..models.prompts.prompt import Document, Prompt
from .served_model import ServedModel

_MAX_SILENCE_S = 10.0
_PROBE_WAIT_S = 1.0


class BackendHealth:
    """A working backend is never probed, because a probe could push a user's prompt out of an upstream's cache."""

    def __init__(self) -> None:
        self._failure: str | None = None  # the latest error, if nothing has succeeded since
        self._readers = 0  # the requests that are waiting for a piece
        self._silence_s = 0.0  # how long requests have waited since the latest piece, up to `_counted_at`
        self._counted_at = time.monotonic()
        self._probe: asyncio.Task[None] | None = None

    async def problem(self, model: ServedModel) -> str | None:
        """Says what is wrong, if anything. It first asks for one token, which clears a fault of a single request."""
        needs_probe = self._failure is not None or (self._is_silent(model) and not self._readers)
        if needs_probe and (self._probe is None or self._probe.done()):
            self._probe = asyncio.create_task(self._ask_for_one_token(model))
        if needs_probe and self._probe is not None:
            await asyncio.wait([self._probe], timeout=_PROBE_WAIT_S)
        if self._failure is None and self._is_silent(model):
            return "The server that runs the model has stopped answering, or is very slow. See its log."
        return self._failure

    async def watch(self, pieces: AsyncGenerator[Piece]) -> AsyncGenerator[Piece]:
        """Passes `pieces` on. A stream has succeeded if it gave a piece, and was then finished or closed."""
        has_answered = False
        try:
            async with aclosing(pieces):
                while True:
                    with self._waiting():
                        piece = await anext(pieces, None)
                    if piece is None:
                        return
                    has_answered, self._silence_s = True, 0.0
                    yield piece
        except EngineError as error:
            has_answered, self._failure = False, str(error)
            raise
        finally:
            if has_answered:
                self._failure = None

    async def _ask_for_one_token(self, model: ServedModel) -> None:
        prompt = model.prompt_format.document_prompt(Document("x = 1\n"), 1, heal=False)
        pieces = model.backend.generate(prompt, Sampling(max_tokens=1, priority=Priority.BACKGROUND))
        with suppress(EngineError):
            async for _ in self.watch(pieces):
                pass

    def _is_silent(self, model: ServedModel) -> bool:
        """A frozen upstream raises no error while someone types, as each keystroke cancels the wait before it."""
        self._count_silence()
        return model.is_remote and self._silence_s >= _MAX_SILENCE_S

    @contextmanager
    def _waiting(self) -> Iterator[None]:
        self._count_silence()
        self._readers += 1
        try:
            yield
        finally:
            self._count_silence()
            self._readers -= 1

    def _count_silence(self) -> None:
        now = time.monotonic()
        if self._readers:
            self._silence_s += now - self._counted_at
        self._counted_at = now


@dataclass(frozen=True)
class WatchedBackend:
    backend: Backend
    health: BackendHealth

    def generate(self, prompt: Prompt, sampling: Sampling) -> AsyncGenerator[Piece]:
        return self.health.watch(self.backend.generate(prompt, sampling))
