"""Writes the log from a background thread, so that a blocked standard error delays neither requests nor exit.

The standard `QueueListener` will not do: it waits for its thread when it stops, and so does its handler's lock at exit.
"""

import logging
import os
import queue
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from ..server.monitoring.request_log import log as request_log

_BACKLOG_LINES = 10_000  # Lines beyond this many are dropped.
_STANDARD_ERROR = 2


class _QueueHandler(logging.Handler):
    def __init__(self, lines: queue.Queue[str | None]) -> None:
        super().__init__()
        self._lines = lines

    def emit(self, record: logging.LogRecord) -> None:
        stamp = time.strftime("%Y-%m-%d %H:%M:%S ") if record.name == request_log.name else ""
        with suppress(queue.Full):
            self._lines.put_nowait(f"{stamp}{self.format(record)}\n")


@contextmanager
def logging_in_background() -> Iterator[None]:
    lines: queue.Queue[str | None] = queue.Queue(_BACKLOG_LINES)

    def write() -> None:
        while (line := lines.get()) is not None:
            with suppress(OSError):  # `sys.stderr` is avoided, because Python waits for its lock at exit.
                os.write(_STANDARD_ERROR, line.encode(errors="backslashreplace"))

    writer, root = threading.Thread(target=write, name="log", daemon=True), logging.getLogger()
    writer.start()
    handlers, root.handlers = root.handlers, [_QueueHandler(lines)]
    try:
        yield
    finally:
        root.handlers = handlers
        with suppress(queue.Full):
            lines.put_nowait(None)
        writer.join(0.2)
