"""MOSS's chat API. A client sends only its newest question and a conversation's id, so the server keeps the history."""

import time
import uuid
from collections import OrderedDict
from contextlib import aclosing
from dataclasses import replace

from fastapi import APIRouter, Request, Response
from pydantic import Field

from ...models.errors import ChatError, PromptError
from ...models.prompts.prompt import Message
from ..body import GenerationRoute
from ..replies import json_reply, truncation_headers
from ..sampling_fields import POSITIVE, TEMPERATURE, TOP_P, Body
from ..service import model_for
from .openai_chat import start_chat

MAX_CONVERSATIONS = 1000  # for each API key
MAX_CHARS = 65_536  # in one conversation, unless its last round alone is longer
MAX_ROUNDS = 256

Round = tuple[str, str]  # a question and its answer

router = APIRouter(route_class=GenerationRoute)


class MossRequest(Body):
    prompt: str = Field(description="text")
    uid: str = Field("", description="the uid of an earlier reply")
    max_length: int = Field(2048, ge=1, description=POSITIVE)
    top_p: float = Field(0.8, ge=0, le=1, description=TOP_P)
    temperature: float = Field(0.7, ge=0, le=2, description=TEMPERATURE)


@router.post("/", summary="Chat, as MOSS's server does")
async def ask(request: Request, body: MossRequest) -> Response:
    model = model_for(request, "chat")
    histories: Histories = request.app.state.histories.setdefault(model.owner, Histories())
    uid = body.uid if body.uid in histories else str(uuid.uuid4())
    earlier: list[Message] = []
    for asked, told in histories.get(uid):
        earlier += [Message("user", asked), Message("assistant", told)]
    sampling = replace(model.chat_defaults, top_p=body.top_p, temperature=body.temperature)
    try:
        generation = await start_chat(model, [*earlier, Message("user", body.prompt)], sampling, body.max_length)
    except ChatError as error:
        raise PromptError(str(error)) from error  # The reply then blames `prompt`, as this API has no `messages`.
    async with aclosing(generation.streams[0]) as pieces:
        response = "".join([piece.text async for piece in pieces])
    histories.add(uid, body.prompt, response)
    now = time.strftime("%Y-%m-%d %H:%M:%S")
    reply = {"response": response, "history": histories.get(uid), "status": 200, "time": now, "uid": uid}
    return json_reply(reply, headers=truncation_headers(generation.prompt))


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
