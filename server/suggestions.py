"""The routes that our own language server calls."""

import asyncio
import time
from contextlib import aclosing
from dataclasses import replace

from fastapi import APIRouter, Request, Response

from ..engine.merging import merged
from ..models.prompts.prompt import Document, Snippet
from ..protocol import STATUS_PATH, SUGGEST_PATH, Status, Suggestion, SuggestReply, SuggestRequest
from ..suggest.suggester import Suggester
from .body import parse_body, read_body
from .replies import Json, awaited_reply, json_reply
from .service import ServedModel, Service

_ALTERNATIVE_TEMPERATURE = 0.8


def suggestion_routes(service: Service) -> APIRouter:
    router = APIRouter()

    @router.post(SUGGEST_PATH)
    async def suggest(request: Request) -> Response:
        data, model = await read_body(request), service.ready_model()
        return await awaited_reply(request, _answer(data, model), {})

    @router.get(STATUS_PATH)
    async def status() -> Response:
        detail = service.activity if service.model is None else service.model.name
        return json_reply(Status(status=service.status, detail=detail).model_dump())

    return router


async def _answer(data: bytes, model: ServedModel) -> Json:
    deadline = time.monotonic() + model.deadline_s
    body, suggester = await asyncio.to_thread(_prepare, data, model)
    first = model.defaults if body.count else replace(model.defaults, max_tokens=0)
    others = [replace(first, temperature=_ALTERNATIVE_TEMPERATURE, choice=choice) for choice in range(1, body.count)]
    patience_s = None if body.patience_ms is None else body.patience_ms / 1000
    streams = [suggester.suggest(model.backend, sampling, deadline, patience_s) for sampling in (first, *others)]
    texts, reason = [""] * len(streams), None
    async with aclosing(merged(streams)) as pieces:
        async for index, piece in pieces:
            texts[index] += piece.text
            if index == 0 and piece.finish is not None:
                reason = piece.finish.empty_reason
    suggestions = [Suggestion(text=text) for text in dict.fromkeys(texts) if text]
    return SuggestReply(suggestions=suggestions or [Suggestion(text="", reason=reason)]).model_dump()


def _prepare(data: bytes, model: ServedModel) -> tuple[SuggestRequest, Suggester]:
    body = parse_body(data, SuggestRequest)
    references = tuple(Snippet(other.path, other.text) for other in body.snippets)
    document = Document(body.prefix, body.suffix, body.path, body.language, references=references)
    max_tokens, window = model.defaults.max_tokens, model.editor_window
    return body, Suggester.prepare(model.dialect, document, max_tokens, window, body.indent, chooses_mode=True)
