"""Bounds the queue, whatever the backend: a request waits from its arrival until its first token."""

from starlette.types import ASGIApp, Receive, Scope, Send

from ..errors import ApiError
from ..monitoring.request_stats import SCOPE_KEY, RequestStats
from ..protocols.copilot import github_headers
from ..replies import json_reply

_BUSY = ApiError(503, "The server is busy. Try again in a moment, or start it with a larger --max-waiting.")


class AdmissionControl:
    def __init__(self, app: ASGIApp, max_waiting: int) -> None:
        self._app, self._max_waiting = app, max_waiting
        self.under_way: list[RequestStats] = []

    @property
    def waiting(self) -> list[RequestStats]:
        return [stats for stats in self.under_way if stats.first_token_s is None]

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["method"] != "POST" or scope["path"].endswith(("/events", "/health")):
            return await self._app(scope, receive, send)
        stats, waiting = scope[SCOPE_KEY], self.waiting
        # One key's flood does not lock another out.
        if len(waiting) >= self._max_waiting and any(other.owner == stats.owner for other in waiting):
            return await json_reply(_BUSY.body, 503, github_headers() | {"Retry-After": "1"})(scope, receive, send)
        self.under_way.append(stats)
        try:
            return await self._app(scope, receive, send)
        finally:
            self.under_way.remove(stats)
