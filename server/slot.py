"""Holds one model, and lets it be changed while requests are using it.

A request takes a lease on the model. A change loads the new model beside the old one and swaps them, and the old one
is closed when its last lease ends. If the load fails, the old one stays.
"""

import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Literal

from .health import BackendHealth
from .loads import Load, LoadQueue
from .served_model import ServedModel

_log = logging.getLogger(__name__)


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
        self._history: list[Load] = []  # the oldest first, which is the order in which they run
        self.health = BackendHealth()

    @property
    def model(self) -> ServedModel | None:
        """Gives the model to describe. Generating with it takes a lease."""
        current = self._current
        return current.model if current else None

    @property
    def unfinished_load(self) -> Load | None:
        """Gives the load that is running, or else the next one to run."""
        return next((load for load in self._history if not load.result.done()), None)

    @property
    def state(self) -> Literal["empty", "loading", "ready", "failed"]:
        """A slot that has a model is ready, also while the next one loads."""
        is_loading = self.unfinished_load is not None  # This is read first, as a load swaps before it is done.
        if self._current is not None:
            return "ready"
        return "loading" if is_loading else "failed" if self._history else "empty"

    @property
    def activity(self) -> str:
        """Gives the step of the load that is running, if there is one."""
        load = self.unfinished_load
        return load.steps[-1] if load and load.steps else ""

    @property
    def failure(self) -> str:
        """Says why a slot has failed."""
        finished = [load.result for load in self._history if load.result.done()]
        return str(finished[-1].exception())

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

    def fill(self) -> Load:
        """Has the settings' model loaded, unless a load is under way."""
        return self.unfinished_load or self.change(self._load)

    def change(self, load_model: Callable[[], ServedModel]) -> Load:
        """Queues a load, which ends with a swap."""

        def load_and_swap() -> str:
            self.swap(model := load_model())
            return model.name

        self._history.append(load := Load(load_and_swap))
        self._loads.add(load.run)
        return load

    def _release(self, leased: _LeasedModel) -> None:
        with self._lock:
            leased.leases -= 1
            if leased.leases == 0:  # Closing waits for the engine's current step, which the event loop must not.
                threading.Thread(target=leased.model.close, name="close", daemon=True).start()
