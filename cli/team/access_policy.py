"""Builds the server's access policy from the settings: its API keys, and the hosts and origins that it accepts."""

import logging
from pathlib import Path
from urllib.parse import urlsplit

import platformdirs

from ...errors import UsageError
from ...server.guards.access import AccessPolicy, host_name
from ...server.guards.key_file import Key, read_key_file
from ...server.guards.keys import AcceptedKeys
from ..addresses import is_loopback
from ..setting_sources import checked_key
from ..settings import Settings

_log = logging.getLogger(__name__)

OWN_KEY_NAME = "local"


def key_file_path(settings: Settings) -> Path:
    return (settings.api_key_file or platformdirs.user_config_path("foretype", False) / "keys").absolute()


def key_usage_path() -> Path:
    return platformdirs.user_state_path("foretype", False) / "key-usage.sqlite"


def access_policy(settings: Settings, own_key: str = "") -> AccessPolicy:
    """`own_key` is one more key to accept, for the editors of the user who runs the server."""
    given, path = [checked_key(key, "--api-key") for key in settings.api_key], key_file_path(settings)
    if "" in given:
        raise UsageError("--api-key is empty. Give it a key, or leave it out and run `foretype keys add NAME`.")
    keys = AcceptedKeys(map(Key.of, given), path, Key.of(own_key, OWN_KEY_NAME) if own_key else None)
    if settings.api_key_file is not None or (keys.is_required and not given):
        file = read_key_file(path)
        if not file.keys and not given:
            other_cure = "" if settings.api_key_file else ", or delete the file"
            message = f"{path} holds no key. Make one with `foretype keys add NAME`{other_cure}."
            raise UsageError(" ".join([message, *file.problems[:1]]))
    is_local = is_loopback(settings.host)
    if not keys.is_required and not is_local:
        raise UsageError(
            f"{settings.host!r} is not a loopback address, so other machines could use the server. "
            "Make a key with `foretype keys add NAME`, give one with --api-key, or use --host 127.0.0.1."
        )
    if settings.allow_host and not keys.is_required:
        _log.warning("This server asks for no key. If a proxy lets others reach it, run `foretype keys add NAME`.")
    hosts = (settings.host.strip("[]").lower(), *map(_host, settings.allow_host))
    origins = tuple(map(_origin, settings.allow_origin))
    return AccessPolicy(keys, hosts if is_local and "*" not in hosts else None, origins, own_key)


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
