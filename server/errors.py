"""Turns any failure into an HTTP status and the error object that OpenAI's clients read."""

from typing import Any

from starlette.exceptions import HTTPException

from ..engine.backend import EngineError, OutOfMemoryError, UnavailableError, UpstreamError, UpstreamTimeoutError
from ..models.errors import ChatError, PromptError


class ApiError(Exception):
    """The message never repeats input: that would leak code, and an echoed NaN is not even JSON."""

    def __init__(self, status: int, message: str, param: str | None = None) -> None:
        super().__init__(message)
        self.status, self.param = status, param

    @property
    def body(self) -> dict[str, Any]:
        kind = "invalid_request_error" if self.status < 500 else "server_error"
        return {"error": {"message": str(self), "type": kind, "param": self.param, "code": None}}


def as_api_error(error: Exception) -> ApiError:
    match error:
        case ApiError():
            return error
        case PromptError():
            return ApiError(400, str(error), "messages" if isinstance(error, ChatError) else "prompt")
        case OutOfMemoryError() | UnavailableError():
            return ApiError(503, str(error))
        case UpstreamError():
            return ApiError(504 if isinstance(error, UpstreamTimeoutError) else 502, str(error))
        case EngineError():
            return ApiError(500, str(error))
        case HTTPException():
            return ApiError(error.status_code, f"{error.detail}. Completions are at POST /v1/completions.")
    return ApiError(500, "The server failed. Its log has the details.")
