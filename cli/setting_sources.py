"""Gathers the settings: flags win over variables, and variables over the file."""

import difflib
import os
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import platformdirs
from pydantic import ValidationError

from .errors import UsageError
from .settings import Settings
from .text_files import decode_text


@dataclass(frozen=True)
class _Given:
    value: object
    origin: str  # how the user would recognise it
    folder: Path  # where a relative path starts


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def read_settings(flags: Mapping[str, object]) -> Settings:
    given = _from_file(flags.get("config") or os.environ.get("FORETYPE_CONFIG"))
    for name in Settings.model_fields:
        if value := os.environ.get(variable := f"FORETYPE_{name.upper()}"):
            given[name] = _Given(value, variable, Path())
        if flags.get(name) is not None:
            given[name] = _Given(flags[name], flag(name), Path())
    values = {name: _source(entry) if name in ("model", "tokenizer") else entry.value for name, entry in given.items()}
    try:
        return Settings.model_validate(values)
    except ValidationError as error:
        fault = error.errors()[0]
        entry = given[str(fault["loc"][0])]
        raise UsageError(f"{entry.origin} cannot be {entry.value!r}. {fault['msg']}.") from None


def _from_file(named: object) -> dict[str, _Given]:
    # Never the working directory: editors start us inside other people's repositories.
    path = Path(str(named)).expanduser() if named else platformdirs.user_config_path("foretype", False) / "config.toml"
    if not named and not (path.is_absolute() and path.exists()):
        return {}
    try:
        table = tomllib.loads(decode_text(path.read_bytes(), str(path)))
    except OSError as error:
        raise UsageError(f"Cannot read the settings file {path}: {error.strerror}. Check --config.") from None
    except tomllib.TOMLDecodeError as error:
        raise UsageError(
            f"{path} is not valid TOML: {error}. Write lines such as port = 8978, and put text and paths in "
            "single quotes."
        ) from None
    given = {}
    for key, value in table.items():
        name = key.replace("-", "_")
        if name not in Settings.model_fields:
            near = difflib.get_close_matches(name.lower(), Settings.model_fields, 1)
            cure = f"Did you mean {near[0]}?" if near else "`foretype serve --help` lists the settings."
            raise UsageError(f"{path} has the unknown key {key!r}. {cure}")
        if name in given:
            raise UsageError(f"{path} sets {name} twice. Remove one of the two.")
        if isinstance(value, bool):  # or it would pass as the number 0 or 1
            raise UsageError(f"{key} in {path} cannot be true or false. `foretype serve --help` says what it takes.")
        given[name] = _Given(value, f"{key} in {path}", path.parent)
    return given


def _source(entry: _Given) -> object:
    """A `Path` for a folder; text stays text, and names a model on the hub."""
    if not isinstance(entry.value, str):
        return entry.value
    if not entry.value.strip():
        raise UsageError(f"{entry.origin} is empty. Give a hub name or a folder, or leave it out.")
    written = Path(os.path.expanduser(entry.value))  # noqa: PTH111 (Path's own raises for an unknown user)
    path = entry.folder / written
    is_path = written.is_absolute() or entry.value.startswith((".", "~")) or len(written.parts) > 2
    return path if is_path or os.path.exists(path) else entry.value  # noqa: PTH110 (the same, for a long name)
