"""Who may call the server, how much they may ask, and what keeps them apart."""

import json
import os
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx
import pytest
from prometheus_client.parser import text_string_to_metric_families

from foretype.cli.main import main
from foretype.cli.setting_sources import read_settings
from foretype.cli.settings import Settings
from foretype.cli.team.access_policy import access_policy
from foretype.errors import UsageError
from foretype.server import body as body_module
from foretype.server import replies as replies_module
from foretype.suggest.cursor import lines

from support import ROOT
from support.commands import wait_until
from support.engines import Stepped, load, served
from support.scripted_model import scripted

A, B = ({"Authorization": f"Bearer {key}"} for key in ("key-a", "key-b"))
KEYS = {"api_key": ("key-a", "key-b")}
SLOW = " + ".join(map(str, range(900)))


@pytest.fixture
def keyed(tiny_folder):
    with scripted(tiny_folder, chat_template="chatml", allow_origin=("https://ide.example",), **KEYS) as server:
        yield server


def complete(server, headers=None, **body):
    return server.http.post("/v1/completions", json={"prompt": "x = "} | body, headers=headers)


def metrics(server, headers=None):
    families = text_string_to_metric_families(server.http.get("/metrics", headers=headers).text)
    return {" ".join([one.name, *one.labels.values()]): one.value for family in families for one in family.samples}


def test_every_route_but_health_and_the_page_needs_a_key(keyed):
    listed = keyed.http.get("/openapi.json", headers=A).json()["paths"]
    documented = {(method.upper(), path) for path, methods in listed.items() for method in methods}
    routes = set(documented)
    routes |= {("GET", path) for path in ("/", "/openapi.json", "/foretype/v1/stats", "/foretype/static/page.js", "/x")}
    routes |= {("POST", path) for path in ("/completions", "/foretype/v1/suggest", "/health", "/foretype/static/")}
    for wrong in ({}, {"Authorization": "Bearer key-"}, {"Authorization": "key-a"}, {"Authorization": b"Bearer \xe9"}):
        replies = {route: keyed.http.request(*route, headers=wrong) for route in routes}
        unlocked = {route for route, reply in replies.items() if reply.status_code != 401}
        assert unlocked == {("GET", "/"), ("GET", "/health"), ("GET", "/foretype/static/page.js")}
        assert "key-a" not in "".join(reply.text for reply in replies.values())
    documented.remove(("GET", "/v1/models/{name}"))  # No model has that name.
    assert {keyed.http.request(*route, headers=B).status_code for route in documented} == {200, 400}


def test_copilots_token_is_the_key_that_was_presented(keyed):
    assert (
        keyed.http.get("/copilot_internal/v2/token", headers={"Authorization": "token key-b"}).json()["token"]
        == "key-b"
    )


@pytest.mark.parametrize(
    ("settings", "cure"),
    [
        ({"host": "0.0.0.0"}, "--api-key"),
        ({"host": "box.example"}, "--api-key"),
        ({"api_key": (" ",)}, "is empty"),
        ({"api_key_file": "/dev/null"}, "holds no key"),
        ({"api_key_file": "/no/such/file"}, "Check --api-key-file"),
        ({"allow_origin": ("example.com",)}, "https://example.com"),
        ({"allow_host": ("https://example.com/",)}, "just a name"),
    ],
)
def test_settings_that_would_leave_the_server_open_or_shut_are_refused(settings, cure):
    with pytest.raises(UsageError, match=cure):
        access_policy(Settings(**settings))


def test_an_empty_key_in_the_settings_file_is_no_key(tmp_path):
    (file := tmp_path / "config.toml").write_text("api_key = ''")
    assert not access_policy(read_settings({"config": file})).keys.is_required


@pytest.mark.parametrize(
    ("host", "status"),
    [
        *((host, 200) for host in ("localhost", "LocalHost.:80", "127.0.0.1:1", "[::1]:8978", "code.example:443")),
        *((host, 403) for host in ("evil.example", "localhost.evil.example", "evil@localhost", "localhost/x", "[", "")),
    ],
)
def test_on_loopback_only_its_own_names_and_the_listed_ones_are_hosts(host, status, tiny_folder):
    with scripted(tiny_folder, allow_host=("Code.example",)) as script:
        assert {script.http.get(path, headers={"Host": host}).status_code for path in ("/health", "/")} == {status}


