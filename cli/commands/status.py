"""`foretype status` describes the server that the settings name, and those that the user is running."""

import time
from argparse import Namespace
from contextlib import suppress
from typing import Any

import httpx
import psutil

from ...errors import UsageError
from ...lsp.client.api import why_unreachable
from ...lsp.client.launcher import log_path
from ...lsp.client.records import ServerAddress, ServerRecord
from ...protocol import STATS_PATH
from ..addresses import client_address, running_server, running_servers, server_url
from ..server_calls import ask, figures_of
from ..setting_sources import origin_of, read_settings
from ..terminal import printable


def run(flags: Namespace) -> int:
    settings = read_settings(vars(flags))
    if settings.server is None:
        _print([_describe_own(record) for record in running_servers() or [running_server()]])
        return 0
    described = [_describe_own(record) for record in running_servers()]
    try:
        address = client_address(server_url(settings.server, settings), settings, vars(flags))
        described.insert(0, _describe_named(address, origin_of("server", vars(flags))))
    finally:
        _print(described)
    return 0


def _print(servers: list[dict[str, str]]) -> None:
    blocks = ["".join(f"{name:<8} {value}\n" for name, value in lines.items()) for lines in servers]
    print(printable("\n".join(blocks)), end="")


def _describe_named(address: ServerAddress, origin: str) -> dict[str, str]:
    try:
        figures = dict(ask(address, STATS_PATH).json())
        lines = {"server": f"{address.url}, from {origin}", **_describe_model(figures), "version": figures["version"]}
    except httpx.TransportError as error:
        raise UsageError(why_unreachable(address, error)) from None
    except (httpx.HTTPError, LookupError, TypeError, ValueError) as error:
        if isinstance(error, httpx.HTTPStatusError) and error.response.status_code == 401:
            raise UsageError(address.key_refusal) from None
        raise UsageError(f"{address.url} does not answer as Foretype does. Run `foretype doctor`.") from None
    if figures.get("key"):
        lines["key"] = f"{figures['key']}, from {address.key_origin}"
    trust = "pinned by its fingerprint" if address.fingerprint else "with a certificate that this machine trusts"
    return lines | {"tls": f"on, {trust}" if address.url.startswith("https:") else "off"}


def _describe_model(figures: dict[str, Any]) -> dict[str, str]:
    if figures.get("status") == "ok":
        model = ", ".join(filter(None, (figures["model"], figures["device"], figures["precision"])))
    elif figures.get("status") == "loading":
        model = figures["activity"] or "Loading"
    else:
        model = "The server has failed, or does not answer. See its log."
    return {"model": model} | ({"notice": figures["notice"]} if figures.get("notice") else {})


def _describe_own(record: ServerRecord) -> dict[str, str]:
    lines = {"server": f"{record.url}, started by {'an editor' if record.token else 'you'}"}
    lines |= _describe_model(figures_of(record.address))
    lines |= {"tls": f"on, with the fingerprint {record.fingerprint}"} if record.fingerprint else {}
    with suppress(psutil.Error):
        process = psutil.Process(record.pid)
        lines["process"] = (
            f"{record.pid}, since {time.strftime('%Y-%m-%d %H:%M', time.localtime(process.create_time()))}"
        )
        lines["memory"] = f"{process.memory_info().rss / 1e6:,.0f} MB"
    return lines | {"log": str(log_path()) if record.token else "its standard error"}
