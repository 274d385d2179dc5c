"""Turns the settings into loaded models and their default sampling."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, TypeVar

import platformdirs

from ..engine.backend import Priority, Sampling
from ..models.checkpoints.hub import ModelSource
from ..models.loading import ModelInfo
from ..models.options import LoadOptions
from .default_model import load_default
from .settings import Settings

_SAMPLING = {"max_tokens", "temperature", "top_k", "top_p", "repetition_penalty"}

_Loaded = TypeVar("_Loaded")


def load(settings: Settings, loader: Callable[[ModelSource, LoadOptions], _Loaded]) -> tuple[_Loaded, str]:
    """Loads the main model. Also gives what the user should be told about the choice, if they made none."""
    options = model_options(settings)
    if settings.model:
        return loader(settings.model, options), ""
    return load_default(settings, lambda name: loader(name, options))


def default_sampling(settings: Settings) -> Sampling:
    return Sampling(**settings.model_dump(include=_SAMPLING))


def default_chat_sampling(settings: Settings, model: ModelInfo) -> Sampling:
    """Gives the model's recommended sampling for chat, overridden by whatever the user has set."""
    values: dict[str, Any] = {"max_tokens": model.prompt_format.window, **model.chat_sampling}
    values["priority"] = Priority.CHAT
    return Sampling(**values | settings.model_dump(include=_SAMPLING, exclude_unset=True))


def model_options(settings: Settings) -> LoadOptions:
    options = replace(_options(settings), tokenizer=settings.tokenizer, adapters=settings.adapter)
    return options if settings.chat_model is None else replace(options, chat_template=None)


def chat_model_options(settings: Settings) -> LoadOptions:
    return replace(_options(settings), clamps_context=True)


def edit_model_options(settings: Settings) -> LoadOptions:
    return replace(chat_model_options(settings), chat_template=None, system_prompt=None)


def _options(settings: Settings) -> LoadOptions:
    return LoadOptions(
        weights_cache=settings.weights_cache or platformdirs.user_cache_path("foretype", False) / "weights",
        device=settings.device,
        dtype=settings.dtype,
        context=settings.context,
        threads=settings.threads,
        cache_bytes=settings.cache_mib << 20,
        chunk_tokens=settings.chunk_tokens,
        draft_tokens=settings.draft_tokens,
        chat_template=settings.chat_template,
        system_prompt=settings.system_prompt,
    )
