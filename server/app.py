"""Puts the routes together."""

from fastapi import FastAPI, Request, Response
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp

from ..engine.backend import EngineError
from ..models.errors import PromptError
from .errors import ApiError, as_api_error
from .guards.access import AccessPolicy, guarded
from .guards.admission import AdmissionControl
from .guards.limits import Limits
from .monitoring.metrics import Metrics
from .monitoring.request_log import POLLED, RequestLog
from .openapi import openapi_schema
from .page import page_routes
from .protocols.codegeex import codegeex_routes
from .protocols.copilot import copilot_routes, github_headers
from .protocols.language_server import suggestion_routes
from .protocols.llama_cpp import llama_routes
from .protocols.mistral import fim_routes
from .protocols.moss import moss_routes
from .protocols.openai_chat import chat_routes
from .protocols.openai_completions import completion_routes
from .protocols.tabby import tabby_routes
from .replies import json_reply
from .service import Service


def create_app(service: Service, access: AccessPolicy | None = None, limits: Limits | None = None) -> ASGIApp:
    metrics, limits = Metrics(), limits or Limits()
    app = FastAPI(
        openapi_url=None,  # and with it the pages that load scripts from other hosts
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
    )
    app.state.limits = limits
    for routes in (completion_routes, fim_routes, llama_routes, chat_routes, codegeex_routes, moss_routes):
        app.include_router(routes(service))
    for counted_routes in (tabby_routes, suggestion_routes, page_routes):
        app.include_router(counted_routes(service, metrics))
    app.include_router(copilot_routes())

    @app.get("/metrics", tags=[POLLED])
    async def figures() -> Response:
        return Response(generate_latest(metrics.registry), media_type=CONTENT_TYPE_PLAIN_0_0_4)

    @app.get("/openapi.json")
    def schema() -> Response:
        return json_reply(openapi_schema(limits))

    @app.get("/v1/models")
    @app.get("/v1/engines")
    async def models() -> Response:
        names = dict.fromkeys([service.ready_model().name, service.ready_chat_model().name])
        entries = [{"id": name, "object": "model", "created": 0, "owned_by": "foretype"} for name in names]
        return json_reply({"object": "list", "data": entries})

    @app.get("/health", tags=[POLLED])
    async def health() -> Response:
        return json_reply({"status": service.status}, 200 if service.status == "ok" else 503)

    # Starlette logs what only the last of these catches.
    for kind in (ApiError, PromptError, EngineError, HTTPException, Exception):
        app.add_exception_handler(kind, _error_reply)
    admission = AdmissionControl(app, limits.max_waiting)
    metrics.waiting.set_function(lambda: len(admission.waiting))
    metrics.under_way.set_function(lambda: len(admission.under_way))
    metrics.slots.set_function(lambda: sum(model.occupancy()[0] for model in service.models))
    metrics.cache_bytes.set_function(lambda: sum(model.occupancy()[1] for model in service.models))
    return RequestLog(guarded(admission, access or AccessPolicy()), metrics)


async def _error_reply(request: Request, error: Exception) -> Response:
    failure = as_api_error(error)
    headers = {"Retry-After": "1"} if failure.status == 503 else getattr(error, "headers", None)
    return json_reply(failure.body, failure.status, github_headers() | dict(headers or {}))
