"""A real server, prompts and clean-up, around a backend that writes what a test tells it to."""

import asyncio
import math
import re
import time
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cache

from foretype.cli.settings import Settings
from foretype.cli.startup import served_model
from foretype.engine.backend import Finish, Piece, Sampling, Score
from foretype.models.prompts.prompt import Prompt
from foretype.models.prompts.prompt_format import PromptFormat
from foretype.server.listener import Listener
from foretype.server.service import Service

from .slots import slot_with
from support.commands import wait_until
from support.engines import app_of, http_client, load


@dataclass
class Call:
    prompt: str
    tokens: int
    sampling: Sampling
    delay_s: float
    built: Prompt
    written: str = ""
    state: str = "running"  # then "finished", or "stopped" if the reader left first

    async def pause(self):
        began = time.monotonic()
        await asyncio.sleep(min(self.delay_s, 0.05))
        while time.monotonic() < began + self.delay_s:  # noqa: ASYNC110 (a test shortens it from another thread)
            await asyncio.sleep(0.01)


class Script:
    """`reply` is text or a function of the call. It comes `chars` at a time, `delay_s` apart.

    A reply with a `¿` comes a word or a mark at a time, with log-probabilities. The model doubts what follows a `¿`.
    In such a reply, it is only fairly sure of what follows a `¡`.
    """

    def __init__(self, prompt_format):
        self.prompt_format, self.every_call = prompt_format, []
        self.reply, self.chars, self.delay_s = "", 3, 0
        self.is_scored = False  # True cuts a reply that has no `¿` into words too, as a tokenizer would.

    @property
    def calls(self):
        """Without those that only warm the cache."""
        return [call for call in self.every_call if call.sampling.max_tokens]

    def hurry(self):
        """The calls under way write the rest at once."""
        for call in self.every_call:
            call.delay_s = 0

    async def generate(self, prompt, sampling):
        text = self.prompt_format.tokenizer.vocabulary.join(prompt.ids) + prompt.forced
        call = Call(text.decode(), prompt.token_count, sampling, self.delay_s, prompt)
        self.every_call.append(call)
        reply = "" if not sampling.max_tokens else self.reply(call) if callable(self.reply) else self.reply
        ends = [reply.index(stop) for stop in (*sampling.stop, prompt.stop_text) if stop and stop in reply]
        reply = reply[: min(ends, default=None)]
        chunks = [reply[at : at + self.chars] for at in range(0, len(reply), self.chars)]
        is_scored = self.is_scored or "¿" in reply
        chunks = re.findall(r"[¿¡]?(?:\n[ \t]*| ?\w+| ?[^\w\s¿¡]|\s|$)", reply)[:-1] if is_scored else chunks
        try:
            for count, chunk in enumerate(chunks[: sampling.max_tokens], 1):
                await call.pause()
                logprob = math.log({"¿": 0.01, "¡": 0.8}.get(chunk[:1], 1 - 1e-6))
                chunk = chunk.lstrip("¿¡")
                call.written += chunk
                scores = [Score(chunk, chunk.encode(), logprob, None)] if sampling.logprobs else []
                yield Piece(chunk, tuple(scores), completion_tokens=count)
            call.state = "finished"
            reason = "length" if len(chunks) > sampling.max_tokens else "stop"
            yield Piece(finish=Finish(reason), completion_tokens=min(len(chunks), sampling.max_tokens))
        finally:
            call.state = "stopped" if call.state == "running" else call.state


_loaded = cache(load)


def _scripted_app(folder, **settings):
    model = _loaded(folder, chat_template=settings.get("chat_template"))
    own = model.prompt_format
    script = Script(PromptFormat(own.tokenizer, own.vocab_size, 2048, own.stop_ids))
    settings = Settings(**settings)
    served = replace(served_model(settings, model, script), prompt_format=script.prompt_format)
    script.service = Service(slot_with(served))
    return script, app_of(script.service, settings)


@contextmanager
def scripted(folder, port=0, guard=lambda app: app, **settings):
    """Starts a server for a test that needs its own settings, port or network."""
    script, app = _scripted_app(folder, **settings)
    listener = Listener(guard(app), "127.0.0.1", port)
    script.url = listener.url
    try:
        with http_client(listener.url) as script.http:
            yield script
    finally:
        listener.drain(10)


class SharedServer:
    """One socket and thread for many tests. Each gets a new app behind it, so no state carries over."""

    def __init__(self, folder):
        self._folder, self._app, self._in_flight = folder, None, 0
        self.listener = Listener(self, "127.0.0.1", 0)

    async def __call__(self, scope, receive, send):
        self._in_flight += 1
        try:
            await self._app(scope, receive, send)
        finally:
            self._in_flight -= 1

    @contextmanager
    def scripted(self):
        script, self._app = _scripted_app(self._folder)
        script.url = self.listener.url
        with http_client(script.url) as script.http:
            yield script
            script.http.get("/health")  # A request that was sent before this one now counts as in flight.
        script.hurry()
        wait_until(lambda: not self._in_flight)


def writing(marked):
    """Gives a reply that goes on with this line from where the prompt ends. A `¿` is a doubt until it is reached."""

    def reply(call):
        done = call.prompt.rpartition("\n")[2].lstrip()
        ends = [at for at in range(len(marked) + 1) if marked[:at].replace("¿", "") == done]
        return marked[ends[-1] :] + "\n¿" if done and ends else "¿"

    return reply
