"""The server's model slots, and how a request gets a model from one."""

import logging
from collections.abc import AsyncGenerator, Callable
from contextlib import ExitStack, aclosing
from dataclasses import dataclass, replace
from typing import Literal, Protocol

from starlette.requests import Request
from starlette.types import ASGIApp, Receive, Scope, Send

from .errors import ApiError
from .health import WatchedBackend
from .monitoring.request_stats import stats_of
from .served_model import ServedModel
from .slot import ModelSlot

_log = logging.getLogger(__name__)

_LEASES = "foretype.leases"
_CRASHED = "The engine has failed. See the server's log, and restart it."

Role = Literal["code", "chat", "edit"]


class ModelSetting(Protocol):
    """The settings file's `model`. The command line provides this, since the server reads no file of the user's."""

    problem: str  # why the model that the user wrote into the file is not being served

    def load_and_save(self, name: str, is_abandoned: Callable[[], bool]) -> ServedModel:
        """Loads a model, and then writes it into the file, unless the caller has left by then."""

    def follow(self) -> None:
        """Begins a change of model if the user has edited the file."""


@dataclass
class Service:
    """It exists before any model is loaded, so that the routes can report the progress."""

    code: ModelSlot
    chat: ModelSlot | None = None  # None if the code model also serves chat
    edit: ModelSlot | None = None
    setting: ModelSetting | None = None  # None if the model is fixed, as it is by --model
    defers_loads: bool = True  # The chat model and the edit model are loaded on first use, and not at the start.
    has_crashed: bool = False

    @property
    def slots(self) -> list[ModelSlot]:
        return [slot for slot in (self.code, self.chat, self.edit) if slot is not None]

    @property
    def status(self) -> tuple[Literal["loading", "ok", "failed"], str]:
        """Also gives the step of loading, the model's name, or the reason for the failure."""
        if self.has_crashed:
            return "failed", _CRASHED
        if self.code.state == "failed":
            return "failed", self.code.failure
        for slot in [self.code] if self.defers_loads else self.slots:
            if slot.model is None:
                return "loading", slot.activity or "Loading the model"
        return "ok", self.models[0].name

    @property
    def notice(self) -> str:
        if self.setting and self.setting.problem:
            return self.setting.problem
        return self.code.model.notice if self.code.model else ""

    @property
    def models(self) -> list[ServedModel]:
        return [slot.model for slot in self.slots if slot.model]

    @property
    def has_edit_model(self) -> bool:
        """An edit model is wanted at every pause, and nobody asks for it, so one that fails is not tried again."""
        return self.edit is not None and self.edit.state != "failed"

    def slot(self, role: Role) -> ModelSlot:
        """Gives the code model's slot for a role that has no model loaded."""
        own = {"chat": self.chat, "edit": self.edit}.get(role)
        return own if own and own.model else self.code

    async def load(self, role: Literal["chat", "edit"]) -> AsyncGenerator[str]:
        """Loads a role's own model if this is its first use, and yields each step of that."""
        slot = self.chat if role == "chat" else self.edit
        if slot is not None and slot.model is None:
            async with aclosing(slot.fill().progress()) as steps:
                async for step in steps:
                    yield step
            _log.info("Loaded the %s model %s", role, self.ready_model(role).description)

    def ready_model(self, role: Role = "code") -> ServedModel:
        status, detail = self.status
        if status == "failed":
            raise ApiError(503, detail)
        if status == "loading" or (model := self.slot(role).model) is None:
            raise ApiError(503, "The model is still loading. Try again when /health answers 200.")
        return model


@dataclass(frozen=True)
class LeaseScope:
    """This middleware ends a request's leases once its reply has been sent, or its client has left.

    A request is also the server's occasion to look at the settings file, so an idle server does no work.
    """

    app: ASGIApp
    service: Service

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if self.service.setting is not None:
            self.service.setting.follow()
        with ExitStack() as leases:
            scope[_LEASES] = leases
            await self.app(scope, receive, send)


def service_of(request: Request) -> Service:
    service: Service = request.app.state.service
    return service


def model_for(request: Request, role: Role = "code") -> ServedModel:
    """Leases the model to generate with. Its work is counted for this request, and kept apart from other API keys'."""
    service, stats = service_of(request), stats_of(request)
    service.ready_model(role)
    slot = service.slot(role)
    model: ServedModel = request.scope[_LEASES].enter_context(slot.lease())
    return replace(model, backend=stats.metering(WatchedBackend(model.backend, slot.health)), owner=stats.owner)
