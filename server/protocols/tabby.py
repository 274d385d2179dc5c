"""Tabby's agent. It shares the path of OpenAI's completions, and reads their reply."""

import asyncio
import os
import platform
from importlib.metadata import version

from fastapi import APIRouter, Request, Response
from pydantic import Field

from ...models.prompts.prompt import Document, Snippet
from ...protocol import MAX_SNIPPETS
from ...suggest.pipeline import Suggester
from ..body import read_body, read_fields
from ..monitoring.metrics import Metrics
from ..monitoring.request_log import POLLED
from ..monitoring.request_stats import stats_of
from ..openai_replies import CompletionChoice, Generation
from ..replies import Json, json_reply
from ..sampling_fields import Body, SamplingFields
from ..service import ServedModel, Service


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

    def generation(self, model: ServedModel) -> Generation:
        segments, sampling = self.segments, self.sampling(model.defaults)
        others = [
            *segments.declarations,
            *segments.relevant_snippets_from_changed_files,
            *segments.relevant_snippets_from_recently_opened_files,
        ]
        references = tuple(Snippet(other.filepath, other.body) for other in others[:MAX_SNIPPETS])
        language = "" if self.language == "unknown" else self.language
        document = Document(segments.prefix, segments.suffix, segments.filepath, language, references=references)
        suggester = Suggester.prepare(model.prompt_format, document, sampling.max_tokens, chooses_mode=True)
        choices = [CompletionChoice(index) for index in range(self.n)]
        return Generation(model, self, [suggester.prompt], sampling, choices, suggesters={0: suggester}, client="tabby")


def tabby_routes(service: Service, metrics: Metrics) -> APIRouter:
    router = APIRouter()

    @router.api_route("/v1/health", methods=["GET", "POST"], tags=[POLLED])
    async def health() -> Response:
        model = service.ready_model()
        # There is no `chat_model`: it would turn on a panel that loads its pages from a Tabby server.
        machine: Json = {
            "arch": platform.machine(),
            "cpu_info": platform.processor(),
            "cpu_count": os.cpu_count(),
            "cuda_devices": [],
        }
        build = {"git_describe": f"v{version('foretype')}", "git_sha": "", "build_date": "", "build_timestamp": ""}
        device = "cuda" if model.device.startswith("cuda") else model.device
        return json_reply({"model": model.name, "device": device, **machine, "version": build})

    @router.post("/v1/events")
    async def events(request: Request) -> Response:
        stats_of(request).client = "tabby"
        kind = (await asyncio.to_thread(read_fields, await read_body(request))).get("type")
        if kind in ("view", "select"):
            (metrics.shown if kind == "view" else metrics.accepted).inc()
        return json_reply({})

    return router
