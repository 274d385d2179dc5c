"""One line in the log for each request, and the latest completions for the page."""

import logging
import re
from collections import deque
from dataclasses import dataclass

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from .tally import SCOPE_KEY, Tally

log = logging.getLogger(__name__)

POLLED = "polled"  # a tag for routes that are asked every few seconds, and left out of the log

_PRODUCT = re.compile(r"[A-Za-z][A-Za-z0-9._-]{0,31}")


@dataclass(frozen=True)
class Entry:
    client: str
    ms: int
    prompt_tokens: int
    cached_tokens: int
    completion_tokens: int
    outcome: str  # text, an empty answer's reason, cancelled or failed


class RequestLog:
    def __init__(self, app: ASGIApp, recent: deque[Entry]) -> None:
        self._app, self._recent = app, recent

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        product = _PRODUCT.match(Headers(scope=scope).get("user-agent", ""))
        tally = scope[SCOPE_KEY] = Tally(product[0].replace("Mozilla", "browser") if product else "unknown")
        status, is_whole = 500, False

        async def watched(message: Message) -> None:
            nonlocal status, is_whole
            status = message.get("status", status)
            if message["type"] == "http.response.body" and not message.get("more_body") and not is_whole:
                is_whole = True
                self._record(scope, tally, status)  # before the client can act on the reply
            await send(message)

        try:
            await self._app(scope, receive, watched)
        finally:
            if not is_whole:
                self._record(scope, tally, 499 if status == 200 else status)

    def _record(self, scope: Scope, tally: Tally, status: int) -> None:
        route, ms = scope.get("route"), round(1000 * tally.elapsed_s)
        if POLLED in getattr(route, "tags", ()):
            return
        # The route's pattern, since the path itself is the caller's text.
        words = [f"client={tally.client}", f"route={getattr(route, 'path_format', 'unknown')}", f"status={status}"]
        if tally.prompt_tokens or tally.empty_reason:
            counts = tally.prompt_tokens, tally.cached_tokens, tally.completion_tokens
            words.append("prompt_tokens={} reused_tokens={} completion_tokens={}".format(*counts))
            self._recent.append(Entry(tally.client, ms, *counts, _outcome(tally, status)))
        words.append(f"ms={ms}")
        if tally.has_failed or tally.empty_reason:
            words.append("error=engine" if tally.has_failed else f"empty={tally.empty_reason}")
        elif tally.is_superseded:
            words.append("cut=superseded")
        log.info("%s", " ".join(words))


def _outcome(tally: Tally, status: int) -> str:
    if tally.has_failed:
        return "failed"
    return "cancelled" if status == 499 or tally.is_superseded else tally.empty_reason or "text"
