"""The page at `/`, and the figures that it shows. Everything that it loads comes from `static/`."""

import hashlib
from dataclasses import asdict
from functools import cache
from pathlib import Path

from fastapi import APIRouter, Request, Response
from starlette.exceptions import HTTPException

from ..models.prompts.chat_format import NoChat
from ..protocol import STATS_PATH
from .monitoring.metrics import metrics_of
from .monitoring.request_log import POLLED
from .monitoring.request_stats import stats_of
from .protocols.language_server import current_status
from .replies import Json, json_reply
from .served_model import ServedModel
from .service import Service, service_of

_TYPES = {"html": "text/html", "css": "text/css", "js": "text/javascript", "svg": "image/svg+xml", "txt": "text/plain"}
_HEADERS = {
    # CodeMirror writes its own style sheet into the page.
    "Content-Security-Policy": "default-src 'self'; style-src 'self' 'unsafe-inline'; img-src 'self' data:; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-cache",
}

router = APIRouter(tags=[POLLED], include_in_schema=False)


@router.api_route("/", methods=["GET", "HEAD"])
def page(request: Request) -> Response:
    return asset(request, "index.html")


@router.get("/foretype/static/{name:path}")
def asset(request: Request, name: str) -> Response:
    if name not in _assets():
        raise HTTPException(404)
    content, tag = _assets()[name]
    if request.headers.get("if-none-match") == tag:
        return Response(status_code=304, headers=_HEADERS | {"ETag": tag})
    return Response(content, headers=_HEADERS | {"ETag": tag}, media_type=_TYPES[name.rpartition(".")[2]])


@router.get(STATS_PATH)
async def stats(request: Request) -> Response:
    service, recent = service_of(request), metrics_of(request).recent(stats_of(request).owner)
    figures = await _figures(service) | {"recent": [asdict(entry) for entry in recent]}
    return json_reply(current_status(request).model_dump() | figures)


@cache
def _assets() -> dict[str, tuple[bytes, str]]:
    folder = Path(__file__).with_name("static")
    contents = {file.relative_to(folder).as_posix(): file.read_bytes() for file in folder.rglob("*.*")}
    return {name: (content, f'"{hashlib.sha256(content).hexdigest()[:16]}"') for name, content in contents.items()}


async def _figures(service: Service) -> Json:
    """A problem says why a loaded model cannot answer at present, as when its upstream is down."""
    if (model := service.code.model) is None or service.has_crashed:
        return {}
    problem = await service.code.health.problem(model)
    figures = {"model": model.name, "window": model.prompt_format.window, "problem": problem}
    if service.chat is None:
        return figures | _chat_figures(model, problem)
    if (chat_model := service.chat.model) is None:  # It is loaded on first use.
        return figures | {"chat_model": "the chat model", "chat_problem": problem, "no_chat": None}
    return figures | _chat_figures(chat_model, await service.chat.health.problem(chat_model))


def _chat_figures(model: ServedModel, problem: str | None) -> Json:
    refusal = model.chat.reason if isinstance(model.chat, NoChat) else None
    return {"chat_model": model.name, "chat_problem": problem, "no_chat": refusal}
