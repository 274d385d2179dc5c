"""Writes JSON and event streams in the form that every known client can read."""

import json
import logging
import traceback
import uuid
from collections.abc import AsyncGenerator, Mapping
from contextlib import aclosing
from typing import Any

from sse_starlette import EventSourceResponse, ServerSentEvent
from starlette.responses import Response

from ..engine.backend import EngineError
from ..models.prompts.prompt import Prompt
from .errors import ApiError, as_api_error
from .monitoring.request_stats import RequestStats

_log = logging.getLogger(__name__)

Json = dict[str, Any]

_STALLED_READER_S = 60

TRUNCATED_HEADER = "X-Foretype-Truncated"


def json_reply(body: Json | list[Json], status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    return Response(_compact(body), status, headers, "application/json")


def error_reply(error: Exception) -> Response:
    failure = as_api_error(error)
    headers = {401: {"WWW-Authenticate": "Bearer"}, 503: {"Retry-After": "1"}}.get(failure.status)
    return json_reply(
        failure.body, failure.status, github_headers() | (headers or getattr(error, "headers", None) or {})
    )


def github_headers() -> dict[str, str]:
    """Copilot assumes that a reply without this header came from a firewall, and ignores its message or its token."""
    return {"x-github-request-id": uuid.uuid4().hex}


def truncation_headers(*prompts: Prompt) -> dict[str, str]:
    dropped = [prompt.dropped_chars for prompt in prompts]
    return {TRUNCATED_HEADER: ",".join(map(str, dropped))} if any(dropped) else {}


def stream_reply(
    events: AsyncGenerator[Json],
    stats: RequestStats,
    headers: Mapping[str, str],
    name: str | None = None,
    says_done: bool = True,
) -> Response:
    """Sends `events` as server-sent events, and closes the generator as soon as the client hangs up.

    The status has been sent by the time that anything fails, so a failure becomes the last event.
    """

    def framed(data: str) -> ServerSentEvent:
        return ServerSentEvent(data, event=name, sep="\n")

    async def lines() -> AsyncGenerator[ServerSentEvent]:
        try:
            async with aclosing(events):
                async for event in events:
                    # twinny drops an event whose text contains `data:`, so the colon is written as a JSON escape.
                    yield framed(_compact(event).replace("data:", "data\\u003a"))
        except Exception as error:
            record_failure(error, stats)
            yield framed(_compact(as_api_error(error).body))
        else:
            if says_done:
                yield framed("[DONE]")

    # CRLF makes Copilot log errors, and a ping makes Continue lose the end of a stream.
    return EventSourceResponse(lines(), headers=headers, sep="\n", ping=0, send_timeout=_STALLED_READER_S)


async def after_first_event(events: AsyncGenerator[Json]) -> AsyncGenerator[Json]:
    """Waits for the first event, so that a failure before it can still become an HTTP status. No event is lost."""
    first = await anext(events)

    async def whole() -> AsyncGenerator[Json]:
        async with aclosing(events):
            yield first
            async for event in events:
                yield event

    return whole()


def record_failure(error: Exception, stats: RequestStats) -> None:
    if isinstance(error, ApiError):  # It is the answer to the request, and no fault of the server's.
        return
    if isinstance(error, EngineError):
        stats.error = "engine"
        return
    stats.error = stats.error or "server"
    # The error's message is left out, because it may quote the user's code.
    _log.error("A request failed:\n%s%s", "".join(traceback.format_tb(error.__traceback__)), type(error).__name__)


def _compact(body: Json | list[Json]) -> str:
    # llama.vim discards JSON with a space after a colon. ASCII keeps U+2028 from splitting an event.
    return json.dumps(body, separators=(",", ":"), allow_nan=False)
