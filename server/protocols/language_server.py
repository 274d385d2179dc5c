"""The internal routes that our own language server and page call. Their messages are in the top-level `protocol.py`."""

import asyncio

from fastapi import APIRouter, Request, Response

from ...protocol import EVENTS_PATH, STATUS_PATH, SUGGEST_PATH, EditorRequest, Status, UsageEvent
from ...suggest.pipeline import suggest
from ...suggest.request import SuggestionRequest
from ..body import GenerationRoute, read_fields, validated
from ..monitoring.metrics import metrics_of
from ..monitoring.request_log import POLLED
from ..monitoring.request_stats import stats_of
from ..replies import Json, awaited_reply, json_reply
from ..service import model_for, service_of

router = APIRouter(include_in_schema=False)


async def suggest_at_cursor(request: Request, body: EditorRequest) -> Response:
    model = model_for(request)

    async def answer() -> Json:
        suggestions = await suggest(SuggestionRequest.from_editor(body, model), model)
        reply = await suggestions.editor_reply()
        stats_of(request).empty_reason = reply.suggestions[0].reason if body.count else "warm_up"
        return reply.model_dump() | {"model": model.name, "notice": service_of(request).notice}

    return await awaited_reply(request, answer(), {})


router.add_api_route(SUGGEST_PATH, suggest_at_cursor, methods=["POST"], route_class_override=GenerationRoute)


@router.get(STATUS_PATH, tags=[POLLED])
async def status(request: Request) -> Response:
    service = service_of(request)
    detail = service.activity if service.model is None else service.model.name
    # The language server stops waiting for a suggestion soon after this deadline.
    headers = {"X-Foretype-Deadline-Ms": f"{1000 * service.model.deadline_s:.0f}"} if service.model else {}
    reply = Status(
        status=service.status,
        detail=detail,
        has_edit_model=service.has_edit_model,
        notice=service.notice,
        settings_stamp=service.settings_stamp,
    )
    return json_reply(reply.model_dump(), headers=headers)


@router.post(EVENTS_PATH, tags=[POLLED])
async def count_event(request: Request) -> Response:
    event = await asyncio.to_thread(validated, await read_fields(request), UsageEvent, request.app.state.limits)
    metrics_of(request).record_suggestion(stats_of(request), is_accepted=event.kind == "accepted")
    return await status(request)
