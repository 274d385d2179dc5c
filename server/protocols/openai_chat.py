"""OpenAI's chat protocol."""

import asyncio
from dataclasses import replace
from typing import Annotated, Literal, Self

from fastapi import APIRouter, Request, Response
from pydantic import Field, field_validator, model_validator

from ...engine.backend import Sampling
from ...engine.streams import Generation, generate_raw
from ...models.prompts.prompt import Message
from ..body import GenerationRoute
from ..openai_replies import OpenAiReply
from ..sampling_fields import COUNT, FLAG, LIKELIEST, POSITIVE, UNSUPPORTED, Body, SamplingFields
from ..served_model import ServedModel
from ..service import model_for, service_of

router = APIRouter(route_class=GenerationRoute)


class TextPart(Body):
    type: Literal["text"] = "text"
    text: str


class Turn(Body):
    role: Literal["system", "developer", "user", "assistant"]
    content: str | Annotated[list[TextPart], Field(fail_fast=True)] | None = None

    @model_validator(mode="after")
    def _has_content(self) -> Self:
        if self.content is None and self.role != "assistant":  # OpenAI lets only the assistant's be null.
            raise ValueError
        return self

    def message(self) -> Message:
        text = self.content if isinstance(self.content, str) else "\n".join(part.text for part in self.content or ())
        return Message("system" if self.role == "developer" else self.role, text)


class TextFormat(Body):
    type: Literal["text"] = "text"


class ChatRequest(SamplingFields):
    messages: list[Turn] = Field(
        min_length=1,
        fail_fast=True,
        description="a list of one or more objects, each with a role (system, user or assistant) and a content "
        "that is text or a list of text parts",
    )
    max_completion_tokens: int | None = Field(None, ge=0, description=COUNT)
    max_length: int | None = Field(None, ge=1, description=POSITIVE)
    logprobs: bool = Field(False, description=FLAG)
    top_logprobs: int = Field(0, ge=0, le=20, description=LIKELIEST)
    functions: list[object] = Field([], max_length=0, description=UNSUPPORTED)
    response_format: TextFormat = Field(TextFormat(), description=UNSUPPORTED)

    @field_validator("stream", mode="before")
    @classmethod
    def _flag_from_text(cls, value: object) -> object:
        return {"true": True, "false": False}.get(value.lower(), value) if isinstance(value, str) else value

    def sampling(self, defaults: Sampling) -> Sampling:
        limit = self.max_tokens if self.max_completion_tokens is None else self.max_completion_tokens
        sampling = SamplingFields.sampling(self.model_copy(update={"max_tokens": limit}), defaults)
        return replace(sampling, logprobs=self.top_logprobs if self.logprobs else None)

    async def generation(self, model: ServedModel) -> Generation:
        sampling, messages = self.sampling(model.chat_defaults), [turn.message() for turn in self.messages]
        return await start_chat(model, messages, sampling, self.max_length, self.n)


async def start_chat(
    model: ServedModel, messages: list[Message], sampling: Sampling, max_length: int | None, count: int = 1
) -> Generation:
    prompt = await asyncio.to_thread(model.chat_format.prompt, messages, sampling.max_tokens, max_length)
    return generate_raw(model.backend, prompt, sampling.within(max_length, prompt), count)


@router.post("/v1/chat/completions", summary="Chat")
@router.post("/chat/completions", include_in_schema=False)
async def chat(request: Request, body: ChatRequest) -> Response:
    async for _ in service_of(request).load("chat"):
        pass
    model = model_for(request, "chat")
    return await OpenAiReply.for_chat(model, body, await body.generation(model)).send(request)
