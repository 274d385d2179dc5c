"""`--upstream`, against a stand-in that misbehaves on request, and against a real llama-server."""

import json
import re
import shutil
import socket
import subprocess
import sys
from contextlib import contextmanager

import httpx
import pytest

from support import ROOT
from support.commands import foretype, foretype_serve, ready_url, wait_until
from support.editor import Editor, real_editor
from support.network import isolated
from support.tiny_models import TEST_MODEL, save_with_controls
from support.upstream import FIM, event, forwarding, stream


@pytest.fixture(scope="module")
def words(tmp_path_factory):
    """A model's folder with no weights."""
    folder = save_with_controls(tmp_path_factory.mktemp("words"), FIM)
    (folder / "model.safetensors").unlink()
    return folder


@pytest.fixture
def upstream(words):
    with forwarding(words, upstream_timeout_seconds=2) as running:
        yield running


def test_healing_holds_the_last_word_back_and_a_stop_is_not_sought_in_it(upstream):
    upstream.answer = lambda body: stream(" re", "turn a\u2028", "b\nmore")
    reply = upstream.ask(prompt="def f(): retu", stop=["\n", "ret"]).json()
    assert (reply["choices"][0]["text"], reply["usage"]["completion_tokens"] > 0) == ("rn a\u2028b", True)
    assert [(body["prompt"], body["path"], "stop" in body) for body in upstream.asked] == [
        ("def f():", "/v1/completions", False)
    ]


@pytest.mark.parametrize("first", [[" pass"], [" re"], []])
def test_a_reply_that_disagrees_with_it_is_asked_again_unhealed(first, upstream):
    upstream.answer = lambda body: stream("rn 1") if body["prompt"].endswith("retu") else stream(*first)
    assert upstream.ask(prompt="def f(): retu").json()["choices"][0]["text"] == "rn 1"
    assert [body["prompt"] for body in upstream.asked] == ["def f():", "def f(): retu"]


@pytest.mark.parametrize("texts", [[" re", "turn", " a", " b"], [" return a b"]])
def test_a_healed_reply_keeps_to_max_tokens_and_scores_only_what_is_new(texts, upstream):
    upstream.answer = lambda body: [event(text, logprobs={"tokens": [text], "token_logprobs": [-1]}) for text in texts]
    [choice] = upstream.ask(prompt="def f(): retur", max_tokens=2, logprobs=0).json()["choices"]
    assert (choice["text"], choice["finish_reason"], choice["logprobs"]["tokens"][0][0]) == ("n a", "length", "n")


def test_every_cursor_in_thai_and_korean_is_sent_whole(real_folder):
    with forwarding(real_folder) as upstream:
        upstream.answer = lambda body: stream("\x01")
        for text in ("# อ่านไฟล์", "# 설정파일을읽고각항목을분석합니다"):
            for end in range(3, len(text)):
                upstream.ask(prompt=text[:end])
                assert upstream.asked[-1]["prompt"] == text[:end]


@pytest.mark.slow
@pytest.mark.parametrize(("seconds", "last"), [(0.5, '"error"'), (60, "[DONE]")])
def test_sigterm_gives_a_stream_the_time_that_is_set_and_then_an_error(seconds, last, upstream, words):
    upstream.answer = lambda body: [event("a"), 6, *stream("b")]  # longer than the usual drain
    flags = ["--upstream", f"127.0.0.1:{upstream.server_port}", "--drain-seconds", seconds, "--port", 0]
    with foretype_serve("--model", words, *flags) as server:
        body = {"prompt": "x", "stream": True}
        with httpx.stream(
            "POST", f"{ready_url(server)}/v1/completions", json=body, trust_env=False, timeout=60
        ) as reply:
            server.terminate()
            assert last in reply.read().decode().split("\n\n")[-2]
        assert server.wait(60) == 0


def test_it_gets_our_key_and_name_for_it_and_never_the_callers(words):
    with forwarding(words, upstream_key="theirs", upstream_model="big", api_key=("ours",)) as upstream:
        upstream.answer = lambda body: stream(f"{body['seed']}")
        reply = upstream.ask(
            {"Authorization": "Bearer ours"}, prompt="x", n=3, seed=5, temperature=1, token_healing=False
        )
    assert [choice["text"] for choice in reply.json()["choices"]] == ["5", "6", "7"]  # it need not know `n`
    assert len({body["cache_salt"] for body in upstream.asked}) == 1
    assert {(body["key"], body["model"]) for body in upstream.asked} == {("Bearer theirs", "big")}


