"""Writes replies in OpenAI's format for completions or for chat, streamed or whole."""

import asyncio
import codecs
import time
import uuid
from collections.abc import AsyncGenerator, Callable, Sequence
from contextlib import AbstractContextManager, aclosing, nullcontext
from dataclasses import dataclass, field
from itertools import accumulate, islice

from fastapi import Request, Response

from ..engine.backend import Finish, Piece, Score
from ..engine.streams import Generation, distinct, merged
from ..suggest.outcome import Outcome, outcome_of
from .monitoring.request_stats import RequestStats, stats_of
from .replies import (
    Json,
    after_first_event,
    json_reply,
    stream_reply,
    truncation_headers,
)
from .sampling_fields import SamplingFields
from .served_model import ServedModel

_SUPERSEDED = Piece(finish=Outcome("stop", "superseded"))
_CUT_SHORT = Piece(finish=Finish("length"))


@dataclass(frozen=True)
class OpenAiReply:
    model: ServedModel
    body: SamplingFields
    generations: Sequence[Generation]  # one for each prompt
    choices: "Sequence[CompletionChoice | ChatChoice]"  # one for each stream of each generation
    drops_repeats: bool = False
    # Its future is done once a newer request supersedes this one. See `copilot.ActiveRequests`.
    superseding: AbstractContextManager[asyncio.Future[None] | None] = field(default_factory=nullcontext)
    reshape: Callable[[Json], Json] = dict  # is applied to each event, or to the whole reply

    @classmethod
    def for_chat(
        cls, model: ServedModel, body: SamplingFields, generation: Generation, repeats_role: bool = False
    ) -> "OpenAiReply":
        top_logprobs = generation.sampling.logprobs
        choices = [ChatChoice(index, body.stream, top_logprobs, repeats_role) for index in range(body.n)]
        return cls(model, body, [generation], choices)

    async def send(self, request: Request, event_name: str | None = None) -> Response:
        id_prefix, kind = "cmpl", "text_completion"
        if isinstance(self.choices[0], ChatChoice):
            id_prefix, kind = "chatcmpl", "chat.completion.chunk" if self.body.stream else "chat.completion"
        reply_id, stats = f"{id_prefix}-{uuid.uuid4().hex}", stats_of(request)
        envelope = {"id": reply_id, "object": kind, "created": int(time.time()), "model": self.model.name}
        headers = truncation_headers(*(generation.prompt for generation in self.generations))
        if not self.body.stream:
            return json_reply(await self._whole(envelope, stats), headers=headers)
        events = self._events(envelope, stats)
        if self.model.is_remote:
            events = await after_first_event(events)
        return stream_reply(events, stats, headers, event_name, says_done=event_name is None)

    async def _whole(self, envelope: Json, stats: RequestStats) -> Json:
        async with aclosing(self._updates(stats)) as updates:
            async for _ in updates:
                pass
        choices = [choice.take() for choice in self.choices if choice.finish is not None]
        return self.reshape({**envelope, "choices": choices, "usage": self._usage(stats)})

    async def _events(self, envelope: Json, stats: RequestStats) -> AsyncGenerator[Json]:
        async with aclosing(self._updates(stats)) as updates:
            async for index in updates:
                yield self.reshape({**envelope, "choices": [self.choices[index].take()]})
        if self.body.stream_options.include_usage:  # Clients that do not ask read choices[0] of every event.
            yield {**envelope, "choices": [], "usage": self._usage(stats)}

    async def _updates(self, stats: RequestStats) -> AsyncGenerator[int]:
        """Runs the streams, adds each piece to its choice, and yields that choice's index."""
        streams = [stream for generation in self.generations for stream in generation.streams]
        with_text = set()
        with self.superseding as superseded:
            pieces = merged(streams, superseded)
            async with aclosing(distinct(pieces, len(streams)) if self.drops_repeats else pieces) as pieces:
                async for index, piece in pieces:
                    if piece.text:
                        with_text.add(index)
                    self.choices[index].add(piece)
                    yield index
        for index, choice in enumerate(self.choices[:1] if self.drops_repeats else self.choices):
            if choice.finish is None:
                choice.add(_CUT_SHORT if index in with_text else _SUPERSEDED)
                stats.is_superseded = True
                yield index
        if not with_text and (finish := self.choices[0].finish):
            is_warm_up = not self.generations[0].sampling.max_tokens
            stats.empty_reason = outcome_of(finish).empty_reason or ("warm_up" if is_warm_up else "blank")

    def _usage(self, stats: RequestStats) -> Json:
        prompt_tokens = sum(generation.prompt.token_count for generation in self.generations)
        return {
            "prompt_tokens": prompt_tokens,
            "completion_tokens": stats.completion_tokens,
            "total_tokens": prompt_tokens + stats.completion_tokens,
            "prompt_tokens_details": {"cached_tokens": stats.cached_tokens},
        }


def finish_fields(finish: Finish | None) -> Json:
    reason = {"empty_reason": finish.empty_reason} if isinstance(finish, Outcome) and finish.empty_reason else {}
    return {"finish_reason": finish and finish.reason, **reason}


class CompletionChoice:
    """Collects one choice's pieces. `take` gives what has been added since it was last called."""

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
    """Gives each prompt token's offset in `echoed`. It counts back from the end, as a start token is not echoed."""
    decoder = codecs.getincrementaldecoder("utf-8")("replace")
    lengths = (len(decoder.decode(score.text or score.label.encode())) for score in scores)
    *starts, end = accumulate(lengths, initial=0)
    return [max(0, start + len(echoed) - end) for start in starts]


class ChatChoice:
    """Does the same as `CompletionChoice`, in the shape of a chat message."""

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