def test_a_foreign_origin_is_refused_and_a_listed_one_gets_cors(keyed):
    for origin in ("https://evil.example", "null", "http://127.0.0.1:1", "https://ide.example.evil"):
        refused = complete(keyed, A | {"Origin": origin})
        assert (refused.status_code, "access-control-allow-origin" in refused.headers) == (403, False)
    assert (keyed.calls, complete(keyed, A | {"Origin": keyed.url}).status_code) == ([], 200)
    listed = {"Origin": "https://ide.example"}
    asking = {"Access-Control-Request-Method": "POST", "Access-Control-Request-Headers": "authorization"}
    replies = [keyed.http.options("/v1/completions", headers=listed | asking), complete(keyed, listed | A)]
    replies += [complete(keyed, listed), complete(keyed, listed | A, stream=True)]
    assert [reply.status_code for reply in replies] == [200, 200, 401, 200]
    assert {reply.headers["access-control-allow-origin"] for reply in replies} == {"https://ide.example"}
    assert access_policy(Settings(allow_origin=("HTTPS://Ide.example:443/",))).origins == ("https://ide.example",)


def test_caches_are_kept_apart_by_key_and_by_nothing_that_a_caller_chooses(tiny_model):
    def cached(headers, **more):
        reply = complete(
            server, headers, prompt="import os\nimport sys\nprivate = 1\nx", suffix="", max_tokens=1, **more
        )
        return reply.json()["usage"]["prompt_tokens_details"]["cached_tokens"]

    with served(tiny_model, **KEYS) as server:
        assert (cached(A), cached(A, user="other") > 5) == (0, True)
        misses = lines._kept_lines.cache_info().misses
        assert cached(B, user="key-a", owner="key-a") == 0
        assert lines._kept_lines.cache_info().misses > misses
        assert [len(server.http.get("/foretype/v1/stats", headers=key).json()["recent"]) for key in (A, B)] == [2, 1]


def test_histories_sharing_and_superseding_are_kept_apart_by_key(keyed):
    keyed.reply = "noted"
    uid = keyed.http.post("/", json={"prompt": "private"}, headers=A).json()["uid"]
    assert "private" not in keyed.http.post("/", json={"prompt": "and?", "uid": uid}, headers=B).text
    assert "private" in keyed.http.post("/", json={"prompt": "and?", "uid": uid}, headers=A).text
    keyed.reply, keyed.delay_s = SLOW, 0.2
    with ThreadPoolExecutor() as pool:
        for count, key in enumerate((A, B), 4):
            pool.submit(complete, keyed, key | {"vscode-sessionid": "same"})
            wait_until(lambda count=count: len(keyed.calls) == count)
        wait_until(lambda: len(keyed.calls[-1].written) > 3)
        assert [call.state for call in keyed.calls[3:]] == ["running"] * 2
        keyed.hurry()


def test_a_full_queue_is_a_503_that_spares_health_and_other_keys(tiny_folder):
    with scripted(tiny_folder, max_waiting=3, **KEYS) as script, ThreadPoolExecutor(9) as pool:
        script.reply, script.delay_s = "1", 600
        waiting = [pool.submit(complete, script, A, prompt=str(at), stream=bool(at % 2)) for at in range(3)]
        wait_until(lambda: len(script.calls) == 3)
        script.delay_s = 0
        refused = complete(script, A, stream=True)
        assert (refused.status_code, refused.headers["retry-after"]) == (503, "1")
        assert (script.http.get("/health").status_code, complete(script, B).status_code) == (200, 200)
        assert metrics(script, A)["foretype_queue_waiting"] == 3
        script.hurry()
        assert [*(one.result().status_code for one in waiting), complete(script, A).status_code] == [200] * 4


