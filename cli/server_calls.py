"""Calls a server from a command that has nothing else to do meanwhile."""

from contextlib import suppress
from typing import Any

import httpx

from ..lsp.client.records import ServerAddress
from ..lsp.client.tls import tls_context
from ..protocol import STATS_PATH, STATUS_PATH, Status

_STATUS_TIMEOUT_S = 10


def ask(address: ServerAddress, path: str, body: object = None, timeout_s: float = _STATUS_TIMEOUT_S) -> httpx.Response:
    headers = {"User-Agent": "foretype-doctor"} | ({"Authorization": f"Bearer {address.key}"} if address.key else {})
    with httpx.Client(trust_env=False, verify=tls_context(address.fingerprint), timeout=timeout_s) as http:
        reply = http.request("POST" if body else "GET", address.url + path, json=body, headers=headers)
        return reply.raise_for_status()


def status_of(address: ServerAddress) -> Status:
    status = Status.model_validate_json(ask(address, STATUS_PATH).content)
    if status.status not in ("ok", "loading", "failed") or "detail" not in status.model_fields_set:
        raise ValueError("not our status")
    return status


def figures_of(address: ServerAddress) -> dict[str, Any]:
    """Gives what the page shows about the server, or nothing if the server does not answer."""
    with suppress(httpx.HTTPError, TypeError, ValueError):
        return dict(ask(address, STATS_PATH).json())
    return {}
