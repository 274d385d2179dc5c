import asyncio
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from foretype.engine.backend import EngineError, Sampling
from foretype.engine.deduplication import DeduplicatingBackend
from foretype.models.prompts.prompt import Document, Snippet
from foretype.server.protocols.infill_markers import read_layout

from support.client_requests import events, request, streamed_texts
from support.commands import wait_until
from support.engines import load, served
from support.scripted_model import Script
from support.slots import unload
from support.tiny_models import save_with_controls

LAYOUTS = {
    "starcoder": "<fim_prefix>{0}<fim_suffix>{1}<fim_middle>",
    "qwen": "<|fim_prefix|>{0}<|fim_suffix|>{1}<|fim_middle|>",
    "codellama": "<PRE> {0} <SUF>{1} <MID>",
    "deepseek": "<\uff5cfim▁begin\uff5c>{0}<\uff5cfim▁hole\uff5c>{1}<\uff5cfim▁end\uff5c>",
    "glm": "<|code_prefix|>{0}<|code_suffix|>{1}<|code_middle|>",
    "codegeex4": "<|user|>\n###MODE:BLOCK\n<|code_suffix|>{1}<|code_prefix|>{0}<|code_middle|><|assistant|>\n",
    "codestral": "[SUFFIX]{1}[PREFIX]{0}",
}
QWEN = ["<|fim_prefix|>", "<|fim_suffix|>", "<|fim_middle|>"]
code = st.text(" \n\t\"'<|>#aé")


def text_of(server, path="/v1/completions", **body):
    return server.http.post(path, json=body).json()["choices"][0]["text"]


@given(st.sampled_from(sorted(LAYOUTS)), code.map("x{}".format), code)
def test_a_layout_gives_back_exactly_what_went_into_it(family, prefix, suffix):
    assert read_layout(LAYOUTS[family].format(prefix, suffix)) == Document(prefix, suffix, keeps_layout=True)


@pytest.mark.parametrize(
    ("prompt", "expected"),
    [
        ("<PRE> \na =  <SUF> )\n <MID>", Document("\na = ", ")\n")),
        ('<fim_prefix>m = "<fim_suffix>"\na<fim_suffix>b<fim_middle>', Document('m = "<fim_suffix>"\na', "b")),
        (
            "<|repo_name|>r\n<|file_sep|>b.py\nb = 1\n<|file_sep|>a.py\n<|fim_prefix|>a<|fim_suffix|><|fim_middle|>",
            Document("a", "", "a.py", references=(Snippet("b.py", "b = 1\n"),)),
        ),
        ("<fim_prefix>a<fim_suffix>b", None),
        ("<fim_prefix>a<fim_middle>", None),
        ("<fim_prefix>a<fim_suffix>b<fim_middle>c", None),
        ('TEMPLATE = "<fim_prefix>{p}<fim_suffix>{s}<fim_middle>', None),
    ],
)
def test_only_a_whole_layout_is_split(prompt, expected):
    assert read_layout(prompt) == (expected and replace(expected, keeps_layout=True))


@pytest.mark.parametrize("family", LAYOUTS)
def test_a_foreign_layout_is_cleaned_and_its_markers_never_reach_the_model(family, script):
    script.reply = "a, b)\nmore()"
    assert text_of(script, prompt=LAYOUTS[family].format("x = max(", ")\n")) == "a, b"
    assert script.calls[0].prompt == "x = max("


@pytest.mark.parametrize("fields", [{"suffix": ""}, {"extra": {}}, {"token_healing": False}, {"echo": True}])
def test_markers_stay_text_in_a_file_and_in_a_raw_prompt(fields, script):
    text_of(script, prompt=(prompt := LAYOUTS["starcoder"].format("a", "b")), **fields)
    assert script.calls[0].prompt == prompt


def test_a_foreign_layout_is_laid_out_again_for_an_infill_model(tmp_path):
    with served(load(save_with_controls(tmp_path, QWEN))) as server:
        text_of(server, prompt=LAYOUTS["codellama"].format("def f():\n    return 1", "\nx = 2\n"), max_tokens=1)
    fed = server.runner.steps[0][0].tokens
    assert [token for token in fed if token >= 512] == [512, 513, 514]
    tokenizer = server.service.code.model.prompt_format.tokenizer
    assert tokenizer.decode(fed[fed.index(513) + 1 : fed.index(514)]) == "\nx = 2\n"


def test_minuets_language_line_turns_the_syntax_check_on(script):
    script.reply = "1 2 3\n"
    assert text_of(script, prompt="let x = ", suffix=";\n") == "1 2 3"
    assert text_of(script, prompt="// language: rust\nlet x = ", suffix=";\n") == ""


def test_continues_fim_route_answers_in_chats_shape(script):
    script.reply = "sum(items)\n    return subtotal\n"
    whole = script.http.post("/v1/fim/completions", json=request("continue-fim", stream=False)).json()
    assert whole["choices"][0]["message"] == {"role": "assistant", "content": "sum(items)"}


