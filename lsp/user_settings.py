"""What the language server needs from the user's settings. The command line reads those, and provides this."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from ..client.launcher import LaunchCommand
from ..client.records import ServerAddress


@dataclass(frozen=True)
class Preferences:
    """How much this user wants to see. It is sent with each request, so it also holds on a team's server."""

    min_confidence: float | None = None  # None leaves it to the server
    is_ask_only: bool = False
    skips_comments: bool = False


@dataclass(frozen=True)
class Download:
    """A model that is not on this machine."""

    model: str
    size: str  # such as "about 990 MB"
    host: str
    fallback: str  # the model that is tried if this one cannot be fetched, or ""


class UserSettings(Protocol):
    """Each answer follows the settings file as it is now, so a correction takes effect without a restart."""

    def stamp(self) -> object:
        """Identifies the present version of the settings file."""

    def file_to_edit(self) -> Path:
        """Gives the settings file. If there is none, it writes one that has only comments."""

    def preferences(self) -> Preferences: ...

    def server(self) -> ServerAddress | LaunchCommand: ...

    async def needed_download(self) -> Download | None:
        """Says what a new server would download, without using the network."""

    async def unpack(self, file: str, on_step: Callable[[str], None]) -> str:
        """Runs `foretype unpack`, and gives what it says."""

    async def list_models(self) -> object:
        """Gives the JSON for a menu of models."""

    async def use_model(self, model: str, on_step: Callable[[str], None]) -> str:
        """Changes the model as `foretype use` does, and gives a message that says so."""
