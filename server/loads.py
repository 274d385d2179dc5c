"""Runs the loads of models one at a time, and lets a request follow one."""

import asyncio
import logging
import queue
from collections.abc import AsyncGenerator, Callable
from concurrent.futures import Future
from contextlib import suppress

from ..errors import ForetypeError, describe_error, wants_traceback
from .errors import ApiError

_log = logging.getLogger(__name__)

_POLL_S = 0.1


class Load(logging.Handler):
    """One load of a model. Its steps are what the code in `models/` logs while it runs."""

    def __init__(self, work: Callable[[], str]) -> None:
        super().__init__()
        self._work = work
        self.steps: list[str] = []  # such as "Downloading model.safetensors"
        self.result: Future[str] = Future()  # the model's name once it is being served, or else the load's error

    def emit(self, record: logging.LogRecord) -> None:
        self.steps.append(record.getMessage().rpartition("\n")[2])

    def run(self) -> None:
        """Raises the load's error, besides putting it in `result`."""
        logger, failure = logging.getLogger("foretype.models"), "The server stopped while it loaded the model."
        self.steps.append("Loading the model")
        logger.addHandler(self)
        try:
            self.result.set_result(self._work())
        except Exception as error:
            failure = describe_error(error)
            if wants_traceback():
                _log.exception("Loading the model failed")
            raise ForetypeError(failure) from None
        finally:
            logger.removeHandler(self)
            if not self.result.done():  # The error itself is not kept, as its traceback would hold on to the weights.
                self.result.set_exception(ForetypeError(failure))

    async def progress(self) -> AsyncGenerator[str]:
        """Yields each step until the load has ended, and raises if it failed. Leaving early does not stop it."""
        shown = max(0, len(self.steps) - 1)
        while not self.result.done() or shown < len(self.steps):
            if shown < len(self.steps):
                yield self.steps[shown]
                shown += 1
            else:
                await asyncio.sleep(_POLL_S)
        if error := self.result.exception():
            raise ApiError(500, str(error))


class LoadQueue:
    """The main thread runs what is queued here, because only there can a signal interrupt a load."""

    def __init__(self) -> None:
        self._waiting: queue.SimpleQueue[Callable[[], None]] = queue.SimpleQueue()

    def add(self, job: Callable[[], None]) -> None:
        self._waiting.put(job)

    def run_next(self, wait_s: float) -> None:
        with suppress(queue.Empty):
            self._waiting.get(timeout=wait_s)()
