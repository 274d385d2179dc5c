"""OpenAI's completion protocol, under the paths that Copilot, FauxPilot and both OpenAI SDKs use."""

import asyncio
from dataclasses import replace
from typing import Annotated

from fastapi import APIRouter, Request, Response
from pydantic import Field

from ..models.prompts.prompt import Document, Snippet
from ..suggest.suggester import Suggester
from .body import parse_body, read_body
from .completion_choice import CompletionChoice
from .errors import ApiError
from .generation import Generation
from .sampling_fields import FLAG, LIKELIEST, Body, SamplingFields
from .service import ServedModel, Service

MAX_CHOICES = 256  # of one request: its prompts times `n`
MAX_REFERENCES = 64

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


class Extra(Body):
    language: str = ""
    path: str = ""
    references: list[Reference] = Field(default=[], max_length=MAX_REFERENCES, fail_fast=True)
    next_indent: object = None  # Copilot's


class CompletionRequest(SamplingFields):
    prompt: str | Annotated[list[str | _Ids], Field(fail_fast=True)] | _Ids = Field(
        description="text, a list of token ids, or a list of either"
    )
    suffix: str | None = Field(None, description="text")
    extra: Extra = Field(
        Extra(),
        description=f"an object whose language and path are text, with at most {MAX_REFERENCES} references "
        "that each have a path and a text",
    )
    echo: bool = Field(False, description=FLAG)
    token_healing: bool = Field(True, description=FLAG)
    logprobs: int | None = Field(None, ge=0, le=20, description=LIKELIEST)

    @property
    def is_cleaned(self) -> bool:
        return bool({"suffix", "extra"} & self.model_fields_set) and self.token_healing and not self.echo

    def whole_suffix(self) -> str | None:
        """Copilot leaves out the rest of the cursor's line and the white space after it."""
        indent, suffix = self.extra.next_indent, self.suffix
        if not suffix or suffix[0].isspace() or not isinstance(indent, int) or not self.is_cleaned:
            return suffix
        character = "\t" if isinstance(self.prompt, str) and "\n\t" in self.prompt + suffix else " "
        return "\n" + character * min(indent, 200) + suffix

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
    router = APIRouter()

    async def complete(request: Request) -> Response:
        data = await read_body(request)
        generation = await asyncio.to_thread(_prepare, data, service.ready_model())  # it parses and tokenises
        return await generation.reply(request)

    for path in _PATHS:
        router.add_api_route(path, complete, methods=["POST"])
    return router


def _prepare(data: bytes, model: ServedModel) -> Generation:
    body, dialect = parse_body(data, CompletionRequest), model.dialect
    is_scored = body.logprobs is not None
    sampling = replace(body.sampling(model.defaults), logprobs=body.logprobs, score_prompt=body.echo and is_scored)
    references = tuple(Snippet(other.path, other.text) for other in body.extra.references)
    place = Document("", body.whole_suffix(), body.extra.path, body.extra.language, "\n" in sampling.stop, references)
    inputs = body.inputs()
    prompts, suggesters = [], {}
    for index, item in enumerate(inputs):
        if not isinstance(item, str) or body.echo:
            prompts.append(dialect.exact_prompt(item, sampling.max_tokens))
        elif body.is_cleaned:
            suggesters[index] = Suggester.prepare(dialect, replace(place, prefix=item), sampling.max_tokens)
            prompts.append(suggesters[index].prompt)
        else:
            document = replace(place, prefix=item)
            prompts.append(dialect.document_prompt(document, sampling.max_tokens, heal=body.token_healing))
    echoes = [
        "" if not body.echo else item if isinstance(item, str) else dialect.tokenizer.decode(item) for item in inputs
    ]
    choices = [CompletionChoice(index, echoes[index // body.n], is_scored) for index in range(len(inputs) * body.n)]
    return Generation(model, body, prompts, sampling, choices, "cmpl", "text_completion", suggesters)
