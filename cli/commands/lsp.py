"""`foretype lsp` runs the language server, and tells it how to find or start the HTTP server."""

import asyncio
import json
import os
import subprocess
import sys
from argparse import Namespace
from collections.abc import Callable, Mapping
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path

from ...client.launcher import NO_WINDOW, LaunchCommand
from ...client.records import ServerAddress
from ...errors import ForetypeError, UsageError
from ...files import FileState, file_state, write_whole
from ...lsp.language_server import run_language_server
from ...lsp.user_settings import Download, Preferences
from ..addresses import locate_server, own_command, running_servers
from ..editor_files import plugins_folder
from ..model_setting import change_servers, followers, settings_to_change
from ..setting_sources import read_settings, settings_path

_FAILURE = b"foretype: "  # A command's error begins with this, and the lines before it are its steps.
_NEW_SETTINGS = """\
# Foretype's settings. To use a line, remove its "#". Then save this file, and restart Foretype in your editor.
# `foretype serve --help` lists all the settings, and `foretype models` lists models.

# The model that suggests code:
# model = 'qwen2.5-coder-0.5b'

# A second model, for the chat. This one takes about 3 GB, which are downloaded when you first use the chat:
# chat_model = 'qwen2.5-coder-1.5b-instruct'

# How readily suggestions appear, from 'low' to 'high':
# eagerness = 'normal'

# A team's server, in place of a model on this machine. Its admin gives you these lines:
# server = 'https://foretype.example.com:8978'
# api_key = ''
"""


def run(flags: Namespace) -> int:
    if flags.plugins_folder:
        sys.stdout.buffer.write(os.fsencode(plugins_folder()))  # An editor uses it as it is, so no line break follows.
        return 0
    settings = _UserSettings(vars(flags))
    return run_language_server(settings, version("foretype"), has_menu=flags.menu, has_index=not flags.no_index)


class _UserSettings:
    """Implements the language server's `UserSettings`."""

    def __init__(self, flags: Mapping[str, object]) -> None:
        self._flags, self._path = flags, settings_path(flags)
        self._stamp: FileState = ()  # No file has this state.
        self._preferences = Preferences()

    def stamp(self) -> FileState:
        return file_state(self._path)

    def file_to_edit(self) -> Path:
        try:
            if not self._path.exists():
                self._path.parent.mkdir(parents=True, exist_ok=True)
                write_whole({self._path: _NEW_SETTINGS.encode()}, is_private=True)
        except OSError as error:
            raise UsageError(f"Cannot write {self._path} ({error.strerror}). Make its folder writable.") from None
        return self._path.absolute()

    def preferences(self) -> Preferences:
        if (stamp := self.stamp()) != self._stamp:
            self._stamp = stamp
            with suppress(ForetypeError):  # Connecting reports a bad setting.
                settings = read_settings(self._flags)
                has_own = {"eagerness", "min_confidence"} & settings.model_fields_set
                least = settings.least_confidence if has_own else None
                self._preferences = Preferences(least, settings.ask_only, settings.skip_comments)
        return self._preferences

    def server(self) -> ServerAddress | LaunchCommand:
        return locate_server(self._flags)

    async def needed_download(self) -> Download | None:
        if isinstance(read_settings(self._flags).model, Path):  # This only saves the time that the command takes.
            return None
        fields = json.loads(await self._run("models", "--needed"))
        return Download(**fields) if fields else None

    async def unpack(self, file: str, on_step: Callable[[str], None]) -> str:
        return await self._run("unpack", "--", file, on_step=on_step)

    async def list_models(self) -> object:
        return json.loads(await self._run("models", "--json"))

    async def use_model(self, model: str, on_step: Callable[[str], None]) -> str:
        settings = settings_to_change({**self._flags, "model": model})
        if not (running := running_servers()):  # Starting one would first download the model that is being left.
            return await self._run("use", "--", model, on_step=on_step)
        if not (servers := followers(self._flags)):
            raise UsageError(
                f"The server at {running[0].url} does not take its model from {self._path}. Stop it first."
            )
        return f"The model is now {await change_servers(servers, settings, on_step)}."

    async def _run(self, name: str, *arguments: str, on_step: Callable[[str], None] = lambda _: None) -> str:
        """Gives a command's output. Its imports, which may include torch, stay out of the editor's process."""
        command, pipe = [*own_command(name, self._flags), *arguments], subprocess.PIPE
        try:
            process = await asyncio.create_subprocess_exec(
                *command, stdin=subprocess.DEVNULL, stdout=pipe, stderr=pipe, creationflags=NO_WINDOW
            )
        except OSError as error:
            raise UsageError(f"Cannot run {command[0]} ({error.strerror}). Restart your editor.") from None
        assert process.stdout is not None
        assert process.stderr is not None
        output = asyncio.create_task(process.stdout.read())
        failure: list[str] = []
        try:
            async for line in process.stderr:
                if failure or line.startswith(_FAILURE):
                    failure.append(_decoded(line.removeprefix(_FAILURE)))
                elif step := _decoded(line):
                    on_step(step)
            if await process.wait():
                raise UsageError(" ".join(failure) or f"`foretype {name}` failed. Run it in a terminal to see why.")
        finally:
            with suppress(ProcessLookupError):
                process.kill()  # It is still running if the editor cancelled its request.
        return _decoded(await output)


def _decoded(output: bytes) -> str:
    """A command of ours writes in the same encoding as this process, which on Windows is not the locale's."""
    return output.decode(sys.stderr.encoding, "replace").strip()
