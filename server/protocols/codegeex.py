"""The CodeGeeX plugin's local mode: one chat route that also carries code completion."""

import asyncio
from dataclasses import replace

from fastapi import APIRouter, Request, Response
from pydantic import Field

from ...engine.backend import Sampling
from ...suggest.pipeline import suggest
from ...suggest.request import SuggestionRequest
from ..body import GenerationRoute
from ..openai_replies import OpenAiReply
from ..sampling_fields import FLAG
from ..service import model_for
from .infill_markers import read_codegeex4
from .openai_chat import ChatRequest

router = APIRouter(route_class=GenerationRoute)


class PluginRequest(ChatRequest):
    stream: bool = Field(True, description=FLAG)
    presence_penalty: float | None = Field(None, ge=0, description="a repetition penalty here: 1 changes nothing")

    def sampling(self, defaults: Sampling) -> Sampling:
        penalty = self.repetition_penalty or self.presence_penalty or defaults.repetition_penalty
        return replace(super().sampling(defaults), presence_penalty=0.0, repetition_penalty=penalty)


@router.post("/codegeex/v1/chat/completions", summary="Chat or fill in, for the CodeGeeX plugin")
async def chat_or_fill_in(request: Request, body: PluginRequest) -> Response:
    last = body.messages[-1].message()
    document = await asyncio.to_thread(read_codegeex4, last.text) if last.role == "user" else None
    model = model_for(request, "chat" if document is None else "code")
    if document is None:
        generation = await body.generation(model)
    else:
        sampling, infill = body.sampling(model.defaults), model.prompt_format.infill
        if document.is_one_line and not (infill and infill.is_instruction):  # Only CodeGeeX4 can be asked for one line.
            sampling = replace(sampling, stop=(*sampling.stop, "\n"))
        generation = await suggest(SuggestionRequest(document, sampling, body.n, max_length=body.max_length), model)
    return await OpenAiReply.for_chat(model, body, generation, repeats_role=True).send(request, event_name="message")
