"""Writes the log from a thread of its own, so that a reader who stalls holds neither a request nor the exit up."""

import logging
import os
import queue
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from ..server.monitoring.request_log import log as request_log

_BACKLOG_LINES = 10_000  # any more are dropped
_STANDARD_ERROR = 2


class _Queueing(logging.Handler):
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
            with suppress(OSError):  # not `sys.stderr`, which has a lock that the exit would wait for
                os.write(_STANDARD_ERROR, line.encode(errors="backslashreplace"))

    writer, root = threading.Thread(target=write, name="log", daemon=True), logging.getLogger()
    writer.start()
    handlers, root.handlers = root.handlers, [_Queueing(lines)]
    try:
        yield
    finally:
        root.handlers = handlers
        with suppress(queue.Full):
            lines.put_nowait(None)
        writer.join(0.2)
