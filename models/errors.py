"""Defines the errors of loading a model and of building a prompt."""

import re
from contextlib import suppress
from pathlib import Path

from ..errors import ForetypeError

_SMALL_FILES = (".jinja", ".json", ".model", ".txt")
_MAX_LINKS = 8

UNPACKED_SUFFIX = ".unpacked"  # of the folder of a model that came from a pack


class ModelError(ForetypeError):
    """The model cannot be loaded as asked."""


class FetchError(ModelError):
    """The model is not on this machine, and the hub did not supply it."""


class FitError(ModelError):
    """The model needs more memory than is free."""


class DamagedError(ModelError):
    """A file of the checkpoint is unreadable, or disagrees with the others."""

    def __init__(self, path: Path, fault: str, remark: str = "") -> None:
        super().__init__(f"{path} is damaged: {fault}. {_cure(path)}{remark}")


class ConfigError(ModelError):
    """A folder's config.json does not describe its weights, which may well be sound."""

    def __init__(self, folder: Path, fault: str) -> None:
        super().__init__(
            f"{folder / 'config.json'} is damaged, or is another model's: {fault}. "
            "Keep the weights, and correct that file or put the publisher's in its place."
        )


class PromptError(ForetypeError):
    """The model cannot take this prompt. The message never quotes it."""


class ChatError(PromptError):
    """The model cannot take these messages."""


def first_line(error: BaseException) -> str:
    """Shortens a library's error message to fit inside a sentence of ours."""
    lines = str(error).strip().splitlines()
    return lines[0][:200].rstrip(". :") if lines else type(error).__name__


def hub_blob(path: Path) -> Path | None:
    """Follows a file's links to a blob of the hub's cache, if they lead to one. That may be a link in turn."""
    with suppress(OSError):  # The last is no link.
        for _ in range(_MAX_LINKS):
            path = path.parent.resolve() / path.name
            if path.parent.name == "blobs" and path.parent.parent.name.startswith("models--"):
                return path
            path = path.parent / path.readlink()
    return None


def _cure(path: Path) -> str:
    blob, real = hub_blob(path), path.resolve()
    if any(parent.suffix == UNPACKED_SUFFIX for parent in path.parents):
        return "Run `foretype unpack` with its pack again."
    if re.fullmatch(r"sha256-\w+", real.name):
        return f"Delete {'it' if real.name == path.name else real}, and run `ollama pull` or `ollama create` again."
    # The hub's cache holds links to blobs; deleting only a link would bring the same bytes back.
    if path.suffix in _SMALL_FILES:
        return f"Delete {real}, and that file alone is downloaded again." if blob else "Replace it with a sound copy."
    cached = next((parent for parent in (blob or path).parents if parent.name.startswith("models--")), None)
    shared = f" and {real}," if blob and real != blob else ""  # a store of blobs for all the models in the cache
    return f"Delete {cached or 'it'}{shared} and download it again."
