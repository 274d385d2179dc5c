"""The models that the routes serve."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Literal

from starlette.requests import Request

from ..engine.backend import Sampling
from ..models.prompts.chat_format import ChatFormat, NoChat
from ..suggest.request import CompletionModel
from .errors import ApiError
from .monitoring.request_stats import stats_of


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


@dataclass
class Service:
    """It exists before any model is loaded, so that the routes can report the progress."""

    model: ServedModel | None = None
    chat_model: ServedModel | None = None  # None if `model` also serves chat
    has_failed: bool = False
    activity: str = ""  # the latest step of loading, such as "Downloading model.safetensors"

    @property
    def status(self) -> Literal["loading", "ok", "failed"]:
        return "failed" if self.has_failed else "loading" if self.model is None else "ok"

    @property
    def models(self) -> list[ServedModel]:
        return [model for model in (self.model, self.chat_model) if model is not None]

    def ready_model(self, *, for_chat: bool = False) -> ServedModel:
        if self.has_failed:
            raise ApiError(503, "The engine has failed. See the server's log, and restart it.")
        if self.model is None:
            raise ApiError(503, "The model is still loading. Try again when /health answers 200.")
        return self.chat_model if for_chat and self.chat_model else self.model


def service_of(request: Request) -> Service:
    service: Service = request.app.state.service
    return service


def model_for(request: Request, *, for_chat: bool = False) -> ServedModel:
    """Gives the model to generate with. Its work is counted for this request, and kept apart from other API keys'."""
    model, stats = service_of(request).ready_model(for_chat=for_chat), stats_of(request)
    return replace(model, backend=stats.metering(model.backend), owner=stats.owner)
