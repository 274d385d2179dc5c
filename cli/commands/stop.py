"""`foretype stop` ends the server that an editor started."""

import asyncio
from argparse import Namespace

from ...client.launcher import stop
from ...errors import UsageError
from ..addresses import running_servers


def run(_: Namespace) -> int:
    if not (records := running_servers()):
        print("No server is running.")
    for record in records:
        if not record.token:  # Other people or a service manager may rely on it.
            print(f"You started the server at {record.url} (process {record.pid}). Stop it where you started it.")
            continue
        asyncio.run(stop(record))
        if record.is_alive:
            raise UsageError(f"The server has not stopped yet. If it is frozen, kill process {record.pid}.")
        print("Stopped the server. An open editor starts it again when you type.")
    return 0
