"""Reads a request's JSON body, whatever its Content-Type says."""

import asyncio
import json
import re
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
from pydantic import BaseModel, ValidationError
from starlette.requests import ClientDisconnect, Request

from ..text import whole_characters
from .errors import ApiError
from .guards.limits import Limits

_UPLOAD_TIMEOUT_S = 30  # a request holds a place in the queue meanwhile

_MAX_CONTAINERS = 100_000
_STRING = re.compile(r'"(?:[^"\\]++|\\.)*+"?', re.DOTALL)
_Body = TypeVar("_Body", bound=BaseModel)


@dataclass(frozen=True)
class RawBody:
    data: bytes
    limits: Limits


async def read_body(request: Request) -> RawBody:
    limits: Limits = request.app.state.limits
    data = bytearray()
    try:
        async with asyncio.timeout(_UPLOAD_TIMEOUT_S):
            async for chunk in request.stream():
                data += chunk
                if len(data) > limits.max_body_mib << 20:
                    raise ApiError(413, f"The body is over {limits.max_body_mib} MiB. Send less of the file.")
    except ClientDisconnect:
        raise ApiError(400, "The connection closed before the body was whole.") from None
    except TimeoutError:
        raise ApiError(408, f"The body took over {_UPLOAD_TIMEOUT_S} seconds to arrive. Send it again.") from None
    return RawBody(bytes(data), limits)


def parse_body(raw: RawBody, schema: type[_Body]) -> _Body:
    return validated(read_fields(raw), schema, raw.limits)


def read_fields(raw: RawBody) -> dict[str, Any]:
    try:
        text = raw.data.decode(json.detect_encoding(raw.data), "surrogatepass")
        _check_shape(text, raw.limits)
        fields = json.loads(text)
    except json.JSONDecodeError as error:
        raise ApiError(400, f"The body is not JSON: {error.msg} (line {error.lineno}, column {error.colno}).") from None
    except UnicodeDecodeError:
        raise ApiError(400, "The body is not UTF-8. Send it in that encoding.") from None
    except ValueError:
        raise ApiError(400, "The body holds too long a number. Shorten it.") from None
    if not isinstance(fields, dict):
        raise ApiError(400, 'The body must be a JSON object, such as {"prompt": "def add("}.')
    return fields


def _check_shape(text: str, limits: Limits) -> None:
    """Before parsing, which takes a second for a million lists."""
    marks = np.frombuffer(_STRING.sub("", text).encode("ascii", "ignore"), np.uint8) | 32  # [ and ] become { and }
    opens = marks[(marks == ord("{")) | (marks == ord("}"))] == ord("{")
    if np.where(opens, 1, -1).cumsum().max(initial=0) > limits.max_json_depth:
        raise ApiError(400, f"The body is nested more than {limits.max_json_depth} deep. Flatten it.")
    if opens.sum() > _MAX_CONTAINERS:
        raise ApiError(400, f"The body has over {_MAX_CONTAINERS:,} lists and objects. Split the request.")


def validated(fields: dict[str, Any], schema: type[_Body], limits: Limits) -> _Body:
    """Null counts as absent. A field that does not fit is answered with its description in `schema`."""
    known = {name: fields[name] for name in schema.model_fields if fields.get(name) is not None}
    if (name := limits.exceeded(known)) is None:
        try:
            return schema.model_validate(_tidied(known))
        except ValidationError as error:
            name = str(error.errors()[0]["loc"][0])
    raise ApiError(400, f"{name} must be {limits.with_values(schema.model_fields[name].description or 'valid')}.", name)


def _tidied(value: Any) -> Any:
    if isinstance(value, list):
        return [item if type(item) is int else _tidied(item) for item in value]
    if isinstance(value, dict):
        return {name: _tidied(item) for name, item in value.items() if item is not None}
    if isinstance(value, float) and value.is_integer():  # JSON has one kind of number
        return int(value)
    return whole_characters(value) if isinstance(value, str) else value
