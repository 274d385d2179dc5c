"""An unexpected fault, before a reply has begun or after a stream's headers have gone out."""

import http.client
import json
import logging
from contextlib import closing

import pytest

from foretype.server import replies
from foretype.suggest import pipeline

from support.scripted_model import scripted

CODE = "hunter2"
CHAT = {"messages": [{"role": "user", "content": "Hello"}]}
STREAMS = {
    "/v1/completions": {"prompt": "x = "},
    "/v1/engines/a/completions": {"prompt": "x = ", "suffix": "", "n": 2, "extra": {"next_indent": 0}},
    "/v1/fim/completions": {"prompt": "x = ", "suffix": ""},
    "/infill": {"prompt": "x = "},
    "/v1/chat/completions": CHAT,
    "/codegeex/v1/chat/completions": CHAT,
}


@pytest.fixture(scope="module")
def server(tiny_folder):
    with scripted(tiny_folder, chat_template="chatml") as server:
        server.reply = "1 + 2"
        yield server


def fail(*_):
    raise SystemError(CODE)


def assert_ends_in_an_error(server, path, caplog):
    caplog.set_level(logging.INFO, "foretype.server")
    reply = server.http.post(path, json=STREAMS[path] | {"stream": True})
    last = json.loads(reply.text.rpartition("data: ")[2])
    assert (reply.status_code, last["error"]["type"]) == (200, "server_error")
    fault, line = caplog.messages
    assert ("in fail\n" in fault, fault.endswith("SystemError"), line.endswith(" error=server")) == (True, True, True)
    assert CODE not in reply.text + caplog.text


@pytest.mark.parametrize("path", STREAMS)
def test_any_fault_in_a_stream_ends_in_an_error_event_and_is_logged(path, server, caplog, monkeypatch):
    compact = replies._compact
    monkeypatch.setattr(replies, "_compact", lambda body: compact(body) if "error" in body else fail())
    assert_ends_in_an_error(server, path, caplog)


def test_a_fault_in_the_clean_up_ends_in_an_error_event_and_the_next_request_works(server, caplog, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(pipeline, "Cleaner", fail)
        assert_ends_in_an_error(server, "/v1/fim/completions", caplog)
    reply = server.http.post("/v1/fim/completions", json={"prompt": "x = ", "stream": True})
    assert reply.text.endswith("data: [DONE]\n\n")


@pytest.mark.parametrize("path", STREAMS)
def test_a_fault_before_the_reply_logs_no_code_and_keeps_the_connection(path, server, caplog, monkeypatch):
    connection = http.client.HTTPConnection(server.url.removeprefix("http://"), timeout=10)

    def post():
        connection.request("POST", path, json.dumps(STREAMS[path] | {"stream": False}))
        reply = connection.getresponse()
        return reply.status, reply.read().decode(), connection.sock

    with closing(connection):
        with monkeypatch.context() as patch:
            patch.setattr(server, "reply", fail)
            status, body, first_socket = post()
        assert (status, json.loads(body)["error"]["type"]) == (500, "server_error")
        status, _, second_socket = post()
        assert (status, second_socket) == (200, first_socket)
    assert ("in fail\n" in caplog.text, "SystemError" in caplog.text) == (True, True)
    assert CODE not in body + caplog.text
