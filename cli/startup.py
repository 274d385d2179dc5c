"""Turns the settings into a loaded model and its default sampling."""

import logging

from ..engine.backend import Sampling
from ..models.errors import FetchError
from ..models.hub import tokenizer_folder
from ..models.loading import LoadOptions, Model, load_model
from .settings import DEFAULT_MODEL, FALLBACK_MODEL, Settings

_log = logging.getLogger(__name__)


def load(settings: Settings) -> Model:
    options = LoadOptions(
        # Fetched first, so that its failure is not taken for the default model's.
        tokenizer=None if settings.tokenizer is None else tokenizer_folder(settings.tokenizer),
        device=settings.device,
        dtype=settings.dtype,
        context=settings.context,
        threads=settings.threads,
        cache_bytes=settings.cache_mib << 20,
    )
    try:
        return load_model(settings.model or DEFAULT_MODEL, options)
    except FetchError as error:
        if settings.model is not None:
            raise
        _log.warning("%s\nUsing %s instead, a smaller model that is weaker at code.", error, FALLBACK_MODEL)
        return load_model(FALLBACK_MODEL, options)


def default_sampling(settings: Settings) -> Sampling:
    return Sampling(
        max_tokens=settings.max_tokens,
        temperature=settings.temperature,
        top_k=settings.top_k,
        top_p=settings.top_p,
        repetition_penalty=settings.repetition_penalty,
    )
