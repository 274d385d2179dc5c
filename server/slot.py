"""Holds one model, and lets it be changed while requests are using it.

A request takes a lease on the model. A change loads the new model beside the old one and swaps them, and the old one
is closed when its last lease ends. If the load fails, the old one stays.
"""

import asyncio
import logging
import queue
import threading
from collections.abc import AsyncGenerator, Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Literal

from ..errors import ForetypeError, describe_error
from .errors import ApiError
from .health import BackendHealth
from .monitoring.request_log import log as request_log
from .served_model import ServedModel

_log = logging.getLogger(__name__)

_POLL_S = 0.1


class LoadQueue:
    """Loads take turns on the main thread, because only there can a signal end one."""

    def __init__(self) -> None:
        self._waiting: queue.SimpleQueue[Callable[[], None]] = queue.SimpleQueue()

    def add(self, load: Callable[[], None]) -> None:
        self._waiting.put(load)

    def run_next(self, wait_s: float) -> None:
        with suppress(queue.Empty):
            self._waiting.get(timeout=wait_s)()


@dataclass
class _LeasedModel:
    model: ServedModel
    leases: int = 1  # The slot holds one for as long as it serves the model.


class ModelSlot:
    def __init__(self, loads: LoadQueue, load: Callable[[], ServedModel]) -> None:
        """`load` gives the model that the settings name. The slot is empty until `fill` or `change` is called."""
        self._loads, self._load = loads, load
        self._lock = threading.Lock()  # for the counts of leases
        self._current: _LeasedModel | None = None
        self._latest_load: Future[str] | None = None
        self.steps = [""]  # of every load, such as "Downloading model.safetensors"; "" marks the end of one
        self.health = BackendHealth()

    @property
    def model(self) -> ServedModel | None:
        """Gives the model to describe. Generating with it takes a lease."""
        current = self._current
        return current.model if current else None

    @property
    def state(self) -> Literal["empty", "loading", "ready", "failed"]:
        """A slot that has a model is ready, also while the next one loads."""
        load = self._latest_load
        is_loading = load is not None and not load.done()  # This is read first, as a load swaps before it is done.
        if self._current is not None:
            return "ready"
        return "loading" if is_loading else "empty" if load is None else "failed"

    @property
    def activity(self) -> str:
        """Gives the step of the load that is under way, if there is one."""
        return self.steps[-1]

    @property
    def failure(self) -> str:
        """Says why the latest load failed, if it did."""
        load = self._latest_load
        return str(load.exception() or "") if load and load.done() else ""

    @contextmanager
    def lease(self) -> Iterator[ServedModel]:
        """Keeps the present model open until the block ends. The slot must be ready."""
        with self._lock:
            leased = self._current
            assert leased is not None
            leased.leases += 1
        try:
            yield leased.model
        finally:
            self._release(leased)

    def swap(self, model: ServedModel) -> None:
        with self._lock:
            old, self._current, self.health = self._current, _LeasedModel(model), BackendHealth()
        if old is not None:
            _log.info("Changed to the model %s", model.description)
            self._release(old)

    def fill(self) -> Future[str]:
        """Has the settings' model loaded, unless a load is under way."""
        if self._latest_load is not None and not self._latest_load.done():
            return self._latest_load
        return self.change(self._load)

    def change(self, load: Callable[[], ServedModel]) -> Future[str]:
        """Queues a load. The future gives the model's name once it is being served, or else the load's error."""
        result = self._latest_load = Future[str]()
        self._loads.add(lambda: self._run(load, result))
        return result

    def load_now(self, load: Callable[[], ServedModel]) -> None:
        """Does the same from the main thread, and raises the load's error."""
        self._run(load, result := Future[str]())
        result.result()

    async def progress(self, load: Future[str]) -> AsyncGenerator[str]:
        """Yields each step until the load has ended, and raises if it failed. Leaving early does not stop it."""
        shown, is_done = len(self.steps) - 1, False
        while not is_done:
            is_done = load.done()
            for step in self.steps[shown:]:
                shown += 1
                if step:
                    yield step
            if not is_done:
                await asyncio.sleep(_POLL_S)
        if error := load.exception():
            raise ApiError(500, str(error))

    def _run(self, load: Callable[[], ServedModel], result: Future[str]) -> None:
        try:
            with _steps_shown_by(self):
                model = load()
        except Exception as error:
            # The error itself is not kept, since its traceback would hold on to the weights.
            failure = ForetypeError(describe_error(error))
            is_expected = isinstance(error, ForetypeError | OSError)
            if self.model is not None or not is_expected:  # Whoever asked for a slot's first model reports its failure.
                _log.error("%s", failure, exc_info=not is_expected)
            result.set_exception(failure)
        else:
            self.swap(model)
            result.set_result(model.name)

    def _release(self, leased: _LeasedModel) -> None:
        with self._lock:
            leased.leases -= 1
            if leased.leases == 0:  # Closing waits for the engine's current step, which the event loop must not.
                threading.Thread(target=leased.model.close, name="close", daemon=True).start()


@contextmanager
def _steps_shown_by(slot: ModelSlot) -> Iterator[None]:
    """The code that loads a model logs its steps, for the commands that run it in a terminal."""

    class StepHandler(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            if record.name != request_log.name:
                slot.steps.append(record.getMessage().rpartition("\n")[2])

    logger, handler = logging.getLogger("foretype"), StepHandler()
    slot.steps.append("Loading the model")
    logger.addHandler(handler)
    try:
        yield
    finally:
        logger.removeHandler(handler)
        slot.steps.append("")
