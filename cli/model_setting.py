"""Changes the settings file's `model`, through the running servers if there are any."""

import os
from collections.abc import Callable, Mapping
from contextlib import aclosing
from pathlib import Path

import tomlkit

from ..client.api import ServerClient
from ..client.records import ServerRecord
from ..errors import UsageError
from ..files import write_whole
from ..text import decode_text
from .addresses import running_servers
from .setting_sources import flag, read_settings, settings_path
from .settings import TIED_TO_MODEL, Settings


def fixed_by(settings: Settings, flags: Mapping[str, object]) -> str | None:
    """Names what keeps a server from following the settings file's `model`, if anything does."""
    if flags.get("model") or os.environ.get("FORETYPE_MODEL"):
        return "--model" if flags.get("model") else "FORETYPE_MODEL"
    return next((flag(name) for name in TIED_TO_MODEL if getattr(settings, name)), None)


def write_model(path: Path, model: str) -> None:
    """Keeps the file's other lines, its comments and its line endings."""
    text = decode_text(path.read_bytes(), str(path)) if path.exists() else ""
    table = tomlkit.parse(text.replace("\r\n", "\n"))
    table["model"] = model
    newline = "\r\n" if "\r\n" in text else "\n"
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        write_whole({path: tomlkit.dumps(table).replace("\n", newline).encode()}, is_private=True)
    except OSError as error:
        cause = f"Cannot write {path} ({error.strerror}), so the model is as before."
        raise UsageError(f"{cause} Make the file and its folder writable.") from None


def settings_to_change(flags: Mapping[str, object]) -> Settings:
    """Reads the settings, where the flag `model` is the new model, and refuses a change that would have no effect."""
    settings = read_settings(flags)
    if settings.server is not None:
        raise UsageError(f"Your model is that of the server at {settings.server}. Change it there.")
    if cause := fixed_by(settings, {}):
        path = settings_path(flags).absolute()
        raise UsageError(f"{cause} is set, so the model cannot be changed alone. Remove it, or edit {path}.")
    return settings


def model_text(settings: Settings) -> str:
    """Names the model in a way that means the same in any working directory."""
    return str(settings.model.absolute() if isinstance(settings.model, Path) else settings.model)


def followers(flags: Mapping[str, object]) -> list[ServerRecord]:
    """Lists the running servers that take their model from the settings file."""
    return [record for record in running_servers() if record.followed_file == str(settings_path(flags).absolute())]


async def change_servers(servers: list[ServerRecord], settings: Settings, on_step: Callable[[str], None]) -> str:
    """Has each server load the model and then save it in the settings file. Gives the model's name."""
    name = ""
    for record in servers:
        async with aclosing(ServerClient(record.address)) as client:
            name = await client.change_model(model_text(settings), on_step)
    return name
