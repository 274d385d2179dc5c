"""A loaded model, with all that the routes need to serve it."""

from collections.abc import Callable
from dataclasses import dataclass

from ..engine.backend import Sampling
from ..models.prompts.chat_format import ChatFormat, NoChat
from ..suggest.request import CompletionModel
from .errors import ApiError


@dataclass(frozen=True, kw_only=True)
class ServedModel(CompletionModel):
    name: str
    chat: ChatFormat | NoChat
    chat_defaults: Sampling
    device: str
    precision: str
    is_remote: bool  # Its backend is another process, which may be down.
    occupancy: Callable[[], tuple[int, int]] = lambda: (0, 0)  # See `LocalEngine.occupancy`.
    notice: str = ""  # for the user, if this is not the model that they would expect
    close: Callable[[], None] = lambda: None  # It frees the model's memory, and fails any unfinished work.

    @property
    def description(self) -> str:
        precision = f", precision {self.precision}" if self.precision else ""
        return f"{self.name}, device {self.device}{precision}, window {self.prompt_format.window} tokens"

    @property
    def chat_format(self) -> ChatFormat:
        if isinstance(self.chat, NoChat):
            raise ApiError(400, f"{self.name} cannot chat. {self.chat.reason}")
        return self.chat
