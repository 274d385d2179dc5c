"""Runs the choices of one request, and answers in OpenAI's envelope, streamed or whole."""

import asyncio
import codecs
import time
import uuid
from collections.abc import AsyncGenerator, Callable, Mapping, Sequence
from contextlib import AbstractContextManager, aclosing, nullcontext
from dataclasses import dataclass, field, replace
from itertools import accumulate, islice
from typing import Protocol

from fastapi import Request, Response

from ..engine.backend import Finish, Piece, Sampling, Score
from ..engine.streams import IndexedPieces, distinct, merged
from ..models.prompts.prompt import Prompt
from ..suggest.pipeline import Suggester
from .monitoring.request_stats import RequestStats, stats_of
from .replies import Json, awaited_reply, begun, stream_reply, unless_gone
from .sampling_fields import SamplingFields
from .service import ServedModel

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
    turn: AbstractContextManager[asyncio.Future[None] | None] = field(
        default_factory=nullcontext
    )  # `ActiveRequests.turn`
    reshaped: Callable[[Json], Json] = dict  # each event, or the whole reply

    async def reply(self, request: Request, event_name: str | None = None) -> Response:
        envelope = {
            "id": f"{self.id_prefix}-{uuid.uuid4().hex}",
            "object": self.object_name,
            "created": int(time.time()),
            "model": self.model.name,
        }
        headers, stats = truncation_headers(self.prompts), stats_of(request)
        stats.client = self.client or stats.client
        if not self.body.stream:
            return await awaited_reply(request, self._whole(envelope, stats), headers)

        async def streamed() -> Response:
            events = self._events(envelope, stats)
            events = await begun(events) if self.model.is_remote else events
            return stream_reply(events, headers, event_name, says_done=event_name is None)

        return await (unless_gone(request, streamed()) if self.model.is_remote else streamed())

    async def _whole(self, envelope: Json, stats: RequestStats) -> Json:
        async with aclosing(self._updates(stats)) as updates:
            async for _ in updates:
                pass
        choices = [choice.take() for choice in self.choices if choice.finish is not None]
        return self.reshaped({**envelope, "choices": choices, "usage": self._usage(stats)})

    async def _events(self, envelope: Json, stats: RequestStats) -> AsyncGenerator[Json]:
        async with aclosing(self._updates(stats)) as updates:
            async for choice in updates:
                yield self.reshaped({**envelope, "choices": [choice.take()]})
        if self.body.stream_options.include_usage:  # only if asked: others index choices[0] in every event
            yield {**envelope, "choices": [], "usage": self._usage(stats)}

    async def _updates(self, stats: RequestStats) -> AsyncGenerator[Choice]:
        with_text = set()
        with self.turn as superseded:
            async with aclosing(self._pieces(stats, superseded)) as pieces:
                async for index, piece in pieces:
                    if piece.text:
                        with_text.add(index)
                    self.choices[index].add(piece)
                    yield self.choices[index]
        for index, choice in enumerate(self.choices[:1] if self.drops_repeats else self.choices):
            if choice.finish is None:
                choice.add(_CUT_SHORT if index in with_text else _SUPERSEDED)
                stats.is_superseded = True
                yield choice
        if not with_text and (finish := self.choices[0].finish):
            stats.empty_reason = finish.empty_reason or ("blank" if self.sampling.max_tokens else "warm_up")

    def _pieces(self, stats: RequestStats, superseded: asyncio.Future[None] | None) -> IndexedPieces:
        backend, deadline = stats.metering(self.model.backend), time.monotonic() + self.model.deadline_s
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

    def _usage(self, stats: RequestStats) -> Json:
        read = sum(prompt.token_count for prompt in self.prompts)
        return {
            "prompt_tokens": read,
            "completion_tokens": stats.completion_tokens,
            "total_tokens": read + stats.completion_tokens,
            "prompt_tokens_details": {"cached_tokens": stats.cached_tokens},
        }


def finish_fields(finish: Finish | None) -> Json:
    reason = {"empty_reason": finish.empty_reason} if finish and finish.empty_reason else {}
    return {"finish_reason": finish and finish.reason, **reason}


def truncation_headers(prompts: Sequence[Prompt]) -> dict[str, str]:
    dropped = [prompt.dropped_chars for prompt in prompts]
    return {TRUNCATED_HEADER: ",".join(map(str, dropped))} if any(dropped) else {}


class CompletionChoice:
    """Collects pieces. A stream takes what there is after each one; a plain reply takes it all at the end."""

    def __init__(self, index: int, echoed: str = "", with_logprobs: bool = False) -> None:
        self.finish: Finish | None = None
        self._index, self._with_logprobs = index, with_logprobs
        self._text = self._echoed = echoed
        self._scores: list[tuple[Score, int]] = []  # each with its offset in the choice's text
        self._offset = len(echoed)
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")

    def add(self, piece: Piece) -> None:
        self._text += piece.text
        self.finish = piece.finish
        self._scores += zip(piece.prompt_scores, _offsets(piece.prompt_scores, self._echoed), strict=True)
        for score in piece.scores:
            self._scores.append((score, self._offset))
            self._offset += len(self._decoder.decode(score.text))

    def take(self) -> Json:
        text, scores = self._text, self._scores
        self._text, self._scores = "", []
        logprobs = {
            "tokens": [score.label for score, _ in scores],
            "token_logprobs": [score.logprob for score, _ in scores],
            "top_logprobs": [score.likeliest for score, _ in scores],
            "text_offset": [offset for _, offset in scores],
        }
        return {
            "index": self._index,
            "text": text,
            "logprobs": logprobs if self._with_logprobs else None,
            **finish_fields(self.finish),
        }


def _offsets(scores: Sequence[Score], echoed: str) -> list[int]:
    """Counted back from the end, because a start token or a space before the first word is not echoed."""
    decoder = codecs.getincrementaldecoder("utf-8")("replace")
    lengths = (len(decoder.decode(score.text or score.label.encode())) for score in scores)
    *starts, end = accumulate(lengths, initial=0)
    return [max(0, start + len(echoed) - end) for start in starts]


class ChatChoice:
    def __init__(self, index: int, is_streamed: bool, likeliest: int | None, repeats_role: bool) -> None:
        self.finish: Finish | None = None
        self._index, self._likeliest, self._repeats_role = index, likeliest, repeats_role
        self._key = "delta" if is_streamed else "message"
        self._role = {"role": "assistant"}
        self._text = ""
        self._scores: list[Json] = []

    def add(self, piece: Piece) -> None:
        self._text += piece.text
        self.finish = piece.finish
        self._scores += map(self._entry, piece.scores)

    def take(self) -> Json:
        taken = {
            "index": self._index,
            self._key: {**self._role, "content": self._text},
            "logprobs": None if self._likeliest is None else {"content": self._scores},
            **finish_fields(self.finish),
        }
        self._text, self._scores = "", []
        if not self._repeats_role:
            self._role = {}
        return taken

    def _entry(self, score: Score) -> Json:
        likeliest = islice((score.likeliest or {}).items(), self._likeliest)
        return {
            "token": score.label,
            "logprob": score.logprob,
            "bytes": list(score.text),
            "top_logprobs": [{"token": label, "logprob": logprob, "bytes": None} for label, logprob in likeliest],
        }
