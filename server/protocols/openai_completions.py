"""OpenAI's completion protocol, under the paths that Copilot, FauxPilot and both OpenAI SDKs use."""

import asyncio
from dataclasses import replace
from typing import Annotated

from fastapi import APIRouter, Request, Response
from pydantic import Field

from ...engine.backend import Priority, Sampling
from ...engine.streams import Generation, generate_raw
from ...models.prompts.prompt import Document, Snippet
from ...suggest.masked_documents import masked_document, without_masks
from ...suggest.pipeline import suggest
from ...suggest.request import SuggestionRequest
from ...text import with_line_feeds
from ..body import GenerationRoute, validated
from ..errors import ApiError
from ..guards.limits import MAX_CHOICES, Limits
from ..monitoring.request_stats import stats_of
from ..openai_replies import CompletionChoice, OpenAiReply
from ..replies import Json
from ..sampling_fields import FLAG, LIKELIEST, Body, SamplingFields
from ..served_model import ServedModel
from ..service import model_for
from .copilot import CopilotExtra, CopilotHeaders, quotes_other_files
from .infill_markers import read_layout
from .tabby import TabbyRequest

_ENGINE = {"parameters": [{"name": "engine", "in": "path", "required": True, "schema": {"type": "string"}}]}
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

    def document_to_clean(self, whole: Document) -> Document | None:
        """Gives the document if the request comes from an editor, and None if the caller wants raw output."""
        if not self.token_healing:
            return None
        if {"suffix", "extra"} & self.model_fields_set:  # The prompt is then the file's own text, even with markers.
            return self.extra.restored(whole)
        found = read_layout(whole.prefix)
        return found and replace(found, is_one_line=found.is_one_line or whole.is_one_line)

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


class _TwinnyRequest(CompletionRequest):
    """twinny's "OpenAI compatible" provider sends Ollama's fields to OpenAI's path, and reads Ollama's reply."""

    @staticmethod
    def with_response(event: Json) -> Json:
        first: Json = next(iter(event["choices"]), {})
        return event | {"response": first.get("text", ""), "done": first.get("finish_reason") is not None}


def _from_ollamas(options: Json) -> Json:
    """Gives Ollama's options as OpenAI's fields. A value outside OpenAI's range, such as -1 tokens, is dropped."""
    fields = {}
    for theirs, ours, most in (("num_predict", "max_tokens", 1 << 30), ("temperature", "temperature", 2)):
        if isinstance(value := options.get(theirs), int | float) and 0 <= value <= most:
            fields[ours] = value
    return fields


class _CompletionRoute(GenerationRoute):
    def validate(self, fields: Json, limits: Limits) -> CompletionRequest | TabbyRequest:
        """Three clients post different bodies to these paths."""
        if fields.get("prompt") is None and fields.get("segments") is not None:
            return validated(fields, TabbyRequest, limits)
        options = fields["options"] if isinstance(fields.get("options"), dict) else {}
        if fields.get("keep_alive") is not None or "num_predict" in options:
            given = {name: value for name, value in fields.items() if value is not None}
            return validated(_from_ollamas(options) | given, _TwinnyRequest, limits)
        return validated(fields, CompletionRequest, limits)


router = APIRouter(route_class=_CompletionRoute)


@router.post("/v1/completions", summary="Complete a prompt, or Tabby's segments")
@router.post("/v1/engines/{engine:path}/completions", summary="Complete a prompt", openapi_extra=_ENGINE)
@router.post("/completions", include_in_schema=False)
@router.post("/engines/{engine:path}/completions", include_in_schema=False)
async def complete(request: Request, body: CompletionRequest | TabbyRequest) -> Response:
    model, stats, copilot = model_for(request), stats_of(request), CopilotHeaders.of(request.headers)
    if isinstance(body, TabbyRequest):
        reply, stats.client = await body.reply(model), "tabby"
    else:
        is_copilots = body.extra.is_copilots or copilot.editor is not None
        reply = await _reply(body, model, copilot.is_speculative, is_copilots)
        stats.client = "copilot" if is_copilots else stats.client
    if copilot.editor is not None:
        active = request.app.state.active_requests
        superseding = active.track((stats.owner, copilot.editor), stats.began, copilot.is_speculative)
        reply = replace(reply, superseding=superseding)
    return await reply.send(request)


async def _reply(body: CompletionRequest, model: ServedModel, is_speculative: bool, is_copilots: bool) -> OpenAiReply:
    is_scored, priority = body.logprobs is not None, Priority.BACKGROUND if is_speculative else Priority.INLINE
    sampling = body.sampling(model.defaults)
    sampling = replace(sampling, logprobs=body.logprobs, score_prompt=body.echo and is_scored, priority=priority)
    parts, echoes = await asyncio.to_thread(_translate, body, model, sampling)
    generations = [await suggest(part, model) if isinstance(part, SuggestionRequest) else part for part in parts]
    choices = [CompletionChoice(index, echoes[index // body.n], is_scored) for index in range(len(parts) * body.n)]
    drops_repeats = is_copilots and body.n > 1 and len(parts) == 1 and isinstance(parts[0], SuggestionRequest)
    reshape = body.with_response if isinstance(body, _TwinnyRequest) else dict
    return OpenAiReply(model, body, generations, choices, drops_repeats, reshape=reshape)


def _translate(
    body: CompletionRequest, model: ServedModel, sampling: Sampling
) -> tuple[list[SuggestionRequest | Generation], list[str]]:
    """Gives for each prompt either a request for suggestions or a raw generation, and the text to echo."""
    prompt_format, inputs = model.prompt_format, body.inputs()
    references = tuple(Snippet(other.path, other.text) for other in body.extra.references)
    common = Document("", body.suffix, body.extra.path, body.extra.language, "\n" in sampling.stop, references)
    if len(inputs) > 1 and body.token_healing:  # Converting line ends here saves doing it for each prompt.
        references = tuple(Snippet(other.path, with_line_feeds(other.text)) for other in references)
        common = replace(common, suffix=common.suffix and with_line_feeds(common.suffix), references=references)

    def translate(item: str | list[int]) -> SuggestionRequest | Generation:
        guard = None
        if not isinstance(item, str) or body.echo:
            prompt = prompt_format.exact_prompt(item, sampling.max_tokens)
        elif document := body.document_to_clean(whole := replace(common, prefix=item)):
            return body.extra.limited(SuggestionRequest(document, sampling, body.n))
        else:
            if whole.references or quotes_other_files(item):
                whole, guard = masked_document(whole, model)
            prompt = prompt_format.document_prompt(whole, sampling.max_tokens, heal=body.token_healing)
        raw = generate_raw(model.backend, prompt, sampling, body.n)
        return replace(raw, streams=[without_masks(stream, guard) for stream in raw.streams])

    parts, decode = list(map(translate, inputs)), prompt_format.tokenizer.decode
    return parts, ["" if not body.echo else item if isinstance(item, str) else decode(item) for item in inputs]
