"""Builds the server's access policy from the settings: its API keys, and the hosts and origins that it accepts."""

import logging
from urllib.parse import urlsplit

from ..errors import UsageError
from ..server.guards.access import AccessPolicy, host_name
from ..server.listener import is_loopback
from .setting_sources import read_keys
from .settings import Settings

_log = logging.getLogger(__name__)


def without_clients_key(settings: Settings) -> Settings:
    """Drops `api_key` if `server` is set too, as the key is for that server. A team's server keeps its key."""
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
    origins = tuple(map(_origin, settings.allow_origin))
    return AccessPolicy(keys, hosts if is_local and "*" not in hosts else None, origins)


def _host(text: str) -> str:
    if not (name := host_name(text) or host_name(f"[{text}]")):
        raise UsageError(f"--allow-host cannot be {text!r}. Give just a name, such as code.example.com.")
    return name


def _origin(text: str) -> str:
    """Normalises an origin to the form that browsers send: lower case, and without a default port."""
    if text == "*":
        return text
    scheme, _, host = text.lower().rstrip("/").partition("://")
    if not scheme or not host_name(host):
        raise UsageError(
            f"--allow-origin cannot be {text!r}. Write it as https://example.com or http://localhost:3000."
        )
    default_port = {"http": 80, "https": 443}.get(scheme)
    has_default_port = default_port and urlsplit(f"//{host}").port == default_port
    return f"{scheme}://{host.rpartition(':')[0] if has_default_port else host}"
