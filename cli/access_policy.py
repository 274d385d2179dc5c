"""Turns the settings into who may call the server."""

import logging
from urllib.parse import urlsplit

from ..errors import UsageError
from ..server.guards.access import AccessPolicy, host_name
from ..server.listener import is_loopback
from .setting_sources import read_keys
from .settings import Settings

_log = logging.getLogger(__name__)


def without_clients_key(settings: Settings) -> Settings:
    """A key that is set beside `server` is for that server, unless other settings show that this one is shared."""
    is_shared = settings.api_key_file or settings.allow_host or settings.allow_origin or not is_loopback(settings.host)
    if settings.server is None or not settings.api_key or is_shared:
        return settings
    _log.warning("This server asks for no key: api_key is set beside server, and so is for that one. Use --api-key.")
    return settings.model_copy(update={"api_key": ()})


def access_policy(settings: Settings) -> AccessPolicy:
    keys, is_local = read_keys(settings), is_loopback(settings.host)
    if "" in keys:
        raise UsageError("--api-key is empty. Give it a key, such as the output of `openssl rand -hex 24`.")
    if not keys and not is_local:
        raise UsageError(
            f"{settings.host!r} is not a loopback address, so other machines could use the server. "
            "Give it a key with --api-key or --api-key-file, or use --host 127.0.0.1."
        )
    hosts = (settings.host.strip("[]").lower(), *map(_host, settings.allow_host))
    return AccessPolicy(
        keys, hosts if is_local and "*" not in hosts else None, tuple(map(_origin, settings.allow_origin))
    )


def _host(text: str) -> str:
    if not (name := host_name(text) or host_name(f"[{text}]")):
        raise UsageError(f"--allow-host cannot be {text!r}. Give just a name, such as code.example.com.")
    return name


def _origin(text: str) -> str:
    """As a browser writes it."""
    if text == "*":
        return text
    scheme, _, host = text.lower().rstrip("/").partition("://")
    if not scheme or not host_name(host):
        raise UsageError(
            f"--allow-origin cannot be {text!r}. Write it as https://example.com or http://localhost:3000."
        )
    usual = {"http": 80, "https": 443}.get(scheme)
    return f"{scheme}://{host.rpartition(':')[0] if usual and urlsplit(f'//{host}').port == usual else host}"
