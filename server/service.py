"""The models that the routes serve, and whether each of them is working."""

import asyncio
import queue
import time
from collections.abc import AsyncGenerator, Callable, Iterator
from concurrent.futures import Future
from contextlib import aclosing, contextmanager, suppress
from dataclasses import dataclass, field, replace
from typing import Literal

from starlette.requests import Request

from ..engine.backend import Backend, EngineError, Piece, Priority, Sampling
from ..models.prompts.chat_format import ChatFormat, NoChat
from ..models.prompts.prompt import Document, Prompt
from ..suggest.request import CompletionModel
from .errors import ApiError
from .monitoring.request_stats import stats_of

_MAX_SILENCE_S = 10.0
_PROBE_WAIT_S = 1.0
_LOAD_POLL_S = 0.1

Role = Literal["code", "chat", "edit"]


@dataclass(frozen=True, kw_only=True)
class ServedModel(CompletionModel):
    name: str
    chat: ChatFormat | NoChat
    chat_defaults: Sampling
    device: str
    precision: str
    is_remote: bool  # Its backend is another process, which may be down.
    occupancy: Callable[[], tuple[int, int]] = lambda: (0, 0)  # See `LocalEngine.occupancy`.

    @property
    def chat_format(self) -> ChatFormat:
        if isinstance(self.chat, NoChat):
            raise ApiError(400, f"{self.name} cannot chat. {self.chat.reason}")
        return self.chat


class BackendHealth:
    """Tells from the requests that pass through it whether a backend is working.

    A working backend is never probed, because a probe could push a user's prompt out of an upstream's cache.
    """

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
class _WatchedBackend:
    backend: Backend
    health: BackendHealth

    def generate(self, prompt: Prompt, sampling: Sampling) -> AsyncGenerator[Piece]:
        return self.health.watch(self.backend.generate(prompt, sampling))


@dataclass
class Service:
    """It exists before any model is loaded, so that the routes can report the progress."""

    model: ServedModel | None = None
    chat_model: ServedModel | None = None  # None if `model` also serves chat
    edit_model: ServedModel | None = None
    deferred: set[Role] = field(default_factory=set)  # the models that are loaded on first use, until they are
    # The main thread loads these, and then finishes each future, with a message if the load failed.
    wanted: queue.SimpleQueue[tuple[Role, Future[str | None]]] = field(default_factory=queue.SimpleQueue)
    _loads: dict[Role, Future[str | None]] = field(default_factory=dict)
    has_failed: bool = False
    model_notice: str = ""  # says that the model is a fallback, or that there is a better default
    change_failure: str = ""  # why the model in the settings file could not be loaded
    settings_stamp: str = ""  # as in `Status`
    activity: str = ""  # the latest step of loading, such as "Downloading model.safetensors"
    health: BackendHealth = field(default_factory=BackendHealth)  # of `model`
    chat_health: BackendHealth = field(default_factory=BackendHealth)  # of `chat_model`

    @property
    def status(self) -> Literal["loading", "ok", "failed"]:
        return "failed" if self.has_failed else "loading" if self.model is None else "ok"

    @property
    def notice(self) -> str:
        return self.change_failure or self.model_notice

    @property
    def models(self) -> list[ServedModel]:
        return [model for model in (self.model, self.chat_model, self.edit_model) if model is not None]

    @property
    def has_edit_model(self) -> bool:
        return self.edit_model is not None or "edit" in self.deferred

    async def load(self, role: Role) -> AsyncGenerator[str]:
        """Waits for a deferred model, and yields each step of loading it. Leaving early does not stop the load."""
        if role not in self.deferred:
            return
        if role not in self._loads or self._loads[role].done():
            self._loads[role], self.activity = Future(), f"Loading the {role} model"
            self.wanted.put((role, self._loads[role]))
        loading, step = self._loads[role], ""
        while not loading.done():
            if step != self.activity:
                yield (step := self.activity)
            await asyncio.sleep(_LOAD_POLL_S)
        if (failure := loading.result()) is not None:
            raise ApiError(500, failure)

    def ready_model(self, role: Role = "code") -> ServedModel:
        if self.has_failed:
            raise ApiError(503, "The engine has failed. See the server's log, and restart it.")
        if self.model is None:
            raise ApiError(503, "The model is still loading. Try again when /health answers 200.")
        return {"chat": self.chat_model, "edit": self.edit_model}.get(role) or self.model


def service_of(request: Request) -> Service:
    service: Service = request.app.state.service
    return service


def model_for(request: Request, role: Role = "code") -> ServedModel:
    """Gives the model to generate with. Its work is counted for this request, and kept apart from other API keys'."""
    service, stats = service_of(request), stats_of(request)
    model = service.ready_model(role)
    health = service.chat_health if model is service.chat_model else service.health
    backend = model.backend if model is service.edit_model else _WatchedBackend(model.backend, health)
    return replace(model, backend=stats.metering(backend), owner=stats.owner)
