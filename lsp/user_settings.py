"""What the language server needs from the user's settings. The command line reads those, and provides this."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

from ..client.launcher import LaunchCommand
from ..client.records import ServerAddress


@dataclass(frozen=True)
class Preferences:
    """How much this user wants to see. It is sent with each request, so it also holds on a team's server."""

    min_confidence: float | None = None  # None leaves it to the server
    is_ask_only: bool = False
    skips_comments: bool = False


class UserSettings(Protocol):
    """Each answer follows the settings file as it is now, so a correction takes effect without a restart."""

    def preferences(self) -> Preferences: ...

    def server(self) -> ServerAddress | LaunchCommand: ...

    async def list_models(self) -> object:
        """Gives the JSON for a menu of models."""

    async def use_model(self, model: str, on_step: Callable[[str], None]) -> str:
        """Changes the model as `foretype use` does, and gives its name."""
