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
    return EventSourceResponse(lines(), headers=headers, sep="\n", ping=0)


async def awaited_reply(
    request: Request, body: Coroutine[Any, Any, Json | list[Json]], headers: Mapping[str, str]
) -> Response:
    """Cancels `body` as soon as the client hangs up. The request's own body must have been read."""
    work = asyncio.ensure_future(body)
    hang_up = asyncio.ensure_future(request.receive())
    try:
        await asyncio.wait([work, hang_up], return_when=asyncio.FIRST_COMPLETED)
        return json_reply(work.result(), headers=headers) if work.done() else Response(status_code=499)
    finally:
        work.cancel()
        hang_up.cancel()


def _compact(body: Json | list[Json]) -> str:
    # llama.vim discards JSON with a space after a colon. ASCII keeps U+2028 from splitting an event.
    return json.dumps(body, separators=(",", ":"), allow_nan=False)
