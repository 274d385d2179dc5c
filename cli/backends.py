"""Starts what does the generating: an engine here, another server, or replicas."""

from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass

from ..engine.backend import Backend
from ..engine.local import LocalEngine
from ..engine.upstream.backend import UpstreamBackend
from ..engine.upstream.wire import Wire
from ..models.hub import Source
from ..models.loading import Described, describe_model, load_model
from ..models.options import LoadOptions
from .addresses import checked_url
from .errors import UsageError
from .setting_sources import checked_key
from .settings import Settings
from .startup import chat_model_options, check_chats, load


@dataclass(frozen=True)
class Started:
    model: Described
    backend: Backend


def check_backend(settings: Settings) -> None:
    """Refuses settings that contradict each other, before anything is loaded."""
    if settings.upstream is not None:
        checked_url(settings.upstream, "--upstream")
        checked_key(settings.upstream_key or "", "--upstream-key")
        if settings.model is None:
            raise UsageError("--upstream needs --model, for the tokenizer. Name the model that the upstream serves.")
        if settings.adapter or settings.replicas:
            raise UsageError("--upstream loads no weights, so it takes no --adapter or --replicas. Leave those out.")
    if settings.ray_address is not None and settings.replicas is None:
        raise UsageError("--ray-address needs --replicas. Say how many engines to run.")


class Backends:
    def __init__(self, settings: Settings, closing: ExitStack, on_crash: Callable[[], None]) -> None:
        """Closing `closing` fails any unfinished work, and ends what was started."""
        self._settings, self._closing, self._on_crash = settings, closing, on_crash

    def main(self) -> Started:
        return load(self._settings, lambda source, options: self._start(source, options, self._settings.upstream_model))

    def chat(self) -> Started | None:
        if (source := self._settings.chat_model) is None:
            return None
        started = self._start(source, chat_model_options(self._settings), None)
        check_chats(started.model)
        return started

    def _start(self, source: Source, options: LoadOptions, upstream_name: str | None) -> Started:
        settings = self._settings
        if settings.upstream is not None:
            described, url = describe_model(source, options, "upstream"), checked_url(settings.upstream, "--upstream")
            url += "/v1" * (url.count("/") == 2)  # a bare host
            wire = Wire(url, (settings.upstream_key or "").strip(), settings.upstream_timeout_seconds)
            self._closing.callback(wire.close)
            return Started(described, UpstreamBackend(wire, upstream_name or described.name, described.dialect))
        model = load_model(source, options)
        engine = LocalEngine(model.runner, model.dialect, options.cache_bytes, self._on_crash)
        self._closing.callback(engine.close)
        return Started(model, engine)
