"""The routes that our own language server and page call."""

import asyncio

from fastapi import APIRouter, Request, Response

from ...protocol import EVENTS_PATH, STATUS_PATH, SUGGEST_PATH, Status, SuggestRequest, UsageEvent
from ..body import RawBody, parse_body, read_body
from ..monitoring.metrics import Metrics
from ..monitoring.request_log import POLLED
from ..monitoring.request_stats import RequestStats, stats_of
from ..replies import Json, awaited_reply, json_reply
from ..service import ServedModel, Service


def suggestion_routes(service: Service, metrics: Metrics) -> APIRouter:
    router = APIRouter()

    @router.post(SUGGEST_PATH)
    async def suggest(request: Request) -> Response:
        data, model = await read_body(request), service.ready_model()
        return await awaited_reply(request, _answer(data, model, stats_of(request)), {})

    @router.get(STATUS_PATH, tags=[POLLED])
    async def status() -> Response:
        detail = service.activity if service.model is None else service.model.name
        return json_reply(Status(status=service.status, detail=detail).model_dump())

    @router.post(EVENTS_PATH, tags=[POLLED])
    async def events(request: Request) -> Response:
        event = await asyncio.to_thread(parse_body, await read_body(request), UsageEvent)
        (metrics.shown if event.kind == "shown" else metrics.accepted).inc()
        return await status()

    return router


async def _answer(data: RawBody, model: ServedModel, stats: RequestStats) -> Json:
    body, assistant = await asyncio.to_thread(parse_body, data, SuggestRequest), model.assistant(stats.owner)
    reply = await assistant.answer(body, stats.metering(model.backend), stats.began + model.deadline_s)
    stats.empty_reason = reply.suggestions[0].reason if body.count else "warm_up"
    return reply.model_dump()
