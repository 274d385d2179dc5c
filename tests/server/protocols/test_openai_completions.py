import json
import socket
import threading
from concurrent.futures import ThreadPoolExecutor

import httpx
import numpy as np
import openai
import pytest
import torch

from foretype.engine.job import Job

from support.commands import wait_until
from support.engines import favour, served
from support.slots import unload
from support.tiny_models import END, random_model, reference_logits, shared, some_ids, stdlib

CODE = stdlib("shutil.py")
SECRET = "hunter2"


@pytest.fixture
def server(tiny_model):
    with served(tiny_model, max_tokens=8) as server:
        yield server


@pytest.fixture
def http(server):
    return server.http


def ask(http, **body):
    reply = http.post("/v1/completions", json={"prompt": "def copy(src, d"} | body)
    assert reply.status_code == 200, reply.text
    return reply.json()


def events(http, **body):
    """Insists on the exact framing: `data: `, one line, two LFs."""
    reply = http.post("/v1/completions", json={"prompt": "def copy(src, d", "stream": True} | body)
    assert reply.headers["content-type"].startswith("text/event-stream")
    *frames, rest = reply.text.split("\n\n")
    assert rest == ""
    assert all(frame.startswith("data: ") and len(frame.splitlines()) == 1 for frame in frames)
    assert all(frame.count("data:") == 1 for frame in frames)
    return [frame[6:] if frame == "data: [DONE]" else json.loads(frame[6:]) for frame in frames]


def texts(reply):
    return [choice["text"] for choice in reply["choices"]]


@pytest.mark.parametrize(
    "path",
    [
        "/v1/engines/codegen/completions",
        "/engines/codegen/completions",
        "/v1/engines/Salesforce/codegen-2B/completions",
        "/v1/engines//completions",
    ],
)
def test_every_path_and_any_name_gives_the_same_answer(path, http):
    assert texts(http.post(path, json={"prompt": "def copy(src, d", "model": ""}).json()) == texts(ask(http))


def test_a_reply_is_compact_and_has_every_field_that_strict_clients_need(http, tiny_model):
    reply = http.post("/v1/completions", json={"prompt": "def copy(src, d", "min_tokens": 8})
    body, count = reply.json(), len(tiny_model.prompt_format.tokenizer.encode("def copy(src, d"))
    assert reply.text == json.dumps(body, separators=(",", ":"))
    assert (body["object"], body["model"], type(body["created"])) == ("text_completion", tiny_model.name, int)
    assert body["choices"] == [{"index": 0, "text": texts(body)[0], "logprobs": None, "finish_reason": "length"}]
    assert body["usage"] == {
        "prompt_tokens": count,
        "completion_tokens": 8,
        "total_tokens": count + 8,
        "prompt_tokens_details": {"cached_tokens": 0},
    }


def test_a_stream_goes_token_by_token_and_ends_with_done(http, server, tiny_model):
    pieces = [*"data:", "\u2028", "\r", "é"]
    favour(server.runner, *(token for piece in pieces for token in tiny_model.prompt_format.tokenizer.encode(piece)), 0)
    *chunks, done = events(http, prompt=[5], max_tokens=30)
    assert [texts(chunk) for chunk in chunks] == [[piece] for piece in [*pieces, ""]]
    assert (chunks[-1]["choices"][0]["finish_reason"], done) == ("stop", "[DONE]")
    assert not any("usage" in chunk for chunk in chunks)


def test_the_word_data_before_a_colon_survives_a_stream(http):
    assert texts(events(http, prompt="for x in data:", echo=True, max_tokens=0)[0]) == ["for x in data:"]


def test_the_first_token_is_sent_before_the_second_is_computed(http, server):
    received = threading.Event()
    waits = []
    server.runner.after_step = lambda logits: len(server.runner.steps) < 2 or waits.append(received.wait(30))
    body = {"prompt": [5], "stream": True, "max_tokens": 2, "min_tokens": 2, "logprobs": 0}
    with http.stream("POST", "/v1/completions", json=body) as reply:
        for _ in reply.iter_lines():
            received.set()
    assert waits == [True]


