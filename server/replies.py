"""Writes JSON and event streams in the form that every known client can read."""

import asyncio
import json
from collections.abc import AsyncGenerator, Coroutine, Mapping
from contextlib import aclosing
from typing import Any

from sse_starlette import EventSourceResponse, ServerSentEvent
from starlette.requests import Request
from starlette.responses import Response

from ..engine.backend import EngineError
from .errors import as_api_error

Json = dict[str, Any]

_STALLED_READER_S = 60


def json_reply(body: Json | list[Json], status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    return Response(_compact(body), status, headers, "application/json")


def stream_reply(
    events: AsyncGenerator[Json], headers: Mapping[str, str], name: str | None = None, says_done: bool = True
) -> Response:
    """Closes `events` as soon as the client hangs up."""

    def framed(data: str) -> ServerSentEvent:
        return ServerSentEvent(data, event=name, sep="\n")

    async def lines() -> AsyncGenerator[ServerSentEvent]:
        try:
            async with aclosing(events):
                async for event in events:
                    # twinny drops an event that holds `data:`, which only a JSON string can.
                    yield framed(_compact(event).replace("data:", "data\\u003a"))
        except EngineError as error:
            yield framed(_compact(as_api_error(error).body))
        else:
            if says_done:
                yield framed("[DONE]")

    # CRLF makes Copilot log errors, and a ping makes Continue lose the end of a stream.
    return EventSourceResponse(lines(), headers=headers, sep="\n", ping=0, send_timeout=_STALLED_READER_S)


async def awaited_reply(
    request: Request, body: Coroutine[Any, Any, Json | list[Json]], headers: Mapping[str, str]
) -> Response:
    async def reply() -> Response:
        return json_reply(await body, headers=headers)

    return await unless_gone(request, reply())


async def unless_gone(request: Request, reply: Coroutine[Any, Any, Response]) -> Response:
    """Cancels `reply` as soon as the client hangs up. The request's own body must have been read."""
    work = asyncio.ensure_future(reply)
    hang_up = asyncio.ensure_future(request.receive())
    try:
        await asyncio.wait([work, hang_up], return_when=asyncio.FIRST_COMPLETED)
        return work.result() if work.done() else Response(status_code=499)
    finally:
        work.cancel()
        hang_up.cancel()


async def begun(events: AsyncGenerator[Json]) -> AsyncGenerator[Json]:
    """The same events, once the first is there, so that a failure before it can still be the reply's status."""
    first = await anext(events)

    async def whole() -> AsyncGenerator[Json]:
        async with aclosing(events):
            yield first
            async for event in events:
                yield event

    return whole()


def _compact(body: Json | list[Json]) -> str:
    # llama.vim discards JSON with a space after a colon. ASCII keeps U+2028 from splitting an event.
    return json.dumps(body, separators=(",", ":"), allow_nan=False)
