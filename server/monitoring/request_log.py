"""The outermost middleware. It creates each request's `RequestStats`, and ends with a log line and the metrics."""

import logging
import re

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from .metrics import Metrics
from .request_stats import SCOPE_KEY, RequestStats

log = logging.getLogger(__name__)

POLLED = "polled"  # a tag for routes that are asked every few seconds, and left out of the log

_PRODUCT = re.compile(r"[A-Za-z][A-Za-z0-9._-]{0,31}")


class RequestLog:
    def __init__(self, app: ASGIApp, metrics: Metrics) -> None:
        self._app, self._metrics = app, metrics

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        product = _PRODUCT.match(Headers(scope=scope).get("user-agent", ""))
        stats = scope[SCOPE_KEY] = RequestStats(product[0].replace("Mozilla", "browser") if product else "unknown")
        status, is_recorded = 500, False

        async def watched(message: Message) -> None:
            nonlocal status, is_recorded
            status = message.get("status", status)
            if message["type"] == "http.response.body" and not message.get("more_body") and not is_recorded:
                is_recorded = True
                self._record(scope, stats, status)  # This comes first, so a client that has the reply sees it counted.
            await send(message)

        try:
            await self._app(scope, receive, watched)
        finally:
            if not is_recorded:
                self._record(scope, stats, 499 if status == 200 else status)

    def _record(self, scope: Scope, stats: RequestStats, status: int) -> None:
        route, ms = scope.get("route"), round(1000 * stats.elapsed_s)
        if POLLED in getattr(route, "tags", ()):
            return
        # We log the route's pattern, because the path itself is text from the caller.
        pattern = getattr(route, "path_format", "unknown")
        self._metrics.record(pattern, status, stats)
        words = [f"client={stats.client}", f"route={pattern}", f"status={status}"]
        if stats.key_name:
            words.insert(1, f"key={stats.key_name}")
        if stats.has_generated:
            counts = stats.prompt_tokens, stats.cached_tokens, stats.completion_tokens
            words.append("prompt_tokens={} reused_tokens={} completion_tokens={}".format(*counts))
        words.append(f"ms={ms}")
        if stats.error or stats.empty_reason:
            words.append(f"error={stats.error}" if stats.error else f"empty={stats.empty_reason}")
        elif stats.is_superseded:
            words.append("cut=superseded")
        log.info("%s", " ".join(words))