def test_streamed_choices_scores_and_usage_add_up_to_the_plain_reply(http):
    body = {"prompt": ["import o", [5, 6]], "n": 3, "temperature": 1.5, "seed": 7, "echo": True, "logprobs": 2}
    whole = ask(http, **body)
    *chunks, closing, _ = events(http, stream_options={"include_usage": True}, **body)
    assert (closing["choices"], closing["usage"]) == ([], whole["usage"])
    assert [choice["index"] for choice in whole["choices"]] == list(range(6))
    assert len(set(texts(whole))) == 6
    for choice in whole["choices"]:
        parts = [chunk["choices"][0] for chunk in chunks if chunk["choices"][0]["index"] == choice["index"]]
        assert "".join(part["text"] for part in parts) == choice["text"]
        for key in ("tokens", "text_offset"):
            assert [item for part in parts for item in part["logprobs"][key]] == choice["logprobs"][key]


def test_a_prompt_may_be_text_ids_or_a_list_of_either(http, tiny_model):
    ids = [tiny_model.prompt_format.tokenizer.encode(text) for text in ("import os", "x = 1")]
    expected = texts(ask(http, prompt=ids[0])) + texts(ask(http, prompt=ids[1]))
    for prompt in (ids, ["import os", "x = 1"], ["import os", ids[1]]):
        assert texts(ask(http, prompt=prompt, token_healing=False)) == expected
    assert ask(http, prompt=ids, n=2)["usage"]["prompt_tokens"] == len(ids[0] + ids[1])


def test_echo_scores_every_prompt_token_as_the_reference_does_even_when_cached(http):
    ids = some_ids(150)
    expected = torch.tensor(reference_logits(random_model(), ids)).log_softmax(-1).numpy()
    for _ in range(2):
        scores = ask(http, prompt=[ids], echo=True, logprobs=3, max_tokens=1)["choices"][0]["logprobs"]
        assert scores["token_logprobs"][0] is scores["top_logprobs"][0] is None
        chosen = [*expected[np.arange(149), ids[1:]], expected[-1].max()]
        np.testing.assert_allclose(scores["token_logprobs"][1:], chosen, atol=1e-4)
        rows = zip(
            scores["tokens"][1:], scores["token_logprobs"][1:], scores["top_logprobs"][1:], expected, strict=True
        )
        for label, logprob, top, row in rows:
            assert top[label] == logprob
            np.testing.assert_allclose(sorted(top.values())[-3:], np.sort(row)[-3:], atol=1e-4)


def test_a_generated_end_token_is_scored_too(http, server):
    favour(server.runner, 0)
    choice = ask(http, prompt=[5, 6], echo=True, logprobs=1, max_tokens=1)["choices"][0]
    assert (choice["logprobs"]["tokens"][2:], choice["finish_reason"]) == ([END], "stop")


def test_offsets_point_at_each_token_in_the_echoed_text(http):
    choice = ask(http, prompt="é = copy(src)", echo=True, logprobs=0, max_tokens=0)["choices"][0]
    labels, offsets = choice["logprobs"]["tokens"], choice["logprobs"]["text_offset"]
    assert (choice["text"], labels[:2], offsets[:3]) == ("é = copy(src)", ["bytes:\\xc3", "bytes:\\xa9"], [0, 0, 1])
    assert all(choice["text"].startswith(label, at) for label, at in zip(labels[2:], offsets[2:], strict=True))


def test_a_healed_token_is_scored_as_the_part_that_is_new(http, server, tiny_model):
    favour(server.runner, *tiny_model.prompt_format.tokenizer.encode(" return"))
    choice = ask(http, prompt="x; re", logprobs=20, max_tokens=1)["choices"][0]
    assert [choice["text"]] == choice["logprobs"]["tokens"] == ["turn"]
    assert np.exp(list(choice["logprobs"]["top_logprobs"][0].values())).sum() == pytest.approx(1)


def test_a_long_text_loses_its_start_says_so_and_keeps_the_cache(http):
    first = http.post("/v1/completions", json={"prompt": CODE[:9000], "max_tokens": 5000, "min_tokens": 5000})
    dropped, usage = int(first.headers["x-foretype-truncated"]), first.json()["usage"]
    assert (usage["total_tokens"], first.json()["choices"][0]["finish_reason"]) == (512, "length")
    assert texts(ask(http, prompt=CODE[dropped:9000], max_tokens=5000, min_tokens=5000)) == texts(first.json())
    typed = http.post("/v1/completions", json={"prompt": CODE[:9010], "max_tokens": 64, "stream": True})
    assert int(typed.headers["x-foretype-truncated"]) == dropped
    assert ask(http, prompt=CODE[:9020], max_tokens=64)["usage"]["prompt_tokens_details"]["cached_tokens"] > 200
    assert "x-foretype-truncated" not in http.post("/v1/completions", json={"prompt": "short"}).headers


