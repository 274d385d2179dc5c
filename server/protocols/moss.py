"""MOSS's API: a question and a conversation's id in, the answer and the conversation so far out."""

import asyncio
import time
import uuid
from collections import OrderedDict, defaultdict
from contextlib import aclosing
from dataclasses import replace

from fastapi import APIRouter, Request, Response
from pydantic import Field

from ...models.errors import ChatError, PromptError
from ...models.prompts.prompt import Message
from ..body import parse_body, read_body
from ..monitoring.request_stats import stats_of
from ..openai_replies import truncation_headers
from ..replies import Json, awaited_reply
from ..sampling_fields import POSITIVE, TEMPERATURE, TOP_P, Body
from ..service import Service
from .openai_chat import within

MAX_CONVERSATIONS = 1000
MAX_CHARS = 65_536  # in one conversation, unless its last round alone is longer
MAX_ROUNDS = 256

Round = tuple[str, str]


class MossRequest(Body):
    prompt: str = Field(description="text")
    uid: str = Field("", description="the uid of an earlier reply")
    max_length: int = Field(2048, ge=1, description=POSITIVE)
    top_p: float = Field(0.8, gt=0, le=1, description=TOP_P)
    temperature: float = Field(0.7, ge=0, le=2, description=TEMPERATURE)


def moss_routes(service: Service) -> APIRouter:
    router, by_owner = APIRouter(), defaultdict[str, Histories](Histories)

    @router.post("/")
    async def ask(request: Request) -> Response:
        body = await asyncio.to_thread(parse_body, await read_body(request), MossRequest)
        model, histories = service.ready_chat_model(), by_owner[stats_of(request).owner]
        uid = body.uid if body.uid in histories else str(uuid.uuid4())
        earlier = [
            turn for asked, told in histories.get(uid) for turn in (Message("user", asked), Message("assistant", told))
        ]
        sampling = replace(model.chat_defaults, top_p=body.top_p, temperature=body.temperature)
        try:
            messages = [*earlier, Message("user", body.prompt)]
            prompt = await asyncio.to_thread(model.chat_format.prompt, messages, sampling.max_tokens, body.max_length)
        except ChatError as error:
            raise PromptError(str(error)) from error  # so that it names this protocol's field

        async def answer() -> Json:
            backend = stats_of(request).metering(model.backend)
            async with aclosing(backend.generate(prompt, within(sampling, prompt, body.max_length))) as pieces:
                response = "".join([piece.text async for piece in pieces])
            histories.add(uid, body.prompt, response)
            now = time.strftime("%Y-%m-%d %H:%M:%S")
            return {"response": response, "history": histories.get(uid), "status": 200, "time": now, "uid": uid}

        return await awaited_reply(request, answer(), truncation_headers([prompt]))

    return router


class Histories:
    """Forgets the conversation that has been idle longest, and the oldest rounds of a long one."""

    def __init__(self) -> None:
        self._rounds: OrderedDict[str, list[Round]] = OrderedDict()

    def __contains__(self, uid: str) -> bool:
        return uid in self._rounds

    def get(self, uid: str) -> list[Round]:
        return list(self._rounds.get(uid, ()))

    def add(self, uid: str, question: str, answer: str) -> None:
        rounds = [*self._rounds.pop(uid, ()), (question, answer)][-MAX_ROUNDS:]
        while len(rounds) > 1 and sum(len(asked) + len(told) for asked, told in rounds) > MAX_CHARS:
            del rounds[0]
        self._rounds[uid] = rounds
        if len(self._rounds) > MAX_CONVERSATIONS:
            self._rounds.popitem(last=False)
