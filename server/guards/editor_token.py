"""Guards a server that an editor started: it serves one user, and only while it is used."""

import hmac
import time

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Receive, Scope, Send

from ..errors import ApiError
from ..replies import json_reply


class EditorTokenGuard:
    def __init__(self, app: ASGIApp, token: str) -> None:
        self._app, self._expected = app, f"Bearer {token}".encode()
        self._under_way = 0
        self._last_left = time.monotonic()

    @property
    def idle_s(self) -> float:
        return 0 if self._under_way else time.monotonic() - self._last_left

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["path"] == "/health":
            return await self._app(scope, receive, send)
        if not hmac.compare_digest(Headers(scope=scope).get("authorization", "").encode(), self._expected):
            refusal = ApiError(401, "An editor started this server for itself. Run `foretype serve` for other clients.")
            return await json_reply(refusal.body, 401, {"WWW-Authenticate": "Bearer"})(scope, receive, send)
        self._under_way += 1
        try:
            return await self._app(scope, receive, send)
        finally:
            self._last_left = time.monotonic()
            self._under_way -= 1
