"""OpenAI's chat protocol."""

import asyncio
from dataclasses import replace
from typing import Annotated, Literal

from fastapi import APIRouter, Request, Response
from pydantic import Field, field_validator

from ...engine.backend import Sampling
from ...models.prompts.prompt import Message, Prompt
from ..body import RawBody, parse_body, read_body
from ..openai_replies import ChatChoice, Generation
from ..sampling_fields import COUNT, FLAG, LIKELIEST, POSITIVE, UNSUPPORTED, Body, SamplingFields
from ..service import ServedModel, Service


class TextPart(Body):
    type: Literal["text"] = "text"
    text: str


class Turn(Body):
    role: Literal["system", "developer", "user", "assistant"]
    content: str | Annotated[list[TextPart], Field(fail_fast=True)]

    def message(self) -> Message:
        text = self.content if isinstance(self.content, str) else "\n".join(part.text for part in self.content)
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
    def _spelt_out(cls, value: object) -> object:
        return {"true": True, "false": False}.get(value.lower(), value) if isinstance(value, str) else value

    def sampling(self, defaults: Sampling) -> Sampling:
        limit = self.max_tokens if self.max_completion_tokens is None else self.max_completion_tokens
        sampling = SamplingFields.sampling(self.model_copy(update={"max_tokens": limit}), defaults)
        return replace(sampling, logprobs=self.top_logprobs if self.logprobs else None)

    def generation(
        self, model: ServedModel, prompt: Prompt, sampling: Sampling, repeats_role: bool = False
    ) -> Generation:
        return chat_generation(model, self, prompt, within(sampling, prompt, self.max_length), repeats_role)

    def chat_prompt(self, model: ServedModel, sampling: Sampling) -> Prompt:
        messages = [turn.message() for turn in self.messages]
        return model.chat_format.prompt(messages, sampling.max_tokens, self.max_length)


def chat_generation(
    model: ServedModel, body: SamplingFields, prompt: Prompt, sampling: Sampling, repeats_role: bool = False
) -> Generation:
    choices = [ChatChoice(index, body.stream, sampling.logprobs, repeats_role) for index in range(body.n)]
    name = "chat.completion.chunk" if body.stream else "chat.completion"
    return Generation(model, body, [prompt], sampling, choices, "chatcmpl", name)


def within(sampling: Sampling, prompt: Prompt, max_length: int | None) -> Sampling:
    """`max_length` counts the prompt and the reply together."""
    if max_length is None:
        return sampling
    return replace(sampling, max_tokens=max(0, min(sampling.max_tokens, max_length - prompt.token_count)))


def chat_routes(service: Service) -> APIRouter:
    router = APIRouter()

    @router.post("/v1/chat/completions")
    @router.post("/chat/completions")
    async def chat(request: Request) -> Response:
        data = await read_body(request)
        generation = await asyncio.to_thread(_prepare, data, service.ready_chat_model())
        return await generation.reply(request)

    return router


def _prepare(data: RawBody, model: ServedModel) -> Generation:
    body = parse_body(data, ChatRequest)
    sampling = body.sampling(model.chat_defaults)
    return body.generation(model, body.chat_prompt(model, sampling), sampling)
