"""`foretype status` describes the user's running servers."""

import time
from argparse import Namespace
from contextlib import suppress

import psutil

from ...lsp.client.launcher import log_path
from ...lsp.client.records import ServerRecord
from ..addresses import running_server, running_servers
from ..server_calls import figures_of


def run(_: Namespace) -> int:
    described = (_describe(record) for record in running_servers() or [running_server()])
    print("\n\n".join("\n".join(f"{name:<8} {value}" for name, value in lines.items()) for lines in described))
    return 0


def _describe(record: ServerRecord) -> dict[str, str]:
    figures = figures_of(record.address)
    if figures.get("status") == "ok":
        model = ", ".join(filter(None, (figures["model"], figures["device"], figures["precision"])))
    elif figures.get("status") == "loading":
        model = figures["activity"] or "Loading"
    else:
        model = "The server has failed, or does not answer. See its log."
    lines = {"server": f"{record.url}, started by {'an editor' if record.token else 'you'}", "model": model}
    lines |= {"notice": figures["notice"]} if figures.get("notice") else {}
    with suppress(psutil.Error):
        process = psutil.Process(record.pid)
        lines["process"] = (
            f"{record.pid}, since {time.strftime('%Y-%m-%d %H:%M', time.localtime(process.create_time()))}"
        )
        lines["memory"] = f"{process.memory_info().rss / 1e6:,.0f} MB"
    return lines | {"log": str(log_path()) if record.token else "its standard error"}
