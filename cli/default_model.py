"""Chooses the model for a user who has named none."""

import logging
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

import platformdirs

from ..models.checkpoints.hub import local_path
from ..models.errors import FetchError
from .settings import DEFAULT_MODEL, EARLIER_DEFAULT_MODEL, FALLBACK_MODELS, Settings

_log = logging.getLogger(__name__)

_BETTER_MODEL = (
    f"Still using {EARLIER_DEFAULT_MODEL}, which you have downloaded. {DEFAULT_MODEL} knows more languages and sees "
    "the code after the cursor. To change to it, run `foretype use qwen2.5-coder-0.5b`."
)

_TOLD, _FELL_BACK = "told-of-new-default", "used-a-fallback"  # empty files in the state folder

_Loaded = TypeVar("_Loaded")


def default_model(settings: Settings) -> str:
    """Of the present default and the earlier one, a user keeps whichever they downloaded first."""
    if settings.tokenizer or settings.adapter:  # With no model named, these were made for the earlier default.
        return EARLIER_DEFAULT_MODEL
    if _marker(_FELL_BACK).exists():  # Only a failed download brought the earlier default here.
        return DEFAULT_MODEL
    folders = {name: local_path(name, with_tokenizer=True) for name in (DEFAULT_MODEL, EARLIER_DEFAULT_MODEL)}
    downloaded_at = {name: folder.stat().st_mtime for name, folder in folders.items() if folder}
    return min(downloaded_at, key=downloaded_at.__getitem__, default=DEFAULT_MODEL)


def load_default(settings: Settings, load: Callable[[str], _Loaded]) -> tuple[_Loaded, str]:
    """Loads the default, or a fallback if it cannot be downloaded. Also gives what the user should be told."""
    name = default_model(settings)
    if name != DEFAULT_MODEL:
        loaded = load(name)
        is_news = not (settings.tokenizer or settings.adapter) and _mark(_TOLD)
        if is_news:
            _log.warning(_BETTER_MODEL)
        return loaded, _BETTER_MODEL if is_news else ""
    try:
        return load(name), ""
    except FetchError as error:
        _log.warning("%s", cause := error)
    for fallback in FALLBACK_MODELS:
        try:
            loaded = load(fallback)
        except FetchError as error:
            _log.warning("%s", error)
        else:
            _mark(_FELL_BACK)
            _log.warning(notice := f"Using {fallback} instead, a smaller model that is weaker at code.")
            return loaded, f"{cause} {notice}"
    raise cause


def _marker(name: str) -> Path:
    return platformdirs.user_state_path("foretype", False) / name


def _mark(name: str) -> bool:
    """Tells whether the marker is new."""
    try:
        _marker(name).parent.mkdir(parents=True, exist_ok=True)
        _marker(name).touch(exist_ok=False)
    except OSError:
        return False
    return True
