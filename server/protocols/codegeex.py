"""The CodeGeeX plugin's local mode: one chat route that also carries code completion."""

import asyncio
from dataclasses import replace

from fastapi import APIRouter, Request, Response
from pydantic import Field

from ...engine.backend import Sampling
from ...suggest.pipeline import Suggester
from ..body import RawBody, parse_body, read_body
from ..openai_replies import Generation
from ..sampling_fields import FLAG
from ..service import Service
from .infill_markers import read_codegeex4
from .openai_chat import ChatRequest


class PluginRequest(ChatRequest):
    stream: bool = Field(True, description=FLAG)
    presence_penalty: float | None = Field(None, ge=0, description="a repetition penalty here: 1 changes nothing")

    def sampling(self, defaults: Sampling) -> Sampling:
        penalty = self.repetition_penalty or self.presence_penalty or defaults.repetition_penalty
        return replace(super().sampling(defaults), presence_penalty=0.0, repetition_penalty=penalty)


def codegeex_routes(service: Service) -> APIRouter:
    router = APIRouter()

    @router.post("/codegeex/v1/chat/completions")
    async def chat(request: Request) -> Response:
        generation = await asyncio.to_thread(_prepare, await read_body(request), service)
        return await generation.reply(request, event_name="message")

    return router


def _prepare(data: RawBody, service: Service) -> Generation:
    body = parse_body(data, PluginRequest)
    last = body.messages[-1].message()
    document = read_codegeex4(last.text) if last.role == "user" else None
    if document is None:
        model = service.ready_chat_model()
        sampling = body.sampling(model.chat_defaults)
        return body.generation(model, body.chat_prompt(model, sampling), sampling, repeats_role=True)
    model = service.ready_model()
    sampling = body.sampling(model.defaults)
    if document.is_one_line and not (model.prompt_format.infill and model.prompt_format.infill.is_instruction):
        sampling = replace(sampling, stop=(*sampling.stop, "\n"))  # only CodeGeeX4 can be told the mode
    suggester = Suggester.prepare(model.prompt_format, document, sampling.max_tokens, body.max_length)
    return replace(body.generation(model, suggester.prompt, sampling, repeats_role=True), suggesters={0: suggester})