@pytest.mark.parametrize("suffix", [None, ")\n"], ids=["as text", "as ids"])
def test_the_prompts_of_two_keys_differ_at_their_start_and_fit_the_window(suffix, words):
    with forwarding(words, api_key=("alice", "bob"), context=128) as upstream:
        upstream.answer = lambda body: stream("1")
        for key in ("alice", "bob", "alice"):
            body = {"prompt": "value = max(" * 99, "suffix": suffix, "max_tokens": 16, "token_healing": False}
            assert upstream.ask({"Authorization": f"Bearer {key}"}, **body).status_code == 200
    first, other, again = (body["prompt"] for body in upstream.asked)
    assert (isinstance(first, str), first == again, first[:10] == other[:10]) == (suffix is None, True, False)
    assert first[-40:] == other[-40:]
    assert suffix is None or len(first) + upstream.asked[0]["max_tokens"] <= 128


def test_an_infill_layout_goes_as_ids_or_else_as_text_and_is_cleaned(upstream):
    upstream.answer = lambda body: 400 if isinstance(body["prompt"], list) else stream("(a, b)\n<|endoftext|>")
    for _ in range(2):
        assert upstream.ask(prompt="x = max(", suffix=")\n").json()["choices"][0]["text"] == "a, b"
    as_ids, as_text, remembered = (body["prompt"] for body in upstream.asked)
    assert (as_ids[0], as_text, remembered) == (512, *["<|fim_prefix|><|fim_suffix|>\n<|fim_middle|>x = max"] * 2)


def test_a_control_token_that_the_user_spells_is_never_sent_as_text(upstream):
    upstream.answer = lambda body: 400
    assert upstream.ask(prompt="s = '<|fim_middle|>' + a").status_code == 502
    [sent] = upstream.asked
    assert max(sent["prompt"]) < 512


WHOLE = {"choices": [{"text": "ab", "finish_reason": "length"}], "usage": {"completion_tokens": 9}}
LEGACY = {"tokens": ["ab"], "token_logprobs": [-1.5], "top_logprobs": [{"c": -0.5}]}
CHAT = {"content": [{"token": "ab", "logprob": -1.5, "top_logprobs": [{"token": "c", "logprob": -0.5}]}]}


@pytest.mark.parametrize(
    ("chunks", "scores"),
    [
        ([json.dumps(WHOLE, indent=1).encode()], []),
        (
            [
                b": ping\r\n\r\nevent: a\r\n",
                event("ab").replace(b"\n", b"\r\n").replace(b": {", b":{", 1),
                b"event: b\r\n\r\ndata: [DONE]\r\n\r\n",
            ],
            [],
        ),
        ([event("ab", "stop"), b"data: [DONE]"], []),
        ([event("ab", "stop")[:20], 0.05, event("ab", "stop")[20:], b'data: {"choices": [], "usage": {"a": 1}}\n'], []),
        ([event("ab", "stop", logprobs=LEGACY)], [-1.5]),
        ([event("ab", "stop", logprobs=CHAT, usage=None)], [-1.5]),
    ],
)
def test_each_servers_way_of_answering_is_read(chunks, scores, upstream):
    upstream.answer = lambda body: chunks
    [choice] = upstream.ask(prompt=[1], logprobs=1).json()["choices"]
    assert (choice["text"], choice["logprobs"]["token_logprobs"]) == ("ab", scores)


@pytest.mark.slow
@pytest.mark.parametrize("is_streamed", [False, True])
@pytest.mark.parametrize(
    ("answer", "status"),
    [
        *((status, 502) for status in (307, 401, 404, 500)),
        *(([chunk], 502) for chunk in (b"", b"<html>", b"data: {\n\n", b"data: []\n\n", b"data: {}\n\n", b'{"a": 1}')),
        ([event(5)], 502),
        ([event("a" * (5 << 20), "stop")], 502),
        ([json.dumps(WHOLE | {"padding": "a" * (5 << 20)}).encode()], 502),
        ([b"data: [DONE]\n\n"], 502),
        ([b'data: {"error": {"message": "private words"}}\n\n'], 502),
        ([b": ping\n\n", 1.5] * 2, 504),
    ],
)
def test_a_dead_slow_or_garbled_upstream_is_an_error_until_it_recovers(answer, status, is_streamed, upstream):
    upstream.answer = lambda body: answer
    failed = upstream.ask(prompt="x", stream=is_streamed)
    assert (failed.status_code, "private" in failed.text, len(upstream.asked)) == (status, False, 1)
    upstream.answer = lambda body: stream("fine")
    assert "fine" in upstream.ask(prompt="x", stream=is_streamed).text


