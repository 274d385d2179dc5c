"""`foretype serve`"""

import logging
import signal
import sys
import threading
from collections.abc import Sequence

from ..engine.local import LocalEngine
from ..models.loading import Model
from ..server.app import create_app
from ..server.listener import Listener
from ..server.service import ServedModel, Service
from .settings import Settings
from .startup import default_chat_sampling, default_sampling, load, load_chat_model

_log = logging.getLogger(__name__)

_DRAIN_S = 4.0
_FAREWELL_S = 1.0


def serve(settings: Settings) -> int:
    """Runs until a signal arrives or an engine crashes."""
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    service, crashed = Service(), threading.Event()
    engines: list[LocalEngine] = []

    def started(model: Model) -> ServedModel:
        engines.append(LocalEngine(model.runner, model.dialect, settings.cache_mib << 20, on_crash=crashed.set))
        chat_defaults = default_chat_sampling(settings, model)
        return ServedModel(
            model.name, engines[-1], model.dialect, default_sampling(settings), model.chat, chat_defaults
        )

    listener = Listener(create_app(service), settings.host, settings.port)
    try:
        model, chat_model = load(settings), load_chat_model(settings)
        service.chat_model = None if chat_model is None else started(chat_model)
        service.model = started(model)
        lines = [_describe(role, loaded) for role, loaded in (("model", model), ("chat model", chat_model)) if loaded]
        print(f"Foretype is ready at {listener.url}", *lines, sep="\n", flush=True)
        while not crashed.wait(1):  # on Windows, a wait with no timeout is deaf to Ctrl-C
            pass
        service.has_failed = True
        return 1
    finally:
        _stop(listener, engines)


def _describe(role: str, model: Model) -> str:
    placement = f"device {model.device}, precision {model.precision}"
    return f"  {role} {model.name}, {placement}, window {model.dialect.window} tokens"


def _stop(listener: Listener, engines: Sequence[LocalEngine]) -> None:
    try:
        if not listener.drain(0.5):
            _log.info("Waiting for the requests under way. Press Ctrl-C to end them now.")
            listener.drain(_DRAIN_S - 0.5)
    finally:
        for number in (signal.SIGINT, signal.SIGTERM):  # exiting in the middle of a forward step would abort
            signal.signal(number, signal.SIG_IGN)
        for engine in engines:
            engine.close()  # what is still running ends with an error, rather than a cut connection
        listener.drain(_FAREWELL_S)
