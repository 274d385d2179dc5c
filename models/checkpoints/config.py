"""Reads the JSON files in a model's folder."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ..errors import DamagedError, ModelError, first_line

Config = Mapping[str, Any]


def read_json(path: Path) -> Config:
    """Returns the object in a JSON file, or an empty one if there is no such file."""
    try:
        value = json.loads(path.read_bytes())
    except FileNotFoundError:
        return {}
    except OSError as error:
        raise ModelError(f"Cannot read {path}: {error.strerror}. Check its permissions.") from error
    except ValueError as error:
        raise DamagedError(path, f"it is not JSON ({first_line(error)})") from error
    if not isinstance(value, dict):
        raise DamagedError(path, "it does not hold a JSON object")
    return value


def read_config(folder: Path) -> Config:
    if not (folder / "config.json").is_file():
        cure = "Give that to --adapter, and its base to --model."
        if (folder / "adapter_config.json").is_file():
            raise ModelError(f"{folder} holds an adapter, not a whole model. {cure}")
        if (gguf := min(folder.glob("*.gguf"), default=None)) is not None:
            raise ModelError(f"{folder} holds GGUF files. Give --model one of them, such as {gguf}.")
        raise ModelError(f"{folder} has no config.json. Give --model the folder that holds one.")
    return read_json(folder / "config.json")


def stored_dtype(config: Config) -> str:
    return str(config.get("dtype") or config.get("torch_dtype"))


def stated_end_ids(config: Config) -> tuple[int, ...]:
    ids = config.get("eos_token_id")
    return tuple(id_ for id_ in (ids if isinstance(ids, list) else [ids]) if type(id_) is int)
