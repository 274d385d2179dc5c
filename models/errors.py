"""Defines the errors of loading a model and of building a prompt."""

from pathlib import Path

from ..errors import ForetypeError


class ModelError(ForetypeError):
    """The model cannot be loaded as asked."""


class FetchError(ModelError):
    """The model is not on this machine, and the hub did not supply it."""


class FitError(ModelError):
    """The model needs more memory than is free."""


class DamagedError(ModelError):
    """A file of the checkpoint is unreadable, or disagrees with the others."""

    def __init__(self, path: Path, fault: str) -> None:
        super().__init__(f"{path} is damaged: {fault}. Delete {_to_delete(path)} and download it again.")


class PromptError(ForetypeError):
    """The model cannot take this prompt. The message never quotes it."""


class ChatError(PromptError):
    """The model cannot take these messages."""


def first_line(error: BaseException) -> str:
    """Shortens a library's error message to fit inside a sentence of ours."""
    lines = str(error).strip().splitlines()
    return lines[0][:200].rstrip(". :") if lines else type(error).__name__


def _to_delete(path: Path) -> str:
    # The hub's cache holds links to blobs; deleting only a link would bring the same bytes back.
    cached = [parent for parent in path.parents if parent.name.startswith("models--")]
    return str(cached[0]) if cached else "it"
