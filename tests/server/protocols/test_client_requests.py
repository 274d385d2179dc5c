"""Every recorded request, against the test model, read as its client reads it."""

import ast
import json

import pytest

from support.client_requests import COPILOT_PATH, REQUESTS, copilot_headers, events, request, streamed_texts
from support.engines import served

NAMES = sorted(path.stem.partition("-")[2] for path in REQUESTS.glob("*.json") if "headers" not in path.name)


@pytest.fixture(scope="module")
def server(tuned_model):
    with served(tuned_model) as running:
        yield running


def copilot(http, body):
    texts = streamed_texts(http.post(COPILOT_PATH, json=body, headers=copilot_headers()))
    assert len(set(texts)) == len(texts) <= body["n"]
    assert not any(stop in text for stop in body["stop"] for text in texts)
    return min(texts, key=len)


def llama_vim(http, body):
    reply = http.post("/infill", json=body)
    assert '"content":"' in reply.text
    found = reply.json()
    assert all(found[f"timings/{kind}_{unit}"] > 0 for kind in ("prompt", "predicted") for unit in ("n", "per_second"))
    return found["content"]


def llama_vscode(http, body):
    [first, *_] = http.post("/infill", json=body).json()
    assert (first["generation_settings"]["n_ctx"], first["timings"]["predicted_n"] > 0) == (2048, True)
    return first["content"]


def zed(http, body):
    found = http.post("/v1/completions", json=body).json()
    counts = [found["usage"][f"{kind}_tokens"] for kind in ("prompt", "completion", "total")]
    assert {type(value) for value in (found["created"], *counts)} == {int}
    assert {type(found[key]) for key in ("id", "object", "model")} == {str}
    return found["choices"][0]["text"]


def lm_eval(http, body):
    [choice] = http.post("/v1/completions", json=body).json()["choices"]
    scores, likeliest = (choice["logprobs"][key] for key in ("token_logprobs", "top_logprobs"))
    assert len(scores) == len(body["prompt"][0]) + 1
    assert all(score in table.values() for score, table in zip(scores[1:], likeliest[1:], strict=True))
    return choice["text"]


def codegeex(http, body):
    lines = http.post("/codegeex/v1/chat/completions", json=body).text.splitlines()
    return "".join(json.loads(line[6:])["choices"][0]["delta"]["content"] for line in lines if line[:5] == "data:")


def whole(path):
    return lambda http, body: http.post(path, json=body).json()["choices"][0]["text"]


def streamed(path, read):
    return lambda http, body: "".join(map(read, events(http.post(path, json=body))))


TEXT = streamed("/v1/completions", lambda event: event["choices"][0]["text"])
READERS = {
    "copilot": copilot,
    "llama-vim": llama_vim,
    "llama-vscode": llama_vscode,
    "openai-python-0.28": whole("/engines/codegen/completions"),
    "openai-python-nulls": whole("/v1/completions"),
    "continue-completions": TEXT,
    "continue-fim": streamed("/v1/fim/completions", lambda event: event["choices"][0]["delta"]["content"]),
    "lm-eval": lm_eval,
    "minuet": TEXT,
    "tabby": whole("/v1/completions"),
    "twinny-lmstudio": TEXT,
    "twinny-openai-compatible": streamed("/v1/completions", lambda event: event["response"]),
    "vscode-fauxpilot": whole("/v1/engines/codegen/completions"),
    "zed": zed,
    "codegeex": codegeex,
}


@pytest.mark.parametrize("name", [name for name in NAMES if name != "llama-vim-warmup"])
def test_a_clients_request_gets_text_that_it_can_read(name, server):
    [read] = [reader for start, reader in READERS.items() if name.startswith(start)]
    text = read(server.http, body := request(name, seed=1))
    assert text.strip()
    if "subtotal = " in str(body):
        ast.parse(f"def total(items):\n    subtotal = {text}\n    return subtotal\n")


def test_a_warm_up_generates_nothing_and_its_chunks_are_cached_for_the_next_request(server):
    chunks = [{"filename": "rates.ts", "time": 1, "text": "".join(f"const rate{n} = {n};\n" for n in range(20))}]
    warm = server.http.post("/infill", json=request("llama-vim-warmup", input_extra=chunks)).json()
    assert (warm["content"], warm["tokens_predicted"]) == ("", 0)
    asked = server.http.post("/infill", json={"input_prefix": "let a = 1\n", "prompt": "let b", "input_extra": chunks})
    assert asked.json()["tokens_cached"] >= warm["tokens_evaluated"] - 2 > 100
