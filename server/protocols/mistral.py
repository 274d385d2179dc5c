"""Mistral's `/v1/fim/completions`, as Continue uses it: a prompt and a suffix in, chat's shape out."""

import asyncio
from dataclasses import replace

from fastapi import APIRouter, Request, Response
from pydantic import Field

from ...models.prompts.prompt import Document
from ...suggest.pipeline import Suggester
from ..body import RawBody, parse_body, read_body
from ..openai_replies import Generation
from ..sampling_fields import SamplingFields
from ..service import ServedModel, Service
from .openai_chat import chat_generation


class FimRequest(SamplingFields):
    prompt: str = Field(description="text")
    suffix: str = Field("", description="text")


def fim_routes(service: Service) -> APIRouter:
    router = APIRouter()

    @router.post("/v1/fim/completions")
    @router.post("/fim/completions")
    async def fill(request: Request) -> Response:
        generation = await asyncio.to_thread(_prepare, await read_body(request), service.ready_model())
        return await generation.reply(request)

    return router


def _prepare(data: RawBody, model: ServedModel) -> Generation:
    body = parse_body(data, FimRequest)
    sampling = body.sampling(model.defaults)
    document = Document(body.prompt, body.suffix, is_one_line="\n" in sampling.stop)
    suggester = Suggester.prepare(model.prompt_format, document, sampling.max_tokens)
    return replace(chat_generation(model, body, suggester.prompt, sampling), suggesters={0: suggester})
