"""Reads the settings. Flags override environment variables, which override the settings file."""

import difflib
import hashlib
import os
import tomllib
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import platformdirs
from pydantic import ValidationError

from ..errors import UsageError
from ..models.checkpoints.gguf.ollama import ollama_model
from ..text import decode_text
from .settings import SECRETS, TIED_TO_MODEL, Settings


@dataclass(frozen=True)
class _RawSetting:
    value: object
    origin: str  # where it was set, for error messages: "--port" or "FORETYPE_PORT"
    folder: Path  # the folder that a relative path is resolved against
    is_variable: bool = False


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def read_settings(flags: Mapping[str, object]) -> Settings:
    given = _given(flags)
    values = {name: _value(name, entry) for name, entry in given.items()}
    try:
        return Settings.model_validate(values)
    except ValidationError as error:
        fault = error.errors()[0]
        entry = given[str(fault["loc"][0])]
        shown = "that" if fault["loc"][0] in SECRETS else repr(entry.value)
        raise UsageError(f"{entry.origin} cannot be {shown}. {fault['msg']}.") from None


def model_source(text: str, folder: Path) -> str | Path:
    """Reads a model's name as it is read from a settings file in `folder`."""
    source = _value("model", _RawSetting(text, "The model", folder))
    return source if isinstance(source, Path) else text


def origin_of(name: str, flags: Mapping[str, object]) -> str:
    """Says where a setting was given, or else where to give it."""
    entry = _given(flags).get(name)
    return entry.origin if entry else f"{name} in {settings_path(flags)}"


def keep_keys_private(flags: Mapping[str, object]) -> None:
    """Closes the user's own settings file to other users if it holds a key. One that --config names may be shared."""
    if not _named_file(flags) and (path := settings_file(flags)) and not _from_file(path).keys().isdisjoint(SECRETS):
        with suppress(OSError):
            if (mode := path.stat().st_mode) & 0o077:
                path.chmod(mode & 0o700)


def checked_key(key: str, origin: str) -> str:
    if not (key.isascii() and key.strip().isprintable()):
        raise UsageError(f"{origin} has a character that a key cannot have. Copy it again.")
    return key.strip()


def settings_path(flags: Mapping[str, object]) -> Path:
    """Gives the place of the settings file, which need not exist."""
    if named := _named_file(flags):
        return Path(os.path.expanduser(str(named)))
    # The working directory is never searched, because editors start us inside untrusted repositories.
    return platformdirs.user_config_path("foretype", False) / "config.toml"


def settings_file(flags: Mapping[str, object]) -> Path | None:
    path = settings_path(flags)
    return path if _named_file(flags) or (path.is_absolute() and path.exists()) else None


def settings_digest(flags: Mapping[str, object]) -> str:
    """Hashes the values in the settings file, so that a server started with other values can be recognised."""
    path = settings_file(flags)
    values = {} if path is None else {name: entry.value for name, entry in _from_file(path).items()}
    if values.keys().isdisjoint(TIED_TO_MODEL):  # A running server follows a change of the model by itself.
        values.pop("model", None)
    return hashlib.sha256(repr(sorted(values.items())).encode()).hexdigest()


def _given(flags: Mapping[str, object]) -> dict[str, _RawSetting]:
    _refuse_misspelt_variables()
    path = settings_file(flags)
    given = {} if path is None else _from_file(path)
    for name in Settings.model_fields:
        if value := os.environ.get(variable := f"FORETYPE_{name.upper()}"):
            given[name] = _RawSetting(value, variable, Path(), is_variable=True)
        if flags.get(name) is not None:
            given[name] = _RawSetting(flags[name], flag(name), Path())
    return given


def _named_file(flags: Mapping[str, object]) -> object:
    return flags.get("config") or os.environ.get("FORETYPE_CONFIG")


def _refuse_misspelt_variables() -> None:
    """Refuses a FORETYPE_* variable that resembles a setting. Any other may belong to another program."""
    known = [*Settings.model_fields, "config", "url_key"]
    for variable, value in os.environ.items():
        name = variable.removeprefix("FORETYPE_").lower()
        is_unknown = value and variable.startswith("FORETYPE_") and name not in known
        if is_unknown and (near := difflib.get_close_matches(name, known, 1, cutoff=0.8)):
            raise UsageError(f"{variable} is not a setting. Did you mean FORETYPE_{near[0].upper()}?")


def _from_file(path: Path) -> dict[str, _RawSetting]:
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
        if isinstance(value, dict):
            raise UsageError(f"{path} has the unknown key {key!r}. Settings go at the top, under no [heading].")
        if name not in Settings.model_fields:
            near = difflib.get_close_matches(name.lower(), Settings.model_fields, 1)
            cure = f"Did you mean {near[0]}?" if near else "`foretype serve --help` lists the settings."
            raise UsageError(f"{path} has the unknown key {key!r}. {cure}")
        if name in given:
            raise UsageError(f"{path} sets {name} twice. Remove one of the two.")
        # pydantic would accept true and false as the numbers 1 and 0.
        if isinstance(value, bool) and Settings.model_fields[name].annotation is not bool:
            raise UsageError(f"{key} in {path} cannot be true or false. `foretype serve --help` says what it takes.")
        given[name] = _RawSetting(value, f"{key} in {path}", path.parent)
    return given


def _value(name: str, entry: _RawSetting) -> object:
    value = entry.value
    if name == "adapter":
        paths = value if not isinstance(value, str) else value.split(os.pathsep) if entry.is_variable else [value]
        return [_path(path, entry) for path in paths] if isinstance(paths, list) else value
    if name == "api_key" and isinstance(value, str):
        return [value] if value else []
    if name in ("allow_host", "allow_origin") and isinstance(value, str):
        return value.replace(",", " ").split()
    if name in ("weights_cache", "api_key_file", "tls_cert", "tls_key"):
        return _path(value, entry)
    if name in ("model", "tokenizer", "chat_model", "edit_model", "chat_template") and isinstance(value, str):
        # A local folder or file becomes a `Path`. A name, such as a hub name, stays a string.
        path = _path(value, entry)
        is_file_name = value.lower().endswith(".gguf") and "/" not in value and not entry.is_variable
        is_deep = len(Path(value).parts) > 2 and ":" not in value and not _begins_with_registry(value)
        is_path = os.path.isabs(value) or value.startswith((".", "~")) or is_deep or is_file_name
        # A variable applies in every directory, so a folder there with the model's name must not replace the model.
        return path if is_path or (not entry.is_variable and os.path.exists(str(path))) else value
    return value


def _begins_with_registry(name: str) -> bool:
    """Tells Ollama's `HOST/OWNER/MODEL` from a relative path of three parts."""
    host, *rest = name.split("/")
    return len(rest) == 2 and ("." in host or host == "localhost" or ollama_model(name) is not None)


def _path(value: object, entry: _RawSetting) -> object:
    if not isinstance(value, str):
        return value
    if not value.strip():
        raise UsageError(f"{entry.origin} is empty. Give it a value, or leave it out.")
    if "\0" in value:
        raise UsageError(f"{entry.origin} has a character that no name can have. Put it in single quotes.")
    return entry.folder / os.path.expanduser(value)
