"""What the routes serve. It exists before the model does, so that they can say it is loading."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from ..engine.backend import Backend, Sampling
from ..models.prompts.chat_format import ChatFormat, NoChat
from ..models.prompts.prompt import Prompt
from ..models.prompts.prompt_format import PromptFormat
from ..suggest.assistant import Assistant
from .errors import ApiError


@dataclass(frozen=True)
class ServedModel:
    name: str
    backend: Backend
    prompt_format: PromptFormat
    defaults: Sampling  # for whatever a request leaves out
    chat: ChatFormat | NoChat
    chat_defaults: Sampling
    deadline_s: float = 30.0  # of a request that is cleaned
    editor_window: int | None = None  # tokens, for the language server's requests
    device: str = ""
    precision: str = ""
    is_remote: bool = False  # its backend may be down
    occupancy: Callable[[], tuple[int, int]] = lambda: (0, 0)  # as `LocalEngine`'s
    prefill_s: Callable[[Prompt, str], float] = lambda prompt, owner: 0.0  # likewise
    min_confidence: float = 0.0

    def assistant(self, owner: str) -> Assistant:
        return Assistant(
            self.prompt_format,
            self.defaults,
            self.editor_window,
            self.min_confidence,
            lambda prompt: self.prefill_s(prompt, owner),
        )

    @property
    def chat_format(self) -> ChatFormat:
        if isinstance(self.chat, NoChat):
            raise ApiError(400, f"{self.name} cannot chat. {self.chat.reason}")
        return self.chat


@dataclass
class Service:
    model: ServedModel | None = None
    chat_model: ServedModel | None = None  # if it is another one
    has_failed: bool = False
    activity: str = ""  # what the loading is at

    @property
    def status(self) -> Literal["loading", "ok", "failed"]:
        return "failed" if self.has_failed else "loading" if self.model is None else "ok"

    @property
    def models(self) -> list[ServedModel]:
        return [model for model in (self.model, self.chat_model) if model is not None]

    def ready_model(self) -> ServedModel:
        if self.has_failed:
            raise ApiError(503, "The engine has failed. See the server's log, and restart it.")
        if self.model is None:
            raise ApiError(503, "The model is still loading. Try again when /health answers 200.")
        return self.model

    def ready_chat_model(self) -> ServedModel:
        model = self.ready_model()
        return self.chat_model or model