def nested(depth):
    return json.loads("[" * depth + "]" * depth)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("setting", "default", "body"),
    [
        ("max_n", 16, lambda count: {"n": count}),
        ("max_stops", 32, lambda count: {"stop": ["a"] * count}),
        ("max_stop_chars", 256, lambda count: {"stop": "a" * count}),
        ("max_snippets", 64, lambda count: {"extra": {"references": [{"text": "a"}] * count}}),
        ("max_json_depth", 32, lambda count: {"unknown": nested(count - 1)}),
        ("max_body_mib", 4, lambda count: {"unknown": "a" * ((count << 20) - 100)}),
    ],
)
def test_each_limit_holds_at_its_default_and_is_a_setting(setting, default, body, tiny_folder):
    for limit, settings in ((default, {}), (default + 2, {setting: default + 2})):
        with scripted(tiny_folder, **settings) as script:
            assert complete(script, **body(limit)).status_code == 200
            refused = complete(script, **body(limit + 1))
            assert (refused.status_code in (400, 413), f" {limit}" in refused.text) == (True, True)


def test_brackets_in_text_are_not_nesting_and_a_flood_of_lists_is_refused(script):
    assert complete(script, prompt='\\"' + "[{" * 99 + "\\", suffix="[" * 99).status_code == 200
    assert "lists and objects" in complete(script, unknown=[[]] * 100_000).text


def test_a_prompt_is_read_in_chunks_of_the_size_that_is_set(tiny_folder):
    engine = Stepped(load(tiny_folder, chunk_tokens=7))
    engine.run(list(range(1, 21)), max_tokens=1)
    assert [len(feeds[0].tokens) for feeds in engine.runner.steps] == [7, 7, 6]


def test_a_stalled_upload_gives_its_place_up(script, monkeypatch):
    monkeypatch.setattr(body_module, "_UPLOAD_TIMEOUT_S", 0.1)
    with socket.create_connection(("127.0.0.1", script.http.base_url.port)) as stalled:
        stalled.sendall(b"POST /infill HTTP/1.1\r\nHost: localhost\r\nContent-Length: 9\r\n\r\n{")
        assert stalled.recv(99).startswith(b"HTTP/1.1 408")


@pytest.mark.slow
def test_a_reader_who_stalls_holds_no_one_else_up(tiny_model):
    body = json.dumps(
        {"prompt": [1], "n": 16, "max_tokens": 200, "min_tokens": 200, "logprobs": 20, "temperature": 1, "stream": True}
    )
    with served(tiny_model) as server, socket.socket() as stalled:
        stalled.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1024)
        stalled.connect(("127.0.0.1", server.http.base_url.port))
        stalled.sendall(
            f"POST /completions HTTP/1.1\r\nHost: localhost\r\nContent-Length: {len(body)}\r\n\r\n{body}".encode()
        )
        wait_until(lambda: server.runner.tokens_fed > 1000 and server.service.code.model.occupancy()[0] == 0)
        assert complete(server).status_code == 200


def test_a_reader_who_stalls_is_dropped(script, monkeypatch):
    monkeypatch.setattr(replies_module, "_STALLED_READER_S", 0.2)
    script.reply, script.chars = "a" * (64 << 20), 1 << 20
    body = '{"prompt": "a", "stream": true}'
    with socket.create_connection(("127.0.0.1", script.http.base_url.port)) as stalled:
        stalled.sendall(f"POST /completions HTTP/1.1\r\nHost: localhost\r\nContent-Length: 31\r\n\r\n{body}".encode())
        wait_until(lambda: script.calls and metrics(script)["foretype_requests_in_flight"] == 0)
        wait_until(lambda: script.calls[0].state == "stopped")


def test_no_library_is_left_to_call_out(monkeypatch):
    monkeypatch.delenv("DISABLE_SAFETENSORS_CONVERSION")
    monkeypatch.setenv("FORETYPE_PORT", "none")
    assert (main(["complete"]), os.environ["DISABLE_SAFETENSORS_CONVERSION"]) == (1, "1")


def test_a_request_that_hangs_up_in_the_queue_is_never_run(tiny_model):
    with served(tiny_model) as server, ThreadPoolExecutor() as pool:
        is_held = [True]
        server.runner.after_step = lambda _: wait_until(lambda: not is_held)
        first = pool.submit(complete, server, prompt=[1], max_tokens=1)
        wait_until(lambda: server.runner.steps)
        with pytest.raises(httpx.ReadTimeout):
            server.http.post("/v1/completions", json={"prompt": [2, 3]}, timeout=1)
        wait_until(lambda: metrics(server)["foretype_cancellations_total disconnect"] == 1)
        assert server.http.get("/health").status_code == 200
        is_held.clear()
        assert (first.result().status_code, complete(server, prompt=[4], max_tokens=1).status_code) == (200, 200)
        assert [feeds[0].tokens for feeds in server.runner.steps] == [[1], [4]]