def test_a_stream_that_is_cut_ends_with_an_error_and_hanging_up_crosses_over(upstream):
    upstream.answer = lambda body: [event("a")]
    assert '"error"' in upstream.ask(prompt="x", stream=True).text.split("\n\n")[-2]
    upstream.answer = lambda body: [event("a"), 0.05] * 2000
    with upstream.http.stream("POST", "/v1/completions", json={"prompt": "x", "stream": True}) as reply:
        next(reply.iter_lines())
    wait_until(lambda: upstream.hung_up == 1)
    assert upstream.ask(prompt="x", echo=True, logprobs=1).status_code == 400


@pytest.mark.slow
@pytest.mark.parametrize(
    ("flags", "cure"), [(["--upstream", "ftp://a"], "is not a URL"), (["--upstream", "localhost:1"], "needs --model")]
)
def test_a_mistake_in_the_flags_is_named(flags, cure):
    assert cure in foretype("serve", "--port", 0, *flags).stderr.decode()


@isolated
def test_a_real_llama_server_serves_the_language_server_and_may_be_restarted(real_folder, tmp_path):
    program, weights = real_editor("llama-server"), tmp_path / "model.gguf"
    subprocess.run([sys.executable, ROOT / "bench/models/to_gguf.py", real_folder, weights], check=True)
    folder = shutil.copytree(real_folder, tmp_path / TEST_MODEL, ignore=shutil.ignore_patterns("*.safetensors"))
    with socket.create_server(("127.0.0.1", 0)) as probe:
        url = f"http://127.0.0.1:{(port := probe.getsockname()[1])}"

    def is_up():
        try:
            return httpx.get(f"{url}/health", trust_env=False).status_code == 200
        except httpx.HTTPError:
            return False

    @contextmanager
    def llama():
        command = [program, "-m", weights, "-c", "2048", "-t", "2", "--port", str(port), "--api-key", "theirs"]
        command += ["--metrics", "--cache-reuse", "16"]
        with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
            try:
                wait_until(is_up)
                yield
            finally:
                process.kill()

    flags = ["--upstream", f"{url}/v1", "--upstream-key", "theirs", "--context", 2048, "--port", 0]
    with (
        foretype_serve("--model", folder, *flags) as server,
        Editor("--server", ours := ready_url(server), root=tmp_path) as editor,
    ):
        with llama():
            assert editor.open("import numpy a§\n", "a.py").accepted() == "import numpy as np\n"
            body = {"prompt": [1604, 2], "max_tokens": 3, "logprobs": 2}
            scored = httpx.post(f"{ours}/v1/completions", json=body, trust_env=False, timeout=60).json()
            assert len(scored["choices"][0]["logprobs"]["tokens"]) == scored["usage"]["completion_tokens"] == 3
        assert editor.open("import pandas a§\n", "b.py").accepted() is None
        assert "upstream server cannot be reached" in editor.messages()[0]
        with llama():
            buffer = editor.open("def add(a, b):\n    return sum(§)\n", "c.py")
            wait_until(lambda: buffer.items(kind=1))
            compile(buffer.accepted(kind=1), "c.py", "exec")

    def tokens_read(key):
        def total():
            metrics = httpx.get(f"{url}/metrics", headers={"Authorization": "Bearer theirs"}, trust_env=False).text
            return int(re.search(r"(?m)^llamacpp:prompt_tokens_total (\d+)", metrics)[1])

        before, headers = total(), {"Authorization": f"Bearer {key}"}
        body = {"prompt": "import os\n" * 30 + "import numpy as", "max_tokens": 1, "token_healing": False}
        reply = httpx.post(f"{ours}/v1/completions", json=body, headers=headers, trust_env=False, timeout=120).json()
        assert reply["choices"][0]["text"] == " np"
        return total() - before

    with foretype_serve("--model", folder, *flags, "--api-key=alice", "--api-key=bob") as server, llama():
        ours = ready_url(server)
        assert [tokens_read(key) > 90 for key in ("alice", "alice", "bob", "bob")] == [True, False, True, False]
