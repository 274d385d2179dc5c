"""`foretype lsp` runs the language server, and tells it how to find or start the HTTP server."""

import asyncio
import json
import subprocess
from argparse import Namespace
from collections.abc import Callable, Mapping
from contextlib import suppress
from importlib.metadata import version

from ...client.launcher import NO_WINDOW, LaunchCommand, find_server
from ...client.records import ServerAddress
from ...errors import ForetypeError, UsageError
from ...lsp.language_server import run_language_server
from ...lsp.user_settings import Preferences
from ..addresses import locate_server, own_command
from ..model_setting import change_servers, followers, settings_to_change, stamp_of
from ..setting_sources import read_settings, settings_path


def run(flags: Namespace) -> int:
    settings = _UserSettings(vars(flags))
    return run_language_server(settings, version("foretype"), has_menu=flags.menu, has_index=not flags.no_index)


class _UserSettings:
    """Implements the language server's `UserSettings`."""

    def __init__(self, flags: Mapping[str, object]) -> None:
        self._flags, self._path = flags, settings_path(flags)
        self._stamp, self._preferences = "", Preferences()

    def preferences(self) -> Preferences:
        if (stamp := stamp_of(self._path)) != self._stamp:
            self._stamp = stamp
            with suppress(ForetypeError):  # Connecting reports a bad setting.
                settings = read_settings(self._flags)
                has_own = {"eagerness", "min_confidence"} & settings.model_fields_set
                least = settings.least_confidence if has_own else None
                self._preferences = Preferences(least, settings.ask_only, settings.skip_comments)
        return self._preferences

    def server(self) -> ServerAddress | LaunchCommand:
        return locate_server(self._flags)

    async def list_models(self) -> object:
        """This runs a command, because looking for a GPU would leave torch in the editor's process."""
        command = [*own_command("models", self._flags), "--json"]
        output = await asyncio.to_thread(
            subprocess.check_output, command, stdin=subprocess.DEVNULL, creationflags=NO_WINDOW
        )
        return json.loads(output)

    async def use_model(self, model: str, on_step: Callable[[str], None]) -> str:
        settings = settings_to_change({**self._flags, "model": model})
        address = await find_server(self.server(), on_step, is_new_window=False)
        if not (servers := followers(self._flags)):
            raise UsageError(f"The server at {address.url} does not take its model from {self._path}. Stop it first.")
        return await change_servers(servers, settings, on_step)
