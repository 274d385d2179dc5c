"""Refuses a request when too many are waiting. A request counts as waiting until its first token is generated."""

from starlette.types import ASGIApp, Receive, Scope, Send

from ...protocol import MODEL_PATH
from ..errors import ApiError
from ..monitoring.request_stats import SCOPE_KEY, RequestStats
from ..replies import error_reply

_BUSY = ApiError(503, "The server is busy. Try again in a moment, or start it with a larger --max-waiting.")


class AdmissionControl:
    def __init__(self, app: ASGIApp, max_waiting: int) -> None:
        self._app, self._max_waiting = app, max_waiting
        self.in_flight: list[RequestStats] = []

    @property
    def waiting(self) -> list[RequestStats]:
        return [stats for stats in self.in_flight if stats.first_token_s is None]

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["method"] != "POST" or scope["path"].endswith(("/events", "/health", MODEL_PATH)):
            return await self._app(scope, receive, send)
        stats, waiting = scope[SCOPE_KEY], self.waiting
        # An API key with nothing waiting is always let in, so that one key's flood cannot lock out the others.
        if len(waiting) >= self._max_waiting and any(other.owner == stats.owner for other in waiting):
            return await error_reply(_BUSY)(scope, receive, send)
        self.in_flight.append(stats)
        try:
            return await self._app(scope, receive, send)
        finally:
            self.in_flight.remove(stats)
