"""`foretype serve`"""

import logging
import os
import secrets
import signal
import sys
import threading
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from importlib.metadata import version

from ..engine.backend import Backend
from ..engine.local import LocalEngine
from ..engine.sharing import SharingBackend
from ..lsp.records import Record, published
from ..models.loading import Model
from ..server.app import create_app
from ..server.doorway import Doorway
from ..server.listener import Listener
from ..server.request_log import log as request_log
from ..server.service import ServedModel, Service
from .log_writer import writing_aside
from .settings import EDITOR_WINDOW, Settings
from .startup import default_chat_sampling, default_sampling, load, load_chat_model

_log = logging.getLogger(__name__)

_DRAIN_S = 4.0
_FAREWELL_S = 1.0


class _Activity(logging.Handler):
    """Lets editors show what the loading is at."""

    def __init__(self, service: Service) -> None:
        super().__init__()
        self._service = service

    def emit(self, record: logging.LogRecord) -> None:
        if record.name != request_log.name:
            self._service.activity = record.getMessage().rpartition("\n")[2]


def serve(settings: Settings, editors_digest: str | None = None) -> int:
    """Runs until a signal arrives or an engine crashes.

    With the digest of its settings it serves editors: on a free port, behind a token, and until they stop asking.
    """
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    service, crashed = Service(), threading.Event()
    logging.getLogger("foretype").addHandler(_Activity(service))
    engines: list[LocalEngine] = []

    def started(model: Model) -> ServedModel:
        engines.append(LocalEngine(model.runner, model.dialect, settings.cache_mib << 20, on_crash=crashed.set))
        return served_model(settings, model, engines[-1])

    token = "" if editors_digest is None else secrets.token_urlsafe(32)
    doorway = Doorway(create_app(service), token) if token else None
    listener = (
        Listener(doorway, "127.0.0.1", 0) if doorway else Listener(create_app(service), settings.host, settings.port)
    )
    record = Record(
        url=listener.url,
        pid=os.getpid(),
        version=version("foretype"),
        token=token,
        settings_digest=editors_digest or "",
    )
    with ExitStack() as cleanup:
        cleanup.enter_context(writing_aside())
        cleanup.callback(_stop, listener, engines)
        _publish(record, cleanup)
        model, chat_model = load(settings), None if doorway else load_chat_model(settings)
        service.chat_model = None if chat_model is None else started(chat_model)
        service.model = started(model)
        lines = [_describe(role, loaded) for role, loaded in (("model", model), ("chat model", chat_model)) if loaded]
        print(f"Foretype is ready at {listener.url}", *lines, sep="\n", flush=True)
        while not crashed.wait(1):  # on Windows, a wait with no timeout is deaf to Ctrl-C
            if doorway and doorway.idle_s > 60 * settings.idle_minutes:
                return 0
        service.has_failed = True
        return 1


def served_model(settings: Settings, model: Model, backend: Backend) -> ServedModel:
    defaults, chat_defaults = default_sampling(settings), default_chat_sampling(settings, model)
    deadline_s, window = settings.deadline_ms / 1000, settings.context or EDITOR_WINDOW
    served = ServedModel(model.name, SharingBackend(backend), model.dialect, defaults, model.chat, chat_defaults)
    return replace(served, deadline_s=deadline_s, editor_window=window, device=model.device, precision=model.precision)


def _publish(record: Record, cleanup: ExitStack) -> None:
    try:
        cleanup.enter_context(published(record))
    except OSError as error:
        if record.token:
            raise
        _log.warning("Editors will need --server to find this server: %s: %s.", error.strerror, error.filename)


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
