"""`foretype logs` prints the log of the server that an editor started."""

import sys
import time
from argparse import Namespace

from ...client.records import log_path
from ...errors import UsageError
from ..addresses import running_servers

_POLL_S = 0.2


def run(flags: Namespace) -> int:
    path = next((record.log for record in running_servers() if record.token), log_path())
    if not path.exists():
        raise UsageError("No editor has started a server yet. One that you start logs to its standard error.")
    printed = 0
    while True:
        with path.open("rb") as log:
            log.seek(printed if printed <= path.stat().st_size else 0)  # A full log is moved aside at a restart.
            sys.stdout.buffer.write(log.read())
            printed = log.tell()
        sys.stdout.flush()
        if not flags.follow:
            return 0
        time.sleep(_POLL_S)
