"""The JSON files in a model's folder."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from .errors import DamagedError, ModelError, first_line

Config = Mapping[str, Any]


def read_json(path: Path) -> Config:
    """The object in a JSON file, or an empty one if there is no such file."""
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
