"""Reads and validates a request's JSON body, within the server's limits and whatever its Content-Type says."""

import asyncio
import json
import re
from collections.abc import Callable, Coroutine
from typing import Any, TypeVar

import numpy as np
from fastapi import Request, Response
from fastapi.routing import APIRoute
from pydantic import BaseModel, ValidationError
from starlette.requests import ClientDisconnect

from ..text import whole_characters
from .errors import ApiError
from .guards.limits import Limits
from .monitoring.request_stats import stats_of
from .replies import Json
from .service import service_of

_UPLOAD_TIMEOUT_S = 30  # A request holds a place in the queue while its body arrives.
_MAX_CONTAINERS = 100_000
_STRING = re.compile(r'"(?:[^"\\]++|\\.)*+"?', re.DOTALL)

_Body = TypeVar("_Body", bound=BaseModel)


class GenerationRoute(APIRoute):
    """A route whose handler takes `(request, body)` and needs the model. A hang-up cancels the handler.

    FastAPI derives the OpenAPI schema from the type of `body`, but does not read it. Its reader insists on a
    Content-Type, knows none of our limits, and would block the event loop on a large body.
    """

    client = ""  # the client's name in the log, if the route alone tells it

    def validate(self, fields: Json, limits: Limits) -> BaseModel:
        schema: type[BaseModel] = self.endpoint.__annotations__["body"]
        return validated(fields, schema, limits)

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        async def handle(request: Request) -> Response:
            stats, limits = stats_of(request), request.app.state.limits
            stats.client = self.client or stats.client
            data = await _receive(request)
            service_of(request).ready_model()
            body = await asyncio.to_thread(lambda: self.validate(_parse(data, limits), limits))
            return await _cancel_on_disconnect(request, self.endpoint(request, body))

        return handle


async def read_fields(request: Request) -> Json:
    """Reads the body of a route that is not a `GenerationRoute`."""
    return await asyncio.to_thread(_parse, await _receive(request), request.app.state.limits)


async def _cancel_on_disconnect(request: Request, reply: Coroutine[Any, Any, Response]) -> Response:
    """Cancels `reply` as soon as the client hangs up. The request's own body must have been read."""
    work = asyncio.ensure_future(reply)
    hang_up = asyncio.ensure_future(request.receive())
    try:
        await asyncio.wait([work, hang_up], return_when=asyncio.FIRST_COMPLETED)
        return work.result() if work.done() else Response(status_code=499)
    finally:
        work.cancel()
        hang_up.cancel()


async def _receive(request: Request) -> bytearray:
    data, max_mib = bytearray(), request.app.state.limits.max_body_mib
    try:
        async with asyncio.timeout(_UPLOAD_TIMEOUT_S):
            async for chunk in request.stream():
                data += chunk
                if len(data) > max_mib << 20:
                    raise ApiError(413, f"The body is over {max_mib} MiB. Send less of the file.")
    except ClientDisconnect:
        raise ApiError(400, "The connection closed before the body was whole.") from None
    except TimeoutError:
        raise ApiError(408, f"The body took over {_UPLOAD_TIMEOUT_S} seconds to arrive. Send it again.") from None
    return data


def _parse(data: bytearray, limits: Limits) -> Json:
    if b"\0" in data:
        raise ApiError(400, "The body is not UTF-8 text. Send it as UTF-8.")
    text = data.decode("utf-8-sig", "replace")  # Vim sends a file's invalid bytes as they are.
    try:
        _check_shape(text, limits)
        fields = json.loads(text)
    except json.JSONDecodeError as error:
        raise ApiError(400, f"The body is not JSON: {error.msg} (line {error.lineno}, column {error.colno}).") from None
    except ValueError:
        raise ApiError(400, "The body holds too long a number. Shorten it.") from None
    if not isinstance(fields, dict):
        raise ApiError(400, 'The body must be a JSON object, such as {"prompt": "def add("}.')
    return fields


def _check_shape(text: str, limits: Limits) -> None:
    """Refuses a body with too deep or too many lists and objects. Parsing a million lists would take a second."""
    marks = np.frombuffer(_STRING.sub("", text).encode("ascii", "ignore"), np.uint8) | 32  # [ and ] become { and }
    opens = marks[(marks == ord("{")) | (marks == ord("}"))] == ord("{")
    if np.where(opens, 1, -1).cumsum().max(initial=0) > limits.max_json_depth:
        raise ApiError(400, f"The body is nested more than {limits.max_json_depth} deep. Flatten it.")
    if opens.sum() > _MAX_CONTAINERS:
        raise ApiError(400, f"The body has over {_MAX_CONTAINERS:,} lists and objects. Split the request.")


def validated(fields: Json, schema: type[_Body], limits: Limits) -> _Body:
    """A null field counts as absent. The error for an invalid field quotes its description in `schema`."""
    known = {name: fields[name] for name in schema.model_fields if fields.get(name) is not None}
    if (name := limits.exceeded(known)) is None:
        try:
            return schema.model_validate(_tidied(known))
        except ValidationError as error:
            name = str(error.errors()[0]["loc"][0])
    raise ApiError(400, f"{name} must be {limits.with_values(schema.model_fields[name].description or 'valid')}.", name)


def _tidied(value: Any) -> Any:
    """Drops null fields, replaces lone surrogates, and turns 2.0 into 2, since JSON has one kind of number."""
    if isinstance(value, list):
        return [item if type(item) is int else _tidied(item) for item in value]
    if isinstance(value, dict):
        return {name: _tidied(item) for name, item in value.items() if item is not None}
    if isinstance(value, float) and value.is_integer():
        return int(value)
    return whole_characters(value) if isinstance(value, str) else value
