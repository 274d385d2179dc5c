"""`foretype status` describes the server that the settings name, and those that the user is running."""

import time
from argparse import Namespace
from contextlib import suppress

import psutil

from ...client.api import status_of
from ...client.errors import ServerError
from ...client.records import ServerAddress, ServerRecord
from ...protocol import Status
from ..addresses import client_address, running_server, running_servers, server_url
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
    status = status_of(address)
    lines = {"server": f"{address.url}, from {origin}", **_describe_model(status), "version": status.version}
    if status.key:
        lines["key"] = f"{status.key}, from {address.key_origin}"
    trust = "pinned by its fingerprint" if address.fingerprint else "with a certificate that this machine trusts"
    return lines | {"tls": f"on, {trust}" if address.url.startswith("https:") else "off"}


def _describe_model(status: Status) -> dict[str, str]:
    lines = {
        "model": ", ".join(filter(None, (status.detail, status.device, status.precision))),
        "changing": status.activity if status.status == "ok" else "",
        "notice": status.notice,
    }
    return {name: text for name, text in lines.items() if text}


def _describe_own(record: ServerRecord) -> dict[str, str]:
    lines = {"server": f"{record.url}, started by {'an editor' if record.token else 'you'}"}
    try:
        lines |= _describe_model(status_of(record.address))
    except ServerError as error:
        lines["model"] = str(error)
    lines |= {"tls": f"on, with the fingerprint {record.fingerprint}"} if record.fingerprint else {}
    with suppress(psutil.Error):
        process = psutil.Process(record.pid)
        lines["process"] = (
            f"{record.pid}, since {time.strftime('%Y-%m-%d %H:%M', time.localtime(process.create_time()))}"
        )
        lines["memory"] = f"{process.memory_info().rss / 1e6:,.0f} MB"
    return lines | {"log": str(record.log) if record.token else "its standard error"}
