"""The internal routes that our own language server and page call. Their messages are in the top-level `protocol.py`."""

import asyncio
import threading
from collections.abc import AsyncGenerator

from fastapi import APIRouter, Request, Response

from ...protocol import (
    EVENTS_PATH,
    MODEL_PATH,
    STATUS_PATH,
    SUGGEST_PATH,
    EditorRequest,
    ModelChange,
    ModelProgress,
    Status,
    UsageEvent,
)
from ...suggest.pipeline import suggest
from ...suggest.request import SuggestionRequest
from ..body import GenerationRoute, read_fields, validated
from ..errors import ApiError
from ..monitoring.metrics import metrics_of
from ..monitoring.request_log import POLLED
from ..monitoring.request_stats import stats_of
from ..replies import Json, json_reply, stream_reply
from ..service import model_for, service_of

router = APIRouter(include_in_schema=False)


async def suggest_at_cursor(request: Request, body: EditorRequest) -> Response:
    model = model_for(request)
    suggestions = await suggest(SuggestionRequest.from_editor(body, model), model)
    reply = await suggestions.editor_reply()
    stats_of(request).empty_reason = reply.suggestions[0].reason if body.count else "warm_up"
    return json_reply(reply.model_dump() | {"model": model.name, "notice": service_of(request).notice})


router.add_api_route(SUGGEST_PATH, suggest_at_cursor, methods=["POST"], route_class_override=GenerationRoute)


@router.get(STATUS_PATH, tags=[POLLED])
async def status(request: Request) -> Response:
    return json_reply(current_status(request).model_dump())


def current_status(request: Request) -> Status:
    service = service_of(request)
    (state, detail), model = service.status, service.code.model
    return Status(
        status=state,
        detail=detail,
        activity=detail if state == "loading" else service.code.activity,
        notice=service.notice,
        device=model.device if model else "",
        precision=model.precision if model else "",
        deadline_s=model.deadline_s if model else 0,
        has_edit_model=service.has_edit_model,
        version=request.app.version,
        key=stats_of(request).key_name,
    )


@router.post(MODEL_PATH, tags=[POLLED])
async def change_model(request: Request) -> Response:
    """Streams the steps of the change. Other clients can follow them in the status."""
    service = service_of(request)
    if not request.app.state.access.is_owner(request.headers):
        raise ApiError(403, "Only the user who runs this server can change its model, with `foretype use`.")
    if (setting := service.setting) is None:
        raise ApiError(409, "This server's model is fixed by how it was started. Restart it with another.")
    body = validated(await read_fields(request), ModelChange, request.app.state.limits)

    async def events() -> AsyncGenerator[Json]:
        has_left = threading.Event()
        load = service.code.change(lambda: setting.load_and_save(body.model, has_left.is_set))
        try:
            async for step in load.progress():
                yield ModelProgress(step=step).model_dump()
        finally:
            has_left.set()
        yield ModelProgress(model=load.result.result()).model_dump()

    return stream_reply(events(), stats_of(request), {}, says_done=False)


@router.post(EVENTS_PATH, tags=[POLLED])
async def count_event(request: Request) -> Response:
    event = await asyncio.to_thread(validated, await read_fields(request), UsageEvent, request.app.state.limits)
    metrics_of(request).record_suggestion(stats_of(request), is_accepted=event.kind == "accepted")
    return await status(request)
