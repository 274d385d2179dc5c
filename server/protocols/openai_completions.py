"""OpenAI's completion protocol, under the paths that Copilot, FauxPilot and both OpenAI SDKs use."""

import asyncio
from dataclasses import replace
from typing import Annotated

from fastapi import APIRouter, Request, Response
from pydantic import Field

from ...engine.backend import Priority
from ...models.prompts.prompt import Document, Snippet
from ...suggest.pipeline import Suggester
from ...text import with_line_feeds
from ..body import RawBody, read_body, read_fields, validated
from ..errors import ApiError
from ..guards.limits import MAX_CHOICES
from ..monitoring.request_stats import stats_of
from ..openai_replies import CompletionChoice, Generation
from ..sampling_fields import FLAG, LIKELIEST, Body, SamplingFields
from ..service import ServedModel, Service
from . import twinny
from .copilot import ActiveRequests, CopilotExtra, Origin
from .infill_markers import read_layout
from .tabby import TabbyRequest

_PATHS = (
    "/v1/completions",
    "/v1/engines/{engine:path}/completions",
    "/engines/{engine:path}/completions",
    "/completions",
)
_Ids = Annotated[list[int], Field(fail_fast=True)]


class Reference(Body):
    path: str = ""
    text: str


class Extra(CopilotExtra):
    language: str = ""
    path: str = ""
    references: list[Reference] = Field(default=[], fail_fast=True)


class CompletionRequest(SamplingFields):
    prompt: str | Annotated[list[str | _Ids], Field(fail_fast=True)] | _Ids = Field(
        description=f"text, a list of token ids, or a list of at most {MAX_CHOICES} of either"
    )
    suffix: str | None = Field(None, description="text")
    extra: Extra = Field(
        Extra(),
        description="an object whose language and path are text, with at most $max_snippets references "
        "that each have a path and a text",
    )
    echo: bool = Field(False, description=FLAG)
    token_healing: bool = Field(True, description=FLAG)
    logprobs: int | None = Field(None, ge=0, le=20, description=LIKELIEST)

    def cleaned_document(self, prompt: str, place: Document) -> Document | None:
        """None unless the request is an editor's."""
        if self.echo or not self.token_healing:
            return None
        if {"suffix", "extra"} & self.model_fields_set:  # the prompt is then the file's own text, markers and all
            return self.extra.restored(replace(place, prefix=prompt))
        found = read_layout(prompt)
        return found and replace(found, is_one_line=found.is_one_line or place.is_one_line)

    def inputs(self) -> list[str | list[int]]:
        if isinstance(self.prompt, str):
            return [self.prompt]
        inputs = [item for item in self.prompt if not isinstance(item, int)]
        inputs = inputs or [[item for item in self.prompt if isinstance(item, int)]]
        if [] in inputs:
            raise ApiError(400, "prompt must not be an empty list. Send some text or token ids.", "prompt")
        if len(inputs) * self.n > MAX_CHOICES:
            raise ApiError(400, f"The prompts times n must be at most {MAX_CHOICES}. Split the request.", "prompt")
        return inputs


def completion_routes(service: Service) -> APIRouter:
    router, editors = APIRouter(), ActiveRequests()

    async def complete(request: Request) -> Response:
        data, origin = await read_body(request), Origin.of(request.headers)
        generation = await asyncio.to_thread(_prepare, data, service.ready_model(), origin)  # it parses and tokenises
        if origin.editor is not None:
            turn = editors.turn(
                (stats_of(request).owner, origin.editor), stats_of(request).began, origin.is_speculative
            )
            generation = replace(generation, turn=turn)
        return await generation.reply(request)

    for path in _PATHS:
        router.add_api_route(path, complete, methods=["POST"])
    return router


def _prepare(data: RawBody, model: ServedModel, origin: Origin) -> Generation:
    fields = read_fields(data)
    if fields.get("prompt") is None and fields.get("segments") is not None:
        return validated(fields, TabbyRequest, data.limits).generation(model)
    if twinny.is_ollamas(fields):
        generation = _generation(validated(twinny.as_openai(fields), CompletionRequest, data.limits), model)
        return replace(generation, reshaped=twinny.with_response)
    body = validated(fields, CompletionRequest, data.limits)
    generation = _generation(body, model)
    if body.extra.is_copilots or origin.editor is not None:
        drops_repeats = body.n > 1 and len(generation.suggesters) == len(generation.prompts) == 1
        generation = replace(generation, client="copilot", drops_repeats=drops_repeats)
    priority = Priority.SPECULATIVE if origin.is_speculative else Priority.INLINE
    return replace(generation, sampling=replace(generation.sampling, priority=priority))


def _generation(body: CompletionRequest, model: ServedModel) -> Generation:
    prompt_format, is_scored = model.prompt_format, body.logprobs is not None
    sampling = replace(body.sampling(model.defaults), logprobs=body.logprobs, score_prompt=body.echo and is_scored)
    references = tuple(Snippet(other.path, other.text) for other in body.extra.references)
    place = Document("", body.suffix, body.extra.path, body.extra.language, "\n" in sampling.stop, references)
    inputs = body.inputs()
    if len(inputs) > 1 and body.token_healing:  # once, and not for each prompt
        references = tuple(Snippet(other.path, with_line_feeds(other.text)) for other in references)
        place = replace(place, suffix=place.suffix and with_line_feeds(place.suffix), references=references)
    prompts, suggesters = [], {}
    for index, item in enumerate(inputs):
        if not isinstance(item, str) or body.echo:
            prompts.append(prompt_format.exact_prompt(item, sampling.max_tokens))
        elif document := body.cleaned_document(item, place):
            suggesters[index] = body.extra.limited(Suggester.prepare(prompt_format, document, sampling.max_tokens))
            prompts.append(suggesters[index].prompt)
        else:
            document = replace(place, prefix=item)
            prompts.append(prompt_format.document_prompt(document, sampling.max_tokens, heal=body.token_healing))
    echoes = [
        "" if not body.echo else item if isinstance(item, str) else prompt_format.tokenizer.decode(item)
        for item in inputs
    ]
    choices = [CompletionChoice(index, echoes[index // body.n], is_scored) for index in range(len(inputs) * body.n)]
    return Generation(model, body, prompts, sampling, choices, suggesters=suggesters)
