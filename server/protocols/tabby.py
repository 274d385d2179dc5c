"""Tabby's agent. It posts a body of its own to OpenAI's completions route, and reads OpenAI's reply."""

import os
import platform
from importlib.metadata import version

from fastapi import APIRouter, Request, Response
from pydantic import Field

from ...models.prompts.prompt import Document, Snippet
from ...protocol import MAX_SNIPPETS
from ...suggest.pipeline import suggest
from ...suggest.request import SuggestionRequest
from ..body import read_fields
from ..monitoring.metrics import metrics_of
from ..monitoring.request_log import POLLED
from ..monitoring.request_stats import stats_of
from ..openai_replies import CompletionChoice, OpenAiReply
from ..replies import json_reply
from ..sampling_fields import Body, SamplingFields
from ..served_model import ServedModel
from ..service import service_of

router = APIRouter()


class TabbySnippet(Body):
    filepath: str = ""
    body: str = ""


class Segments(Body):
    prefix: str
    suffix: str = ""
    filepath: str = ""
    declarations: list[TabbySnippet] = Field(default=[], fail_fast=True)
    relevant_snippets_from_changed_files: list[TabbySnippet] = Field(default=[], fail_fast=True)
    relevant_snippets_from_recently_opened_files: list[TabbySnippet] = Field(default=[], fail_fast=True)


class TabbyRequest(SamplingFields):
    language: str = Field("", description="text")
    segments: Segments = Field(
        description="an object with a prefix that is text, and whose snippets each have a filepath and a body"
    )

    async def reply(self, model: ServedModel) -> OpenAiReply:
        segments, sampling = self.segments, self.sampling(model.defaults)
        others = [
            *segments.declarations,
            *segments.relevant_snippets_from_changed_files,
            *segments.relevant_snippets_from_recently_opened_files,
        ]
        references = tuple(Snippet(other.filepath, other.body) for other in others[:MAX_SNIPPETS])
        language = "" if self.language == "unknown" else self.language
        document = Document(segments.prefix, segments.suffix, segments.filepath, language, references=references)
        suggestions = await suggest(SuggestionRequest(document, sampling, self.n, chooses_mode=True), model)
        return OpenAiReply(model, self, [suggestions], [CompletionChoice(index) for index in range(self.n)])


@router.get("/v1/health", tags=[POLLED], summary="Health, for Tabby")
@router.post("/v1/health", tags=[POLLED], include_in_schema=False)
async def tabby_health(request: Request) -> Response:
    """The reply names no `chat_model`: that would turn on a panel which loads its pages from a Tabby server."""
    model = service_of(request).ready_model()
    machine = {"arch": platform.machine(), "cpu_info": platform.processor(), "cpu_count": os.cpu_count()}
    build = {"git_describe": f"v{version('foretype')}", "git_sha": "", "build_date": "", "build_timestamp": ""}
    device = "cuda" if model.device.startswith("cuda") else model.device
    return json_reply({"model": model.name, "device": device, **machine, "cuda_devices": [], "version": build})


_ANY_OBJECT = {"requestBody": {"required": True, "content": {"application/json": {"schema": {"type": "object"}}}}}


@router.post("/v1/events", summary="Count a suggestion that Tabby has shown or accepted", openapi_extra=_ANY_OBJECT)
async def tabby_event(request: Request) -> Response:
    stats_of(request).client, metrics = "tabby", metrics_of(request)
    if (kind := (await read_fields(request)).get("type")) in ("view", "select"):
        metrics.record_suggestion(stats_of(request), is_accepted=kind != "view")
    return json_reply({})
