"""Decides who may call the server, from a request's Host, Origin and Authorization headers."""

import hmac
import time
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.middleware.cors import CORSMiddleware
from starlette.types import ASGIApp, Receive, Scope, Send

from ...suggest.cursor.lines import cache_owner
from ..errors import ApiError
from ..monitoring.request_stats import SCOPE_KEY
from ..replies import TRUNCATED_HEADER, error_reply
from .key_file import digest_of
from .keys import AcceptedKeys

_LOOPBACK_NAMES = ("localhost", "127.0.0.1", "::1")


@dataclass(frozen=True)
class AccessPolicy:
    keys: AcceptedKeys = field(default_factory=AcceptedKeys)
    hosts: tuple[str, ...] | None = ()  # accepted as well as the loopback names; None accepts any host
    origins: tuple[str, ...] = ()  # accepted as well as the server's own; * accepts any origin
    owner_key: str = field(default="", repr=False)  # Only the user who runs the server can read it, from its record.

    def is_owner(self, headers: Headers) -> bool:
        key = presented_key(headers)
        return bool(key) and hmac.compare_digest(digest_of(key), digest_of(self.owner_key))


def guarded(app: ASGIApp, access: AccessPolicy) -> ASGIApp:
    # A CORS preflight carries no API key, so it is answered before the key is checked.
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
    return key.strip() if scheme.lower() in ("bearer", "token") else ""  # Copilot signs in with `token`.


def host_name(host: str) -> str:
    """Strips the port, IPv6 brackets and a final dot from a Host header. Gives "" if it is not a valid host."""
    try:
        parts = urlsplit(f"//{host}")
        is_bare = parts.netloc == host and "@" not in host and parts.port != 0
    except ValueError:
        return ""
    return (parts.hostname or "").removesuffix(".") if is_bare else ""


class _HostAndOriginGuard:
    """Keeps web pages out. A page on another site sends its Origin, and one that uses DNS rebinding its own Host."""

    def __init__(self, app: ASGIApp, access: AccessPolicy) -> None:
        self._app, self._origins = app, access.origins
        self._hosts = None if access.hosts is None else {*_LOOPBACK_NAMES, *access.hosts}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        scope["path"] = scope["path"].rstrip("/") or "/"  # Most clients would lose the body in a redirect.
        headers = Headers(scope=scope)
        host, origin = headers.get("host"), headers.get("origin")
        is_own = origin is None or origin.lower() in (f"{scheme}://{host}".lower() for scheme in ("http", "https"))
        if self._hosts is not None and host is not None and host_name(host) not in self._hosts:
            message = "This Host is not the server's. Use localhost, or start the server with --allow-host."
        elif not is_own and origin not in self._origins and "*" not in self._origins:
            message = "Pages from this Origin may not call the server. Start it with --allow-origin to let them."
        else:
            return await self._app(scope, receive, send)
        return await error_reply(ApiError(403, message))(scope, receive, send)


class _ApiKeyGuard:
    def __init__(self, app: ASGIApp, keys: AcceptedKeys) -> None:
        self._app, self._keys = app, keys

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if not _needs_no_key(scope):
            # A server that needs no key still knows its user's own, so other users cannot probe their editors' cache.
            if key := self._keys.find(presented_key(Headers(scope=scope))):
                scope[SCOPE_KEY].owner, scope[SCOPE_KEY].key_name = key.digest, key.name
            elif self._keys.is_required:
                refusal = ApiError(401, "The key is missing or wrong. Send one as `Authorization: Bearer KEY`.")
                return await error_reply(refusal)(scope, receive, send)
        cache_owner.set(scope[SCOPE_KEY].owner)
        return await self._app(scope, receive, send)


class EditorTokenGuard:
    """Guards a server that an editor started. It asks for the editor's token, and tracks how long it has been idle."""

    def __init__(self, app: ASGIApp, token: str) -> None:
        self._app, self._digest = app, digest_of(token)
        self._in_flight, self._last_ended = 0, time.monotonic()

    @property
    def idle_s(self) -> float:
        return 0 if self._in_flight else time.monotonic() - self._last_ended

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if _needs_no_key(scope):
            return await self._app(scope, receive, send)
        if not hmac.compare_digest(digest_of(presented_key(Headers(scope=scope))), self._digest):
            refusal = ApiError(
                401,
                "An editor started this server for itself. "
                "Run `foretype open` for its page, or `foretype serve` for other clients.",
            )
            return await error_reply(refusal)(scope, receive, send)
        self._in_flight += 1
        try:
            return await self._app(scope, receive, send)
        finally:
            self._in_flight, self._last_ended = self._in_flight - 1, time.monotonic()


def _needs_no_key(scope: Scope) -> bool:
    is_public = scope["path"] in ("/", "/health") or scope["path"].startswith("/foretype/static/")
    return is_public and scope["method"] in ("GET", "HEAD")