@pytest.mark.parametrize(("limit", "expected"), [(7, 7), (-1, 128), ("many", 128)])
def test_twinnys_ollama_fields_are_honoured(limit, expected, script):
    script.reply = "[x for x in data: "
    body = request("twinny-openai-compatible", options={"num_predict": limit, "temperature": 0.3})
    assert events(script.http.post("/v1/completions", json=body))[-1]["done"]
    assert (script.calls[0].sampling.max_tokens, script.calls[0].sampling.temperature) == (expected, 0.3)


def test_tabbys_segments_become_the_prompt(script):
    script.reply = "sum(items)\n    return subtotal\n"
    assert text_of(script, **request("tabby")) == "sum(items)"
    assert script.calls[0].prompt.startswith("# Path: other.py\n# RATE = 0.2\n\n# Path: cart.py\ndef total")
    refused = script.http.post("/v1/completions", json={"segments": {"suffix": "x"}})
    assert (refused.status_code, refused.json()["error"]["param"]) == (400, "segments")
    assert script.http.post("/v1/events", json={"type": "view", "completion_id": "a"}).status_code == 200


@pytest.mark.parametrize("method", ["GET", "POST"])
def test_tabbys_health_has_a_version_and_turns_no_chat_on(method, script):
    health = script.http.request(method, "/v1/health").json()
    assert (health["version"]["git_describe"][0], "chat_model" in health) == ("v", False)
    unload(script.service)
    assert script.http.request(method, "/v1/health").status_code == 503


def infill(script, **body):
    return script.http.post("/infill", json={"input_prefix": "def f(a):\n", "input_suffix": "\n"} | body).json()


@pytest.mark.parametrize(("least", "lines"), [(-1, 4), (4, 4), (8, 3)])
def test_no_line_is_indented_less_than_n_indent_but_to_close_a_bracket(least, lines, script):
    written = ["    if g(", "    ):", "        b()", "    c()"]
    script.reply = "\n".join(written) + "\nd()"
    assert infill(script, n_indent=least)["content"].split("\n") == written[:lines]


def test_the_time_to_predict_ends_a_block_after_a_whole_line(script):
    script.reply, script.delay_s = "".join(f"    step_{n}()\n" for n in range(25)), 0.05
    hurried = infill(script, t_max_predict_ms=1, t_max_prompt_ms=1)
    assert (hurried["content"], hurried["stop_type"]) == ("    step_0()", "limit")
    script.delay_s = 0
    assert infill(script, t_max_predict_ms=0)["content"] == script.reply.rstrip()


def test_infill_gives_a_list_of_different_alternatives_and_the_first_is_greedy(script):
    script.reply = lambda call: f"    return {call.sampling.choice % 2}"
    assert [result["content"] for result in infill(script, n_cmpl=3)] == ["    return 0", "    return 1"]
    assert sorted(call.sampling.temperature for call in script.calls) == [0, 0.8, 0.8]
    streamed = script.http.post("/infill", json={"input_prefix": "def f():\n", "stream": True}).text
    assert (streamed.startswith('data: {"index":0,"content":"    return 0"'), "DONE" in streamed) == (True, False)


@pytest.mark.slow
@pytest.mark.parametrize(("temperature", "generations"), [(None, 1), (0.5, 3)])
def test_minuets_three_requests_share_one_generation_if_they_are_greedy(temperature, generations, script):
    script.reply, script.delay_s, script.chars = "sum(item.price for item in items)\n", 0.1, 1
    with ThreadPoolExecutor() as pool:
        body = request("minuet", temperature=temperature)
        replies = list(pool.map(lambda _: script.http.post("/v1/completions", json=body), range(3)))
    assert [streamed_texts(reply) for reply in replies] == [[script.reply.strip()]] * 3
    assert len(script.calls) == generations


def test_a_shared_generation_lasts_until_its_last_reader_leaves(tiny_model):
    script, prompt = Script(tiny_model.prompt_format), tiny_model.prompt_format.exact_prompt("a", 9)
    script.reply, script.chars, backend = "abcdefgh", 1, DeduplicatingBackend(script)

    async def run():
        first, late, other = (backend.generate(prompt, Sampling(max_tokens)) for max_tokens in (9, 9, 8))
        assert [(await anext(stream)).text for stream in (first, first, late, other)] == list("abaa")
        await first.aclose()
        assert [(await anext(late)).text for _ in range(3)] == list("bcd")
        await late.aclose()
        await asyncio.to_thread(wait_until, lambda: script.calls[0].state == "stopped")
        assert [(call.written, call.state) for call in script.calls] == [("abcd", "stopped"), ("a", "running")]
        await other.aclose()

    asyncio.run(run())


def test_a_shared_failure_reaches_every_reader_and_is_not_kept(tiny_model):
    script, prompt = Script(tiny_model.prompt_format), tiny_model.prompt_format.exact_prompt("a", 9)
    backend = DeduplicatingBackend(script)

    def fail(call):
        raise EngineError("broken")

    async def text():
        return "".join([piece.text async for piece in backend.generate(prompt, Sampling())])

    async def run():
        script.reply = fail
        assert list(map(str, await asyncio.gather(text(), text(), return_exceptions=True))) == ["broken"] * 2
        script.reply = "fine"
        assert (await text(), len(script.calls)) == ("fine", 2)

    asyncio.run(run())
