"""Runs the installed `foretype` command in another process."""

import os
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

FORETYPE = Path(sys.executable).with_name("foretype")


def foretype(*arguments, stdin=b"", cwd=None, **variables):
    environment = os.environ | {name: str(value) for name, value in variables.items()}
    command = [FORETYPE, *map(str, arguments)]
    return subprocess.run(command, input=stdin, capture_output=True, cwd=cwd, env=environment, timeout=300)


@contextmanager
def foretype_serve(*arguments, program=(FORETYPE,), **variables):
    environment = os.environ | {name: str(value) for name, value in variables.items()}
    command = [*program, "serve", *map(str, arguments)]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, env=environment
    ) as server:
        try:
            yield server
        finally:
            server.kill()


def ready_url(server):
    line = server.stdout.readline()
    assert line.startswith("Foretype is ready at "), server.stderr.read()
    return line.split()[-1]


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.005)
