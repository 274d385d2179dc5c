"""The backend that runs a model in this process, on a thread of its own."""

import asyncio
import contextlib
import logging
import queue
import threading
import time
from collections.abc import AsyncGenerator, Callable
from functools import partial

from ..models.prompts.prompt import Prompt
from ..models.prompts.prompt_format import PromptFormat
from ..models.runners.runner import Runner, WeightsLostError, pages_for
from .backend import EngineError, Piece, Priority, Sampling
from .job import Job
from .step_loop import StepLoop
from .streams import Outbox, read_outbox

_log = logging.getLogger(__name__)

_STOPPED = "The engine has stopped. Restart the server."
_WEIGHTS_LOST = "The model's converted weights were damaged, and could not be rebuilt. Restart the server."
_AUDIT_EVERY_S = 10
_MAX_YIELD_S = 5  # for each step, so that a chat still moves on a server that is never free of suggestions
_SHORT_WINDOW_TOKENS = 512  # room for a short window's prompt, its output and the full prompt's output


class LocalEngine:
    def __init__(
        self, runner: Runner, prompt_format: PromptFormat, cache_bytes: int, on_crash: Callable[[], None] = lambda: None
    ) -> None:
        self._prompt_format, self._on_crash = prompt_format, on_crash
        # This engine pauses between steps while that one, which runs on the same cores, makes a suggestion.
        self.yields_to: LocalEngine | None = None
        self._has_no_inline_job = threading.Event()
        self._has_no_inline_job.set()
        self._loop = StepLoop(runner, cache_bytes)
        self._cache, self._scheduler = self._loop.cache, self._loop.scheduler
        self._inbox: queue.SimpleQueue[Job | None] = queue.SimpleQueue()  # None asks the thread to end
        self._has_stopped, self._next_audit = False, 0.0
        self._thread = threading.Thread(target=self._run, name="engine", daemon=True)
        self._thread.start()

    def generate(self, prompt: Prompt, sampling: Sampling) -> AsyncGenerator[Piece]:
        return read_outbox(partial(self._submit, prompt, sampling))

    def occupancy(self) -> tuple[int, int]:
        """Returns the number of running jobs and the cache's bytes. Another thread may see values one step old."""
        return len(self._scheduler.running), self._cache.used_bytes

    @property
    def is_idle(self) -> bool:
        return self._scheduler.is_idle and self._inbox.empty()

    def prefill_s(self, prompt: Prompt, owner: str) -> float:
        """Estimates the seconds to prefill the prompt's uncached part. Another thread may see a value one step old.

        A suffix that every keystroke would prefill again is not counted.
        """
        if pages_for(len(prompt.ids) + _SHORT_WINDOW_TOKENS) > self._cache.capacity:
            return 0.0  # a short window would evict the full prompt, which would then never be cached
        cached = self._cache.reusable_tokens(prompt, owner)
        return max(0, len(prompt.ids) - prompt.reread_tokens - cached) * self._scheduler.speed.token_s

    def fitted_window(self) -> int:
        """Gives the longest window that this machine fills soon enough for an editor."""
        return self._scheduler.speed.window

    def close(self) -> None:
        """Fails any unfinished work, and waits for the current step to end."""
        self._inbox.put(None)
        self._thread.join()

    def _submit(self, prompt: Prompt, sampling: Sampling, outbox: Outbox) -> Callable[[], None]:
        loop = asyncio.get_running_loop()

        def send(item: Piece | EngineError) -> None:
            with contextlib.suppress(RuntimeError):  # The reader's loop has closed.
                loop.call_soon_threadsafe(outbox.put_nowait, item)

        if sampling.priority == Priority.INLINE:
            self._has_no_inline_job.clear()
        job = Job(prompt, sampling, self._prompt_format, send)
        self._inbox.put(job)
        if self._has_stopped:  # Checked after the put: either the thread's last sweep fails the job, or this does.
            raise EngineError(_STOPPED)
        return job.cancel

    def _run(self) -> None:
        reason = _STOPPED
        try:
            while self._take_jobs(wait=self._scheduler.is_idle):
                if (other := self.yields_to) is not None:
                    other._has_no_inline_job.wait(_MAX_YIELD_S)
                self._loop.step()
                self._note_inline_jobs()
                self._audit_if_idle()
        except WeightsLostError as error:
            _log.error("%s", error)
            reason = _WEIGHTS_LOST
            self._on_crash()
        except BaseException:
            _log.exception("The engine crashed")
            self._on_crash()
        finally:
            self._has_stopped = True
            self._has_no_inline_job.set()
            while not self._inbox.empty():
                self._take_jobs(wait=False)
            for job in self._scheduler.jobs:
                job.fail(EngineError(reason))

    def _note_inline_jobs(self) -> None:
        if any(job.sampling.priority == Priority.INLINE for job in self._scheduler.jobs):
            self._has_no_inline_job.clear()
        elif self._inbox.empty():
            self._has_no_inline_job.set()

    def _audit_if_idle(self) -> None:
        """A failed audit stops the engine, because a page that is used twice could show one owner's code to another."""
        if self.is_idle and time.monotonic() >= self._next_audit:
            self._cache.audit()
            self._next_audit = time.monotonic() + _AUDIT_EVERY_S

    def _take_jobs(self, wait: bool) -> bool:
        while wait or not self._inbox.empty():
            if (job := self._inbox.get()) is None:
                return False
            self._scheduler.add(job)
            wait = False
        return True