def test_defaults_fill_in_what_a_request_leaves_out_and_zero_is_a_value(tiny_model):
    with served(tiny_model, temperature=2, max_tokens=20) as server:
        http = server.http
        assert texts(ask(http)) != texts(ask(http))
        assert texts(ask(http, temperature=0)) == texts(ask(http, top_k=1))
        assert ask(http, max_tokens=0)["usage"]["completion_tokens"] == 0
        assert ask(http, min_tokens=25)["usage"]["completion_tokens"] == 25


BAD_FIELDS = [
    *({"prompt": value} for value in (None, 5, {}, [], [[]], [1.5], [True], ["a", 1], [[[1]]], [-1], [512], [10**30])),
    {"prompt": [1] * 512},
    {"prompt": CODE[:9000], "echo": True},
    {"prompt": ["a"] * 17, "n": 16},
    *({"max_tokens": value} for value in (-1, 1.5, True, SECRET, [])),
    *({"temperature": value} for value in (-0.1, 2.1, float("nan"), float("inf"), SECRET, 10**400)),
    *({"top_p": value} for value in (-0.1, 1.1)),
    *({"n": value} for value in (0, 17)),
    *({"stop": value} for value in (5, [5], ["a"] * 33, SECRET * 40)),
    *({"logprobs": value} for value in (-1, 21, True)),
    *({name: 2.5} for name in ("presence_penalty", "frequency_penalty", "top_k", "seed", "suffix", "model")),
    *({name: SECRET} for name in ("stream", "echo", "token_healing", "stream_options")),
    {"repetition_penalty": 0},
    {"repetition_penalty": float("inf")},
    {"top_k": -2},
    {"min_tokens": 9, "max_tokens": 8},
    {"logit_bias": {"5": 1}},
    {"tools": [{}]},
]
BAD_BODIES = [b"", b"{", b"[]", b"null", b'"a"', b"\xff\xfe\xfd", b"[" * 100_000, b'{"seed":' + b"9" * 9999 + b"}"]


def test_bad_input_gets_a_400_that_names_the_field_and_the_next_request_works(http):
    expected = texts(ask(http))
    cases = [(json.dumps({"prompt": SECRET} | fields), next(iter(fields))) for fields in BAD_FIELDS]
    for content, param in cases + [(body, None) for body in BAD_BODIES]:
        reply = http.post("/v1/completions", content=content)
        assert reply.status_code == 400, content[:80]
        error = reply.json()["error"]
        assert error == {"message": error["message"], "type": "invalid_request_error", "param": param, "code": None}
        assert SECRET not in reply.text
        assert texts(ask(http)) == expected


@pytest.mark.parametrize(
    "fields", [{"use_beam_search": True}, {"num_beams": 4}, {"best_of": 2}, {"decode_strategy": "beam_search"}]
)
def test_beam_search_is_refused(fields, http):
    reply = http.post("/v1/completions", json={"prompt": "a"} | fields)
    assert (reply.status_code, "beam search" in reply.json()["error"]["message"]) == (400, True)


def test_harmless_oddities_are_served_like_clean_input(http):
    expected = texts(ask(http))
    neutral = {"best_of": 1, "num_beams": 1, "logit_bias": {}, "top_k": -1, "max_tokens": 8.0, "stop": [""], "x": [1]}
    nulls = dict.fromkeys(["stream", "n", "stop", "suffix", "logprobs", "max_tokens", "temperature"])
    assert texts(ask(http, **neutral)) == texts(ask(http, **nulls)) == expected
    assert texts(http.post("/v1/completions", content=b'\xef\xbb\xbf{"prompt": "def copy(src, d"}').json()) == expected
    half = http.post("/v1/completions", content=rb'{"prompt": ["a \ud83d"], "stop": "\ud83d"}')
    assert texts(half.json()) == texts(ask(http, prompt="a \ufffd", stop="\ufffd"))
    assert ask(http, prompt="")["usage"]["prompt_tokens"] == 1


def test_an_oversized_body_gets_a_413_whatever_its_declared_length(http):
    reply = http.post("/v1/completions", content=iter([b'{"prompt": "', b"a" * (4 << 20), b'"}']))
    assert (reply.status_code, reply.json()["error"]["type"]) == (413, "invalid_request_error")


@pytest.mark.parametrize("pattern", ["*openai-python*", "*copilot-[!h]*", "*fauxpilot*", "*lm-eval*", "*zed*"])
def test_the_bodies_of_real_clients_are_accepted(pattern, http):
    paths = list(shared("clients/requests").glob(pattern))
    assert paths
    for path in paths:
        body = json.loads(path.read_text()) | {"max_tokens": 2}
        assert http.post("/v1/engines/codegen/completions", json=body).status_code == 200


