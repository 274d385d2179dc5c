"""The client's errors and waits, against servers that answer in a set way."""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from foretype.client.api import status_of
from foretype.client.errors import RefusedError, VersionError
from foretype.client.records import ServerAddress
from foretype.client.retry import backoff_s
from foretype.protocol import PROTOCOL_HEADER, PROTOCOL_VERSION

from support.commands import wait_until
from support.editor import Editor

READY = {"status": "ok", "detail": "a model"}


@contextmanager
def answering(body, version):
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            if version is not None:
                self.send_header(PROTOCOL_HEADER, str(version))
            self.end_headers()
            self.wfile.write(json.dumps(body).encode())

        def do_POST(self):
            server.posts += 1

        def log_message(self, *_):
            server.calls += 1

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.url, server.posts, server.calls = f"http://127.0.0.1:{server.server_port}", 0, 0
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


@pytest.mark.parametrize(
    ("body", "version", "cure"),
    [
        (READY, None, "Upgrade Foretype on the server"),
        (READY, PROTOCOL_VERSION - 1, "Upgrade Foretype on the server"),
        (READY, PROTOCOL_VERSION + 1, "Upgrade Foretype on this machine"),
        ({"a new": "shape"}, PROTOCOL_VERSION + 1, "Upgrade Foretype on this machine"),
    ],
)
def test_another_protocol_version_names_the_side_to_upgrade(body, version, cure):
    with answering(body, version) as server, pytest.raises(VersionError, match=cure):
        status_of(ServerAddress(server.url, ""))


def test_another_program_is_not_taken_for_an_older_server():
    with answering({"status": "ok"}, None) as server, pytest.raises(RefusedError, match="must name a Foretype server"):
        status_of(ServerAddress(server.url, ""))


@pytest.mark.slow
def test_an_editor_is_told_once_and_sends_no_code_to_another_version(tmp_path):
    with answering(READY, None) as server, Editor("--server", server.url, root=tmp_path) as editor:
        buffer = editor.open("x = §")
        wait_until(lambda: buffer.items() == [] and server.calls >= 2)
        [message] = editor.messages()
    assert ("Upgrade Foretype on the server" in message, server.posts) == (True, 0)


def test_the_wait_doubles_up_to_a_minute():
    assert [backoff_s(failures) for failures in (1, 2, 3, 7, 5000)] == [1, 2, 4, 60, 60]
