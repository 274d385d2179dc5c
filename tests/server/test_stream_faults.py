"""A fault after a stream's headers have gone out."""

import json
import logging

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
