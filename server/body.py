"""Reads a request's JSON body, whatever its Content-Type says."""

import json
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError
from starlette.requests import ClientDisconnect, Request

from ..protocol import whole_characters
from .errors import ApiError

MAX_BODY_BYTES = 4 << 20
_MAX_DEPTH = 32

_Body = TypeVar("_Body", bound=BaseModel)


async def read_body(request: Request) -> bytes:
    data = bytearray()
    try:
        async for chunk in request.stream():
            data += chunk
            if len(data) > MAX_BODY_BYTES:
                raise ApiError(413, f"The body is over {MAX_BODY_BYTES >> 20} MiB. Send less of the file.")
    except ClientDisconnect:
        raise ApiError(400, "The connection closed before the body was whole.") from None
    return bytes(data)


def parse_body(data: bytes, schema: type[_Body]) -> _Body:
    return validated(read_fields(data), schema)


def read_fields(data: bytes) -> dict[str, Any]:
    try:
        fields = json.loads(data)
    except json.JSONDecodeError as error:
        raise ApiError(400, f"The body is not JSON: {error.msg} (line {error.lineno}, column {error.colno}).") from None
    except UnicodeDecodeError:
        raise ApiError(400, "The body is not UTF-8. Send it in that encoding.") from None
    except (RecursionError, ValueError):
        raise ApiError(400, "The body is nested too deeply, or holds too long a number.") from None
    if not isinstance(fields, dict):
        raise ApiError(400, 'The body must be a JSON object, such as {"prompt": "def add("}.')
    return fields


def validated(fields: dict[str, Any], schema: type[_Body]) -> _Body:
    """Null counts as absent. A field that does not fit is answered with its description in `schema`."""
    known = {name: _tidied(fields[name]) for name in schema.model_fields if fields.get(name) is not None}
    try:
        return schema.model_validate(known)
    except ValidationError as error:
        name = str(error.errors()[0]["loc"][0])
        raise ApiError(400, f"{name} must be {schema.model_fields[name].description}.", name) from None


def _tidied(value: Any, depth: int = 1) -> Any:
    if depth > _MAX_DEPTH:
        raise ApiError(400, f"The body is nested more than {_MAX_DEPTH} deep.")
    if isinstance(value, list):
        return [item if type(item) is int else _tidied(item, depth + 1) for item in value]
    if isinstance(value, dict):
        return {name: _tidied(item, depth + 1) for name, item in value.items() if item is not None}
    if isinstance(value, float) and value.is_integer():  # JSON has one kind of number
        return int(value)
    return whole_characters(value) if isinstance(value, str) else value
