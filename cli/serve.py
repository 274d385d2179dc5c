"""`foretype serve`"""

import signal
import sys
import threading

from ..engine.local import LocalEngine
from ..server.app import create_app
from ..server.listener import Listener
from ..server.service import ServedModel, Service
from .settings import Settings
from .startup import default_sampling, load

_DRAIN_S = 4.0
_FAREWELL_S = 1.0


def serve(settings: Settings) -> int:
    """Runs until a signal arrives or the engine crashes."""
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    service, crashed, engine = Service(), threading.Event(), None
    listener = Listener(create_app(service), settings.host, settings.port)
    try:
        model = load(settings)
        engine = LocalEngine(model.runner, model.dialect, settings.cache_mib << 20, on_crash=crashed.set)
        service.model = ServedModel(model.name, model.dialect, engine, default_sampling(settings))
        print(
            f"Foretype is ready at {listener.url}\n"
            f"  model {model.name}, device {model.device}, precision {model.precision}, "
            f"window {model.dialect.window} tokens",
            flush=True,
        )
        while not crashed.wait(1):  # on Windows, a wait with no timeout is deaf to Ctrl-C
            pass
        service.has_failed = True
        return 1
    finally:
        listener.drain(_DRAIN_S)
        if engine is not None:
            engine.close()  # what is still running ends with an error, rather than a cut connection
            listener.drain(_FAREWELL_S)
