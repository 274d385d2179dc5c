"""What the routes serve. It exists before the model does, so that they can say it is loading."""

from dataclasses import dataclass
from typing import Literal

from ..engine.backend import Backend, Sampling
from ..models.dialect import Dialect
from .errors import ApiError


@dataclass(frozen=True)
class ServedModel:
    name: str
    dialect: Dialect
    backend: Backend
    defaults: Sampling  # for whatever a request leaves out


@dataclass
class Service:
    model: ServedModel | None = None
    has_failed: bool = False

    @property
    def status(self) -> Literal["loading", "ok", "failed"]:
        return "failed" if self.has_failed else "loading" if self.model is None else "ok"

    def ready_model(self) -> ServedModel:
        if self.has_failed:
            raise ApiError(503, "The engine has failed. See the server's log, and restart it.")
        if self.model is None:
            raise ApiError(503, "The model is still loading. Try again when /health answers 200.")
        return self.model
