"""Runs a real engine in this process, a step at a time or behind a real socket, and records its steps."""

import math
import os
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import httpx
import numpy as np

from foretype.cli.commands.serve import limits_of
from foretype.cli.settings import Settings
from foretype.cli.startup import served_model
from foretype.cli.team.access_policy import access_policy
from foretype.engine.backend import EngineError, Sampling
from foretype.engine.job import Job
from foretype.engine.local import LocalEngine
from foretype.engine.scheduler import MAX_RUNNING
from foretype.engine.step_loop import StepLoop
from foretype.models.loading import load_model
from foretype.models.options import LoadOptions
from foretype.models.prompts.prompt import Document
from foretype.models.runners.runner import LOGITS_SHARE, PAGE_TOKENS
from foretype.server.app import create_app
from foretype.server.listener import Listener
from foretype.server.service import Service

from .slots import slot_with

PAGES = range(128)  # for a test that feeds a runner one sequence


def load(source, dtype="float32", device="cpu", **options):
    """It takes one thread, since the tests' other worker has the other core."""
    defaults = {"weights_cache": Path(os.environ["FORETYPE_WEIGHTS_CACHE"]), "threads": 1}
    return load_model(source, LoadOptions(**defaults | options, device=device, dtype=dtype))


def bytes_for(model, pages):
    """The budget that pays for this many pages."""
    return math.ceil(pages * PAGE_TOKENS * model.runner.bytes_per_token / (1 - LOGITS_SHARE))


class Watched:
    """A real runner that records its feeds, and lets a test step in after each step."""

    def __init__(self, runner, drafts=False):
        self._runner = runner
        self.draft_tokens = runner.draft_tokens * drafts  # or how many steps there are would depend on their times
        self.steps = []
        self.after_step = lambda logits: None

    def __getattr__(self, name):
        return getattr(self._runner, name)

    def step(self, feeds):
        logits = self._runner.step(feeds)
        self.steps.append(list(feeds))
        self.after_step(logits)
        return logits

    @property
    def tokens_fed(self):
        return sum(len(feed.tokens) for feeds in self.steps for feed in feeds)


def favour(runner, *tokens):
    """Makes a watched runner's next steps choose these tokens."""
    script = iter(tokens)

    def rig(results):
        if results[0].size and (token := next(script, None)) is not None:
            results[0][-1, token] = np.abs(results[0]).max() + 50

    runner.after_step = rig


@dataclass
class Output:
    job: Job
    items: list

    @property
    def error(self):
        return next((item for item in self.items if isinstance(item, EngineError)), None)

    @property
    def text(self):
        return "".join(piece.text for piece in self.items)

    @property
    def last(self):
        return self.items[-1]

    @property
    def finish(self):
        return self.last.finish

    @property
    def ids(self):
        return self.job.tokens[len(self.job.prompt.ids) :]


class Stepped:
    """An engine with no thread, so that a test decides when each step happens. It starts with a cold cache."""

    def __init__(self, model, cache_bytes=1 << 30, slots=MAX_RUNNING, drafts=False):
        self.prompt_format = model.prompt_format
        self.runner = Watched(model.runner, drafts)
        loop = StepLoop(self.runner, cache_bytes, slots)
        self.cache, self.scheduler, self.step = loop.cache, loop.scheduler, loop.step

    def start(self, prompt, heal=True, may_move=False, **sampling):
        sampling = Sampling(**{"max_tokens": 12} | sampling)
        if isinstance(prompt, str):
            prompt = self.prompt_format.document_prompt(Document(prompt), sampling.max_tokens, heal=heal)
        else:
            prompt = self.prompt_format.exact_prompt(prompt, sampling.max_tokens)
        items = []
        job = Job(replace(prompt, may_move=may_move), sampling, self.prompt_format, items.append)
        self.scheduler.add(job)
        return Output(job, items)

    def finish(self):
        while not self.scheduler.is_idle:
            self.step()
        self.cache.audit()

    def run(self, prompt, **options):
        output = self.start(prompt, **options)
        self.finish()
        return output


@dataclass
class Served:
    url: str
    http: httpx.Client
    runner: Watched
    service: Service


def http_client(url):
    """For plain HTTP. Reading the certificates for `verify` would take longer than most tests do."""
    return httpx.Client(base_url=url, timeout=120, trust_env=False, verify=False)


def app_of(service, settings):
    return create_app(service, access_policy(settings), limits_of(settings))


@contextmanager
def served(model, cache_bytes=1 << 30, **defaults):
    """A real socket, in this process so that the runner can be watched."""
    runner, settings = Watched(model.runner), Settings(**defaults)
    runner.chunk_tokens = settings.chunk_tokens or runner.chunk_tokens
    engine = LocalEngine(runner, model.prompt_format, cache_bytes)
    service = Service(slot_with(served_model(settings, model, engine)))
    listener = Listener(app_of(service, settings), "127.0.0.1", 0)
    try:
        with http_client(listener.url) as http:
            yield Served(listener.url, http, runner, service)
    finally:
        engine.close()
        listener.drain(10)
