"""OpenAI's completion protocol, under the paths that Copilot, FauxPilot and both OpenAI SDKs use."""

import asyncio
import time
import uuid
from collections.abc import AsyncGenerator
from contextlib import aclosing
from dataclasses import replace

from fastapi import APIRouter, Request, Response

from ..engine.merging import merged
from .body import parse_body, read_body
from .choice import Choice
from .completion_request import CompletionRequest
from .replies import Json, awaited_reply, json_reply, stream_reply
from .service import ServedModel, Service

TRUNCATED_HEADER = "X-Foretype-Truncated"

_PATHS = (
    "/v1/completions",
    "/v1/engines/{engine:path}/completions",
    "/engines/{engine:path}/completions",
    "/completions",
)


def completion_routes(service: Service) -> APIRouter:
    router = APIRouter()

    async def complete(request: Request) -> Response:
        data = await read_body(request)
        completion = await asyncio.to_thread(_Completion, data, service.ready_model())
        if completion.body.stream:
            return stream_reply(completion.events(), completion.headers)
        return await awaited_reply(request, completion.whole(), completion.headers)

    for path in _PATHS:
        router.add_api_route(path, complete, methods=["POST"])

    @router.get("/v1/models")
    @router.get("/v1/engines")
    async def models() -> Response:
        entry = {"id": service.ready_model().name, "object": "model", "created": 0, "owned_by": "foretype"}
        return json_reply({"object": "list", "data": [entry]})

    return router


class _Completion:
    """Making one parses and tokenises, so it is done off the event loop."""

    def __init__(self, data: bytes, model: ServedModel) -> None:
        self.body = body = parse_body(data, CompletionRequest)
        self._backend = model.backend
        self._sampling = body.sampling(model.defaults)
        self._prompts = body.prompts(model.dialect, self._sampling.max_tokens)
        dropped = [prompt.dropped_chars for prompt in self._prompts]
        self.headers = {TRUNCATED_HEADER: ",".join(map(str, dropped))} if any(dropped) else {}
        decode = model.dialect.tokenizer.decode
        echoes = ["" if not body.echo else item if isinstance(item, str) else decode(item) for item in body.inputs]
        self._choices = [
            Choice(index, echoes[index // body.n], body.logprobs is not None) for index in range(len(echoes) * body.n)
        ]
        self._envelope = {
            "id": f"cmpl-{uuid.uuid4().hex}",
            "object": "text_completion",
            "created": int(time.time()),
            "model": model.name,
        }

    async def whole(self) -> Json:
        async with aclosing(self._updates()) as updates:
            async for _ in updates:
                pass
        return {
            **self._envelope,
            "choices": [choice.take() for choice in self._choices],
            "usage": self._usage(),
        }

    async def events(self) -> AsyncGenerator[Json]:
        async with aclosing(self._updates()) as updates:
            async for choice in updates:
                yield {**self._envelope, "choices": [choice.take()]}
        if self.body.stream_options.include_usage:  # only if asked: others index choices[0] in every event
            yield {**self._envelope, "choices": [], "usage": self._usage()}

    async def _updates(self) -> AsyncGenerator[Choice]:
        streams = [
            self._backend.generate(prompt, replace(self._sampling, choice=choice))
            for prompt in self._prompts
            for choice in range(self.body.n)
        ]
        async with aclosing(merged(streams)) as pieces:
            async for index, piece in pieces:
                self._choices[index].add(piece)
                yield self._choices[index]

    def _usage(self) -> Json:
        finishes = [choice.finish for choice in self._choices if choice.finish is not None]
        read = sum(prompt.token_count for prompt in self._prompts)
        written = sum(finish.completion_tokens for finish in finishes)
        # A prompt's first choice shows what was cached before the request; the others then share its work.
        cached = sum(finish.cached_tokens for finish in finishes[:: self.body.n])
        return {
            "prompt_tokens": read,
            "completion_tokens": written,
            "total_tokens": read + written,
            "prompt_tokens_details": {"cached_tokens": cached},
        }
