"""The routes that our own language server and page call."""

import asyncio
from dataclasses import replace

from fastapi import APIRouter, Request, Response

from ..engine.backend import Priority
from ..models.prompts.prompt import Document, Snippet
from ..protocol import EVENTS_PATH, STATUS_PATH, SUGGEST_PATH, Event, Status, Suggestion, SuggestReply, SuggestRequest
from ..suggest.suggester import Suggester
from .body import RawBody, parse_body, read_body
from .metrics import Metrics
from .replies import Json, awaited_reply, json_reply
from .request_log import POLLED
from .service import ServedModel, Service
from .tally import Tally, tally_of


def suggestion_routes(service: Service, metrics: Metrics) -> APIRouter:
    router = APIRouter()

    @router.post(SUGGEST_PATH)
    async def suggest(request: Request) -> Response:
        data, model = await read_body(request), service.ready_model()
        return await awaited_reply(request, _answer(data, model, tally_of(request)), {})

    @router.get(STATUS_PATH, tags=[POLLED])
    async def status() -> Response:
        detail = service.activity if service.model is None else service.model.name
        return json_reply(Status(status=service.status, detail=detail).model_dump())

    @router.post(EVENTS_PATH, tags=[POLLED])
    async def events(request: Request) -> Response:
        event = await asyncio.to_thread(parse_body, await read_body(request), Event)
        (metrics.shown if event.kind == "shown" else metrics.accepted).inc()
        return await status()

    return router


async def _answer(data: RawBody, model: ServedModel, tally: Tally) -> Json:
    body, suggester = await asyncio.to_thread(_prepare, data, model)
    sampling = model.defaults if body.count else replace(model.defaults, max_tokens=0)
    if body.is_speculative:
        sampling = replace(sampling, priority=Priority.SPECULATIVE)
    patience_s = None if body.patience_ms is None else body.patience_ms / 1000
    backend, deadline = tally.metering(model.backend), tally.began + model.deadline_s
    pieces = await suggester.alternatives(backend, sampling, body.count, deadline, patience_s)
    tally.empty_reason = pieces[0].empty_reason if body.count else "warm_up"
    suggestions = [Suggestion(text=piece.text, reason=piece.empty_reason) for piece in pieces]
    return SuggestReply(suggestions=suggestions).model_dump()


def _prepare(data: RawBody, model: ServedModel) -> tuple[SuggestRequest, Suggester]:
    body = parse_body(data, SuggestRequest)
    references = tuple(Snippet(other.path, other.text) for other in body.snippets)
    document = Document(body.prefix, body.suffix, body.path, body.language, references=references)
    max_tokens, window = model.defaults.max_tokens, model.editor_window
    return body, Suggester.prepare(model.dialect, document, max_tokens, window, body.indent, chooses_mode=True)