@pytest.mark.parametrize(
    "path", ["/v1/completions/", "/v1/engines/a/completions//", "/infill/", "/v1/fim/completions/"]
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
def test_oddities_are_served_like_clean_input_on_every_route(path, encoding, script):
    script.reply = "42"
    content = '{"prompt": "s = \'\\ud83d\'\\nx = ", "n": null, "stop": null}'.encode(encoding)
    reply = script.http.post(path, content=content, headers={"Content-Type": "application/x-www-form-urlencoded"})
    assert (reply.status_code, '"42"' in reply.text, script.calls[0].prompt) == (200, True, "s = '\ufffd'\nx = ")


@pytest.mark.parametrize("path", ["/infill", "/v1/completions", "/v1/fim/completions", "/foretype/v1/suggest"])
def test_a_byte_that_is_not_utf8_is_replaced(path, script):
    script.reply = "42"
    reply = script.http.post(path, content=b'{"prompt": "# caf\xe9\\nx = ", "prefix": "# caf\xe9\\nx = "}')
    assert (reply.status_code, '"42"' in reply.text, script.calls[0].prompt) == (200, True, "# caf\ufffd\nx = ")


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "utf-32"])
def test_a_body_in_another_encoding_is_refused_with_the_cure(encoding, script):
    reply = script.http.post("/v1/completions", content='{"prompt": "x = "}'.encode(encoding))
    assert (reply.status_code, "Send it as UTF-8" in reply.text) == (400, True)


def test_metrics_count_tokens_reuse_times_and_suggestions(tiny_model):
    with served(tiny_model) as server:
        usages = [complete(server, prompt=[1, 2, 3], min_tokens=4, max_tokens=4).json()["usage"] for _ in range(2)]
        for kind in ("view", "view", "select", "dismiss"):
            server.http.post("/v1/events", json={"type": kind})
        found = metrics(server)
    assert usages[1]["prompt_tokens_details"]["cached_tokens"] == found["foretype_cached_tokens_total"] == 3
    names = ["prompt_tokens_total", "completion_tokens_total", "suggestions_shown_total", "suggestions_accepted_total"]
    names += [f"{name}_seconds_count /v1/completions" for name in ("time_to_first_token", "request_duration")]
    names += ["requests_total /v1/completions 200", "queue_waiting"]
    assert [found[f"foretype_{name}"] for name in names] == [6, 8, 2, 1, 2, 2, 2, 0]
    assert found["foretype_cache_bytes"] > 0


def test_the_language_server_reports_a_suggestion_once_and_prefetches_last(script, editor):
    script.reply = lambda call: "first + second\n" if call.prompt.endswith("= ") else ""
    buffer = editor.open("x = §")
    buffer.items()
    buffer.type("fi")
    [item] = buffer.items()
    editor.call("workspace/executeCommand", item["command"])
    wait_until(lambda: metrics(script)["foretype_suggestions_accepted_total"] == 1 and len(script.calls) == 2)
    assert metrics(script)["foretype_suggestions_shown_total"] == 1
    assert [call.sampling.priority.name for call in script.calls] == ["INLINE", "BACKGROUND"]


@pytest.mark.slow
def test_schemathesis_finds_no_500(tiny_folder, tmp_path):
    with served(load(tiny_folder, chat_template="chatml", context=64)) as server:
        command = [Path(sys.executable).with_name("schemathesis"), "run", f"{server.url}/openapi.json", "--seed", "1"]
        command += ["--checks", "not_a_server_error", "--max-examples", "40", "--phases", "coverage,fuzzing"]
        ran = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, env={"no_proxy": "*"}, timeout=600)
        print(ran.stdout[-3000:], ran.stderr)
        assert (ran.returncode, metrics(server)["foretype_completion_tokens_total"] > 100) == (0, True)


@pytest.mark.slow
def test_a_short_soak(tiny_folder):
    command = [sys.executable, ROOT / "bench/speed/soak.py", "--seconds", "20", "--model", tiny_folder]
    ran = subprocess.run(
        [*command, "--max-waiting", "8", "--cache-mib", "4"], capture_output=True, text=True, timeout=400
    )
    assert ran.returncode == 0, ran.stdout + ran.stderr
