"""Writes a busy log from a thread of its own, so that a reader who stalls holds no request up."""

import logging
import os
import queue
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

_BACKLOG_LINES = 10_000  # any more are dropped
_STANDARD_ERROR = 2


class _Queueing(logging.Handler):
    def __init__(self, lines: "queue.Queue[str | None]") -> None:
        super().__init__()
        self._lines = lines
        self.setFormatter(logging.Formatter("%(asctime)s %(message)s\n", "%Y-%m-%d %H:%M:%S"))

    def emit(self, record: logging.LogRecord) -> None:
        with suppress(queue.Full):
            self._lines.put_nowait(self.format(record))


@contextmanager
def writing_aside(logger: logging.Logger) -> Iterator[None]:
    lines: queue.Queue[str | None] = queue.Queue(_BACKLOG_LINES)

    def write() -> None:
        while (line := lines.get()) is not None:
            with suppress(OSError):
                os.write(_STANDARD_ERROR, line.encode())  # `sys.stderr` has a lock, which the exit would wait for

    writer, handler = threading.Thread(target=write, name="log", daemon=True), _Queueing(lines)
    writer.start()
    logger.addHandler(handler)
    logger.propagate = False
    try:
        yield
    finally:
        logger.removeHandler(handler)
        logger.propagate = True
        with suppress(queue.Full):
            lines.put_nowait(None)
        writer.join(0.2)
