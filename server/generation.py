"""Runs the choices of one request, and answers in OpenAI's envelope, streamed or whole."""

import time
import uuid
from collections.abc import AsyncGenerator, Mapping, Sequence
from contextlib import aclosing
from dataclasses import dataclass, field, replace
from typing import Protocol

from fastapi import Request, Response

from ..engine.backend import Finish, Piece, Sampling
from ..engine.merging import merged
from ..models.prompts.prompt import Prompt
from ..suggest.suggester import Suggester
from .replies import Json, awaited_reply, stream_reply
from .sampling_fields import SamplingFields
from .service import ServedModel

TRUNCATED_HEADER = "X-Foretype-Truncated"


class Choice(Protocol):
    finish: Finish | None

    def add(self, piece: Piece) -> None: ...

    def take(self) -> Json:
        """What has been added since the last call."""


@dataclass(frozen=True)
class Generation:
    model: ServedModel
    body: SamplingFields
    prompts: Sequence[Prompt]
    sampling: Sampling
    choices: Sequence[Choice]  # `n` for each prompt
    id_prefix: str
    object_name: str
    suggesters: Mapping[int, Suggester] = field(default_factory=dict)  # of the prompts whose output is cleaned

    async def reply(self, request: Request, event_name: str | None = None) -> Response:
        envelope = {
            "id": f"{self.id_prefix}-{uuid.uuid4().hex}",
            "object": self.object_name,
            "created": int(time.time()),
            "model": self.model.name,
        }
        headers = truncation_headers(self.prompts)
        if self.body.stream:
            return stream_reply(self._events(envelope), headers, event_name)
        return await awaited_reply(request, self._whole(envelope), headers)

    async def _whole(self, envelope: Json) -> Json:
        async with aclosing(self._updates()) as updates:
            async for _ in updates:
                pass
        return {**envelope, "choices": [choice.take() for choice in self.choices], "usage": self._usage()}

    async def _events(self, envelope: Json) -> AsyncGenerator[Json]:
        async with aclosing(self._updates()) as updates:
            async for choice in updates:
                yield {**envelope, "choices": [choice.take()]}
        if self.body.stream_options.include_usage:  # only if asked: others index choices[0] in every event
            yield {**envelope, "choices": [], "usage": self._usage()}

    async def _updates(self) -> AsyncGenerator[Choice]:
        backend, deadline = self.model.backend, time.monotonic() + self.model.deadline_s
        samplings = [replace(self.sampling, choice=choice) for choice in range(self.body.n)]
        streams = [
            self.suggesters[index].suggest(backend, sampling, deadline)
            if index in self.suggesters
            else backend.generate(prompt, sampling)
            for index, prompt in enumerate(self.prompts)
            for sampling in samplings
        ]
        async with aclosing(merged(streams)) as pieces:
            async for index, piece in pieces:
                self.choices[index].add(piece)
                yield self.choices[index]

    def _usage(self) -> Json:
        finishes = [choice.finish for choice in self.choices if choice.finish is not None]
        read = sum(prompt.token_count for prompt in self.prompts)
        written = sum(finish.completion_tokens for finish in finishes)
        # A prompt's first choice shows what was cached before the request; the others then share its work.
        cached = sum(finish.cached_tokens for finish in finishes[:: self.body.n])
        return {
            "prompt_tokens": read,
            "completion_tokens": written,
            "total_tokens": read + written,
            "prompt_tokens_details": {"cached_tokens": cached},
        }


def finish_fields(finish: Finish | None) -> Json:
    reason = {"empty_reason": finish.empty_reason} if finish and finish.empty_reason else {}
    return {"finish_reason": finish and finish.reason, **reason}


def truncation_headers(prompts: Sequence[Prompt]) -> dict[str, str]:
    dropped = [prompt.dropped_chars for prompt in prompts]
    return {TRUNCATED_HEADER: ",".join(map(str, dropped))} if any(dropped) else {}
