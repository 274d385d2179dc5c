"""Mistral's fill-in-the-middle route, as Continue uses it. It takes a prompt and a suffix, and answers like chat."""

from fastapi import APIRouter, Request, Response
from pydantic import Field

from ...models.prompts.prompt import Document
from ...suggest.pipeline import suggest
from ...suggest.request import SuggestionRequest
from ..body import GenerationRoute
from ..openai_replies import OpenAiReply
from ..sampling_fields import SamplingFields
from ..service import model_for

router = APIRouter(route_class=GenerationRoute)


class FimRequest(SamplingFields):
    prompt: str = Field(description="text")
    suffix: str = Field("", description="text")


@router.post("/v1/fim/completions", summary="Fill in between a prompt and a suffix")
@router.post("/fim/completions", include_in_schema=False)
async def fill_in(request: Request, body: FimRequest) -> Response:
    model = model_for(request)
    sampling = body.sampling(model.defaults)
    document = Document(body.prompt, body.suffix, is_one_line="\n" in sampling.stop)
    suggestions = await suggest(SuggestionRequest(document, sampling, body.n), model)
    return await OpenAiReply.for_chat(model, body, suggestions).send(request)
