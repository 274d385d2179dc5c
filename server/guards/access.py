"""Decides who may call the server: by the name that they reached it under, the page that they came from, their key."""

import hashlib
import hmac
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.middleware.cors import CORSMiddleware
from starlette.types import ASGIApp, Receive, Scope, Send

from ...suggest.cursor.lines import cache_owner
from ..errors import ApiError
from ..monitoring.request_stats import SCOPE_KEY
from ..openai_replies import TRUNCATED_HEADER
from ..protocols.copilot import github_headers
from ..replies import json_reply

_LOOPBACK_NAMES = ("localhost", "127.0.0.1", "::1")


@dataclass(frozen=True)
class AccessPolicy:
    keys: tuple[str, ...] = field(default=(), repr=False)
    hosts: tuple[str, ...] | None = ()  # beside loopback's own names; None accepts any
    origins: tuple[str, ...] = ()  # beside the server's own; * is any


def guarded(app: ASGIApp, access: AccessPolicy) -> ASGIApp:
    # A preflight carries no key, so it is answered before one is asked for.
    with_cors = CORSMiddleware(
        _ApiKeyGuard(app, access.keys),
        allow_origins=access.origins,
        allow_methods=["GET", "POST"],
        allow_headers=["*"],
        allow_private_network=True,
        expose_headers=[TRUNCATED_HEADER, "Retry-After"],
    )
    return _HostAndOriginGuard(with_cors, access)


def presented_key(headers: Headers) -> str:
    scheme, _, key = headers.get("authorization", "").partition(" ")
    return key.strip() if scheme.lower() in ("bearer", "token") else ""  # Copilot signs in with the second


def host_name(host: str) -> str:
    """Without its port, brackets or last dot. Empty if it is not a host."""
    try:
        parts = urlsplit(f"//{host}")
        is_bare = parts.netloc == host and "@" not in host and parts.port != 0
    except ValueError:
        return ""
    return (parts.hostname or "").removesuffix(".") if is_bare else ""


class _HostAndOriginGuard:
    """Keeps web pages out: one whose name points at loopback sends that as Host, and any other an Origin."""

    def __init__(self, app: ASGIApp, access: AccessPolicy) -> None:
        self._app, self._origins = app, access.origins
        self._hosts = None if access.hosts is None else {*_LOOPBACK_NAMES, *access.hosts}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        scope["path"] = scope["path"].rstrip("/") or "/"  # a redirect would lose the body in most clients
        headers = Headers(scope=scope)
        host, origin = headers.get("host"), headers.get("origin")
        is_own = origin is None or origin.lower() in (f"{scheme}://{host}".lower() for scheme in ("http", "https"))
        if self._hosts is not None and host is not None and host_name(host) not in self._hosts:
            message = "This Host is not the server's. Use localhost, or start the server with --allow-host."
        elif not is_own and origin not in self._origins and "*" not in self._origins:
            message = "Pages from this Origin may not call the server. Start it with --allow-origin to let them."
        else:
            return await self._app(scope, receive, send)
        return await json_reply(ApiError(403, message).body, 403, github_headers())(scope, receive, send)


class _ApiKeyGuard:
    def __init__(self, app: ASGIApp, keys: tuple[str, ...]) -> None:
        self._app, self._digests = app, [_digest(key) for key in keys]

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        path = scope["path"]
        is_open = scope["method"] in ("GET", "HEAD") and (
            path in ("/", "/health") or path.startswith("/foretype/static/")
        )
        if self._digests and not is_open:
            digest = _digest(presented_key(Headers(scope=scope)))
            matches = [hmac.compare_digest(digest, known) for known in self._digests]
            if not any(matches):
                refusal = ApiError(401, "The key is missing or wrong. Send one as `Authorization: Bearer KEY`.")
                headers = github_headers() | {"WWW-Authenticate": "Bearer"}
                return await json_reply(refusal.body, 401, headers)(scope, receive, send)
            scope[SCOPE_KEY].owner = digest.hex()
            scope[SCOPE_KEY].key_number = matches.index(True) + 1
        cache_owner.set(scope[SCOPE_KEY].owner)
        return await self._app(scope, receive, send)


def _digest(key: str) -> bytes:
    """Of one length, so that comparing tells nothing of a key's."""
    return hashlib.sha256(key.encode()).digest()
