"""Builds the ASGI app. A request passes the log, the access checks and the queue's limit, and then reaches a route."""

import json
from importlib.metadata import version

from fastapi import APIRouter, FastAPI, Request, Response
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp

from ..engine.backend import EngineError
from ..models.errors import PromptError
from . import page
from .errors import ApiError
from .faults import FaultHandler
from .guards.access import AccessPolicy, guarded
from .guards.admission import AdmissionControl
from .guards.limits import Limits
from .monitoring.key_usage import KeyUsageLog
from .monitoring.metrics import Metrics, metrics_of
from .monitoring.request_log import POLLED, RequestLog
from .protocols import (
    codegeex,
    copilot,
    editor_chat,
    language_server,
    llama_cpp,
    mistral,
    moss,
    next_edit,
    openai_chat,
    openai_completions,
    tabby,
)
from .replies import Json, error_reply, json_reply
from .service import LeaseScope, Service, service_of

_PROTOCOLS = (
    *(openai_completions, openai_chat, copilot, mistral, llama_cpp, tabby, codegeex, moss),
    *(language_server, editor_chat, next_edit),
)

router = APIRouter()


def create_app(service: Service, access: AccessPolicy, limits: Limits, key_usage: KeyUsageLog | None = None) -> ASGIApp:
    app = FastAPI(
        title="Foretype",
        version=version("foretype"),
        responses={"default": {"description": "An object with an `error`"}},
        openapi_url=None,  # This also turns off FastAPI's docs pages, which load scripts from other hosts.
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
    )
    metrics = Metrics(key_usage)
    app.state.service, app.state.limits, app.state.metrics = service, limits, metrics
    app.state.access = access
    app.state.active_requests, app.state.histories = copilot.ActiveRequests(), {}
    for routes in (*(protocol.router for protocol in _PROTOCOLS), page.router, router):
        app.include_router(routes)
    for kind in (ApiError, PromptError, EngineError, HTTPException):
        app.add_exception_handler(kind, _handle_error)
    app.add_middleware(FaultHandler)

    admission = AdmissionControl(LeaseScope(app, service), limits.max_waiting)
    metrics.waiting.set_function(lambda: len(admission.waiting))
    metrics.in_flight.set_function(lambda: len(admission.in_flight))
    metrics.slots.set_function(lambda: sum(model.occupancy()[0] for model in service.models))
    metrics.cache_bytes.set_function(lambda: sum(model.occupancy()[1] for model in service.models))
    return RequestLog(guarded(admission, access), metrics)


@router.get("/health", tags=[POLLED], summary="Whether the model is ready")
async def health(request: Request) -> Response:
    status, _ = service_of(request).status
    return json_reply({"status": status}, 200 if status == "ok" else 503)


@router.get("/v1/models", summary="The loaded models")
@router.get("/v1/engines", include_in_schema=False)
async def list_models(request: Request) -> Response:
    return json_reply({"object": "list", "data": list(_model_entries(request).values())})


@router.get("/v1/models/{name:path}", summary="One loaded model")
async def describe_model(request: Request, name: str) -> Response:
    if (entry := _model_entries(request).get(name)) is None:
        raise ApiError(404, "No loaded model has that name. GET /v1/models lists them.", "model")
    return json_reply(entry)


@router.get("/metrics", tags=[POLLED], summary="Figures for Prometheus")
async def prometheus_metrics(request: Request) -> Response:
    return Response(generate_latest(metrics_of(request).registry), media_type=CONTENT_TYPE_PLAIN_0_0_4)


@router.get("/openapi.json", include_in_schema=False)
def openapi(request: Request) -> Response:
    """Serves FastAPI's schema, with this server's limits in the descriptions, and the optional API key."""
    schema = json.loads(request.app.state.limits.with_values(json.dumps(request.app.openapi())))
    schema["components"]["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
    return json_reply(schema | {"security": [{"key": []}, {}]})


def _model_entries(request: Request) -> dict[str, Json]:
    service = service_of(request)
    names = (model.name for model in (service.ready_model(), service.ready_model("chat")))
    return {name: {"id": name, "object": "model", "created": 0, "owned_by": "foretype"} for name in names}


async def _handle_error(_: Request, error: Exception) -> Response:
    return error_reply(error)
