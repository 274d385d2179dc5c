"""Runs the choices of one request, and answers in OpenAI's envelope, streamed or whole."""

import asyncio
import time
import uuid
from collections.abc import AsyncGenerator, Callable, Mapping, Sequence
from contextlib import AbstractContextManager, aclosing, nullcontext
from dataclasses import dataclass, field, replace
from typing import Protocol

from fastapi import Request, Response

from ..engine.backend import Finish, Piece, Sampling
from ..engine.merging import Pieces, distinct, merged
from ..models.prompts.prompt import Prompt
from ..suggest.suggester import Suggester
from .replies import Json, awaited_reply, begun, stream_reply, unless_gone
from .sampling_fields import SamplingFields
from .service import ServedModel
from .tally import Tally, tally_of

TRUNCATED_HEADER = "X-Foretype-Truncated"

_SUPERSEDED = Piece(finish=Finish("stop", 0, 0, "superseded"))
_CUT_SHORT = Piece(finish=Finish("length", 0, 0))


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
    id_prefix: str = "cmpl"
    object_name: str = "text_completion"
    suggesters: Mapping[int, Suggester] = field(default_factory=dict)  # of the prompts whose output is cleaned
    client: str = ""  # for the log, if the protocol tells
    drops_repeats: bool = False
    turn: AbstractContextManager[asyncio.Future[None] | None] = field(default_factory=nullcontext)  # `Editors.turn`
    reshaped: Callable[[Json], Json] = dict  # each event, or the whole reply

    async def reply(self, request: Request, event_name: str | None = None) -> Response:
        envelope = {
            "id": f"{self.id_prefix}-{uuid.uuid4().hex}",
            "object": self.object_name,
            "created": int(time.time()),
            "model": self.model.name,
        }
        headers, tally = truncation_headers(self.prompts), tally_of(request)
        tally.client = self.client or tally.client
        if not self.body.stream:
            return await awaited_reply(request, self._whole(envelope, tally), headers)

        async def streamed() -> Response:
            events = self._events(envelope, tally)
            events = await begun(events) if self.model.is_remote else events
            return stream_reply(events, headers, event_name, says_done=event_name is None)

        return await (unless_gone(request, streamed()) if self.model.is_remote else streamed())

    async def _whole(self, envelope: Json, tally: Tally) -> Json:
        async with aclosing(self._updates(tally)) as updates:
            async for _ in updates:
                pass
        choices = [choice.take() for choice in self.choices if choice.finish is not None]
        return self.reshaped({**envelope, "choices": choices, "usage": self._usage(tally)})

    async def _events(self, envelope: Json, tally: Tally) -> AsyncGenerator[Json]:
        async with aclosing(self._updates(tally)) as updates:
            async for choice in updates:
                yield self.reshaped({**envelope, "choices": [choice.take()]})
        if self.body.stream_options.include_usage:  # only if asked: others index choices[0] in every event
            yield {**envelope, "choices": [], "usage": self._usage(tally)}

    async def _updates(self, tally: Tally) -> AsyncGenerator[Choice]:
        with_text = set()
        with self.turn as superseded:
            async with aclosing(self._pieces(tally, superseded)) as pieces:
                async for index, piece in pieces:
                    if piece.text:
                        with_text.add(index)
                    self.choices[index].add(piece)
                    yield self.choices[index]
        for index, choice in enumerate(self.choices[:1] if self.drops_repeats else self.choices):
            if choice.finish is None:
                choice.add(_CUT_SHORT if index in with_text else _SUPERSEDED)
                tally.is_superseded = True
                yield choice
        if not with_text and (finish := self.choices[0].finish):
            tally.empty_reason = finish.empty_reason or ("blank" if self.sampling.max_tokens else "warm_up")

    def _pieces(self, tally: Tally, superseded: asyncio.Future[None] | None) -> Pieces:
        backend, deadline = tally.metering(self.model.backend), time.monotonic() + self.model.deadline_s
        samplings = [replace(self.sampling, choice=choice) for choice in range(self.body.n)]
        streams = [
            self.suggesters[index].suggest(backend, sampling, deadline)
            if index in self.suggesters
            else backend.generate(prompt, sampling)
            for index, prompt in enumerate(self.prompts)
            for sampling in samplings
        ]
        pieces = merged(streams, superseded)
        return distinct(pieces, len(streams)) if self.drops_repeats else pieces

    def _usage(self, tally: Tally) -> Json:
        read = sum(prompt.token_count for prompt in self.prompts)
        return {
            "prompt_tokens": read,
            "completion_tokens": tally.completion_tokens,
            "total_tokens": read + tally.completion_tokens,
            "prompt_tokens_details": {"cached_tokens": tally.cached_tokens},
        }


def finish_fields(finish: Finish | None) -> Json:
    reason = {"empty_reason": finish.empty_reason} if finish and finish.empty_reason else {}
    return {"finish_reason": finish and finish.reason, **reason}


def truncation_headers(prompts: Sequence[Prompt]) -> dict[str, str]:
    dropped = [prompt.dropped_chars for prompt in prompts]
    return {TRUNCATED_HEADER: ",".join(map(str, dropped))} if any(dropped) else {}
