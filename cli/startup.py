"""Turns the settings into loaded models and their default sampling."""

import logging
from collections.abc import Callable
from dataclasses import replace
from typing import Any, TypeVar

import platformdirs

from ..engine.backend import Backend, Priority, Sampling
from ..engine.deduplication import DeduplicatingBackend
from ..engine.local import LocalEngine
from ..errors import UsageError
from ..models.checkpoints.hub import ModelSource
from ..models.errors import FetchError
from ..models.loading import ModelInfo
from ..models.options import LoadOptions
from ..server.served_model import ServedModel
from ..suggest.infill_cuts import InfillCuts
from .settings import DEFAULT_MODEL, EDITOR_WINDOW, FALLBACK_MODEL, Settings

_log = logging.getLogger(__name__)

_SAMPLING = {"max_tokens", "temperature", "top_k", "top_p", "repetition_penalty"}

_Loaded = TypeVar("_Loaded")


def load(settings: Settings, loader: Callable[[ModelSource, LoadOptions], _Loaded]) -> tuple[_Loaded, str]:
    """Loads the main model. Also gives what the user should be told about the choice, if they made none."""
    options = model_options(settings)
    if settings.model:
        return loader(settings.model, options), ""
    check_model_is_named(settings)
    try:
        return loader(DEFAULT_MODEL, options), ""
    except FetchError as error:
        _log.warning("The download of %s failed. Trying %s.", DEFAULT_MODEL, FALLBACK_MODEL)
        try:
            loaded = loader(FALLBACK_MODEL, options)
        except FetchError:
            raise error from None
        notice = f"{error} Using {FALLBACK_MODEL} instead, a smaller model that is weaker at code."
        _log.warning("%s", notice)
        return loaded, notice


def check_model_is_named(settings: Settings) -> None:
    if not settings.model and (settings.tokenizer or settings.adapter):
        raise UsageError("--tokenizer and --adapter need --model. Name the model that they were made for.")


def served_model(settings: Settings, model: ModelInfo, backend: Backend) -> ServedModel:
    served = ServedModel(
        name=model.name,
        backend=DeduplicatingBackend(backend),
        prompt_format=model.prompt_format,
        defaults=default_sampling(settings),
        chat=model.chat,
        chat_defaults=default_chat_sampling(settings, model),
        deadline_s=settings.deadline_ms / 1000,
        editor_window=lambda: settings.context or EDITOR_WINDOW,
        min_confidence=settings.least_confidence,
        infill_cuts=InfillCuts() if settings.infill_cut == "fixed" else None,
        device=model.device,
        precision=model.precision,
        is_remote=bool(settings.upstream or settings.replicas),
    )
    if not isinstance(backend, LocalEngine):
        return served
    window = served.editor_window if settings.context else backend.fitted_window
    return replace(served, occupancy=backend.occupancy, prefill_s=backend.prefill_s, editor_window=window)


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
