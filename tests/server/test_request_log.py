import logging
import re
import signal
import socket

import httpx
import pytest

from foretype.engine.backend import EngineError

from support.client_requests import COPILOT_PATH, copilot_headers, request
from support.commands import foretype_serve, ready_url, wait_until

SECRET = "hunter2"


@pytest.fixture
def lines(caplog):
    caplog.set_level(logging.INFO, "foretype.server.monitoring.request_log")
    return lambda: [dict(word.split("=") for word in line.split()) for line in caplog.messages]


@pytest.mark.parametrize(
    ("path", "body", "client"),
    [
        (f"/v1/engines/{SECRET}/completions", {"prompt": f"{SECRET} = ", "extra": {"next_indent": 0}}, "copilot"),
        ("/v1/completions", {"prompt": f"{SECRET} = ", "n": 2, "stream": True}, "python-httpx"),
        ("/v1/completions", {"segments": {"prefix": f"{SECRET} = ", "filepath": SECRET}}, "tabby"),
        ("/infill", {"prompt": f"{SECRET} = "}, "llama"),
        ("/v1/fim/completions", {"prompt": f"{SECRET} = "}, "python-httpx"),
        ("/foretype/v1/suggest", {"prefix": f"{SECRET} = "}, "python-httpx"),
    ],
)
def test_a_request_has_one_line_of_counts_and_an_empty_one_its_reason(path, body, client, script, lines):
    for script.reply in (SECRET, ""):
        script.http.post(f"{path}?{SECRET}", json=body, headers={"Authorization": f"Bearer {SECRET}"})
    full, empty = lines()
    counts = {"prompt_tokens": str(script.calls[0].tokens), "completion_tokens": str(3 * body.get("n", 1))}
    assert full.items() >= {"client": client, "status": "200", "reused_tokens": "0", **counts}.items()
    assert (full["ms"].isdigit(), "empty" in full, empty["empty"]) == (True, False, "blank")
    assert SECRET not in str(lines())


def test_refused_failed_and_abandoned_requests_have_a_line_and_polling_has_none(script, lines):
    def fail(call):
        raise EngineError("broken")

    for path in ("/health", "/v1/health", "/foretype/v1/status", "/foretype/v1/stats", "/"):
        script.http.get(path)
    script.http.post(f"/{SECRET}", headers={"User-Agent": "a=b c\td"})
    script.http.post("/v1/completions", content=SECRET)
    script.reply = fail
    script.http.post("/v1/completions", json={"prompt": "a", "stream": True})
    script.reply, script.delay_s = "abc" * 100, 0.2
    with script.http.stream("POST", "/v1/completions", json={"prompt": "a", "stream": True}) as reply:
        next(reply.iter_lines())
    wait_until(lambda: len(lines()) == 4)
    assert [(line["status"], line.get("error")) for line in lines()] == [
        ("404", None),
        ("400", None),
        ("200", "engine"),
        ("499", None),
    ]
    assert (lines()[0]["client"], lines()[0]["route"]) == ("a", "unknown")


@pytest.mark.slow
def test_the_command_logs_reuse_and_a_log_that_nobody_reads_holds_nothing_up(tiny_folder):
    with foretype_serve(
        "--model", tiny_folder, "--dtype", "float32", "--port", 0, "--chat-template", "chatml"
    ) as server:
        with httpx.Client(base_url=ready_url(server), trust_env=False, timeout=30) as http:
            for _ in range(2):
                http.post(COPILOT_PATH, json=request("copilot-python-block", max_tokens=4), headers=copilot_headers())
            http.post("/", json={"prompt": "hello", "max_length": 80})
            for _ in range(1500):  # more than a pipe holds
                assert http.get("/v1/models").status_code == 200
            with socket.create_connection(("127.0.0.1", http.base_url.port)) as stalled:  # the exit logs its wait
                stalled.sendall(b"POST /infill HTTP/1.1\r\nHost: localhost\r\nContent-Length: 9\r\n\r\n")
                http.get("/health")
                server.send_signal(signal.SIGTERM)
                assert server.wait(30) == 0
        log = server.stderr.read()
    [(_, cold), (read, warm), _] = re.findall(r"prompt_tokens=(\d+) reused_tokens=(\d+)", log)
    assert (cold, int(warm) >= int(read) - 2, "circle" in log) == ("0", True, False)