def test_unknown_routes_and_methods_get_an_error_object(http):
    assert [reply.status_code for reply in (http.get("/nowhere"), http.get("/v1/completions"))] == [404, 405]
    assert "/v1/completions" in http.get("/docs").json()["error"]["message"]


def test_health_tells_loading_ready_and_failed_apart(http, server):
    def state():
        health, completion = http.get("/health"), http.post("/v1/completions", json={"prompt": "a"})
        return health.status_code, health.json()["status"], completion.status_code, "retry-after" in completion.headers

    assert state() == (200, "ok", 200, False)
    unload(server.service)
    assert state() == (503, "loading", 503, True)
    server.service.has_crashed = True
    assert state() == (503, "failed", 503, True)


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("prompt", [[5], some_ids(400)], ids=["decoding", "prefilling"])
def test_closing_the_socket_stops_the_work(prompt, stream, server, http, monkeypatch):
    cancelled, cancel = threading.Event(), Job.cancel
    monkeypatch.setattr(Job, "cancel", lambda job: cancel(job) or cancelled.set())
    server.runner.after_step = lambda logits: cancelled.wait(30)
    body = json.dumps({"prompt": prompt, "stream": stream, "max_tokens": 99, "min_tokens": 99}).encode()
    with socket.create_connection(("127.0.0.1", httpx.URL(server.url).port)) as connection:
        connection.sendall(
            b"POST /v1/completions HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n" % len(body)
        )
        connection.sendall(body)
        wait_until(lambda: server.runner.steps)
        assert http.get("/health").status_code == 200  # the engine is in the middle of a step
    assert cancelled.wait(30)
    ask(http, prompt=[9], max_tokens=5, min_tokens=5)
    assert sum(map(len, server.runner.steps)) == 1 + 5


def test_a_failure_is_an_error_and_never_text(http, server):
    server.runner.after_step = lambda logits: len(server.runner.steps) in (3, 4) and logits[0].fill(np.inf)
    *chunks, last = events(http, prompt=[5], min_tokens=8, logprobs=0)
    assert (len(chunks), last["error"]["type"]) == (2, "server_error")
    reply = http.post("/v1/completions", json={"prompt": [6]})
    assert (reply.status_code, reply.json()["error"]["type"]) == (500, "server_error")
    assert ask(http, prompt=[6])["usage"]["completion_tokens"]


def test_concurrent_requests_each_get_their_own_answer(http):
    prompts = [CODE[start : start + 300] for start in range(0, 24_000, 1000)]
    with ThreadPoolExecutor(24) as pool:
        together = list(pool.map(lambda prompt: texts(ask(http, prompt=prompt)), prompts))
    assert together == [texts(ask(http, prompt=prompt)) for prompt in prompts]


def test_the_openai_package_lists_completes_streams_and_reads_errors(server, http, tiny_model):
    with openai.OpenAI(base_url=f"{server.url}/v1", api_key="none") as client:
        assert [model.id for model in client.models.list()] == [tiny_model.name]
        request = {"model": "codegen", "prompt": "def copy(src, d", "stop": None, "logprobs": 1}
        whole = client.completions.create(**request)
        *chunks, last = client.completions.create(**request, stream=True, stream_options={"include_usage": True})
        assert ["".join(chunk.choices[0].text for chunk in chunks)] == [whole.choices[0].text] == texts(ask(http))
        assert last.usage.total_tokens == whole.usage.total_tokens
        with pytest.raises(openai.BadRequestError, match="temperature must be a number from 0 to 2"):
            client.completions.create(**request, temperature=3)
    assert http.get("/v1/engines").json()["data"][0]["id"] == tiny_model.name


def test_a_loaded_model_can_be_retrieved_by_its_name(script):
    [entry] = script.http.get("/v1/models").json()["data"]
    assert script.http.get(f"/v1/models/{entry['id']}").json() == entry
    assert script.http.get("/v1/models/owner/other").json()["error"]["param"] == "model"


def test_a_top_p_of_0_keeps_only_the_likeliest_token(tiny_model):
    with served(tiny_model) as server:
        bodies = ({"prompt": "import", "max_tokens": 8, **more} for more in ({}, {"temperature": 2, "top_p": 0}))
        greedy, narrow = (server.http.post("/v1/completions", json=body).json()["choices"] for body in bodies)
    assert narrow == greedy
