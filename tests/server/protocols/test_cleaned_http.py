import ast
import json
import random

import pytest

from support.cleanup import TRIM_CASES, accepted
from support.commands import wait_until
from support.engines import served
from support.scripted_model import scripted
from support.tiny_models import stdlib

BLOCK = {"prompt": "def f(a):\n    ", "suffix": "\n"}


def choice(server, path="/v1/completions", **body):
    return server.http.post(path, json=body).json()["choices"][0]


def events(server, **body):
    with server.http.stream("POST", "/v1/completions", json=body | {"stream": True}) as reply:
        for line in reply.iter_lines():
            if line.startswith("data: {"):
                yield json.loads(line[6:])["choices"][0]


@pytest.mark.parametrize(
    ("fields", "is_cleaned"),
    [
        ({}, False),
        ({"suffix": None, "extra": None}, False),
        ({"suffix": ""}, True),
        ({"extra": {}}, True),
        ({"suffix": "", "token_healing": False}, False),
        ({"suffix": "", "echo": True}, False),
        ({"suffix": "", "prompt": [5, 6]}, False),
    ],
)
def test_only_a_request_from_an_editor_is_cleaned(fields, is_cleaned, script):
    script.reply = "1\ny = 2\n"
    assert choice(script, **{"prompt": "x = "} | fields)["text"].endswith("1" if is_cleaned else script.reply)


@pytest.mark.parametrize("is_named", [True, False])
def test_every_trim_case_holds_streamed_and_whole(is_named, script):
    for case in TRIM_CASES:
        script.reply = case["model_output"]
        body = {"prompt": case["prefix"], "suffix": case["suffix"], "extra": {"language": case["language"] * is_named}}
        whole, stream = choice(script, **body), list(events(script, **body))
        text = whole["text"]
        assert (accepted(case["prefix"], text, case["suffix"]) if text else None) == case["expected_document"]
        assert "".join(event["text"] for event in stream) == text
        assert ("empty_reason" in whole) == ("empty_reason" in stream[-1]) == (not text)


def test_lines_are_streamed_while_the_block_is_still_being_written(script):
    script.reply, script.delay_s = "".join(f"step_{n}()\n    " for n in range(20)), 0.1
    assert next(events(script, **BLOCK))["text"] == "step_0()"
    wait_until(lambda: script.calls[0].state == "stopped")


def test_generation_stops_with_the_block_and_usage_counts_what_was_written(script):
    script.reply = "return a\n\n\ndef g():\n" + "    pass\n" * 20
    reply = script.http.post("/v1/completions", json=BLOCK | {"extra": {"path": "a.py"}}).json()
    assert [reply["choices"][0][key] for key in ("text", "finish_reason")] == ["return a", "stop"]
    assert (script.calls[0].written, reply["usage"]["completion_tokens"]) == ("return a\n\n\nd", 4)


@pytest.mark.slow
def test_a_deadline_returns_whole_lines_or_says_that_there_were_none(tiny_folder):
    with scripted(tiny_folder, deadline_ms=2000) as script:
        script.reply, script.chars, script.delay_s = "b = 1\n    c = " + " + ".join(map(str, range(900))), 20, 0.2
        assert choice(script, **BLOCK).items() >= {"text": "b = 1", "finish_reason": "length"}.items()
        script.delay_s = 60
        assert choice(script, **BLOCK)["empty_reason"] == "deadline"
        assert [call.state for call in script.calls] == ["stopped"] * 2


def test_a_line_feed_among_the_stops_ends_even_a_block(script):
    script.reply = "_value(a)\n    b = 2\n"
    assert choice(script, **BLOCK, stop="\n")["text"] == "_value(a)"
    assert choice(script, prompt="get", suffix="(a, b)", extra={"language": "python"}, stop="\n")["text"] == "_value"


def test_copilots_suffix_begins_on_a_later_line(script):
    script.reply = "a)\n    return a\n"
    body = {
        "prompt": "def f(a):\n    print(",
        "suffix": "return a\n",
        "extra": {"language": "python", "next_indent": 4},
    }
    assert choice(script, **body)["text"] == "a)"


def test_the_codegeex_plugins_layout_is_cleaned(script):
    script.reply = "a)\n"
    turn = {"role": "user", "content": "###LANGUAGE:Python\n<|code_suffix|>)\n<|code_prefix|>len(<|code_middle|>"}
    assert choice(script, "/codegeex/v1/chat/completions", messages=[turn], stream=False)["message"]["content"] == "a"


@pytest.mark.parametrize("body", [{}, {"prefix": "a", "count": 99}, {"prefix": "a", "indent": "x"}])
def test_the_language_servers_route_refuses_bad_input(body, script):
    reply = script.http.post("/foretype/v1/suggest", json=body)
    assert (reply.status_code, "must be" in reply.json()["error"]["message"]) == (400, True)


def test_what_a_real_model_puts_inside_brackets_leaves_a_file_that_parses(tuned_model):
    text = stdlib("colorsys.py")
    lines = text.split("\n")
    calls = [node for node in ast.walk(ast.parse(text)) if isinstance(node, ast.Call) and node.args]
    offered = raw_faults = 0
    with served(tuned_model) as server:
        for call in sorted(random.Random(1).sample(calls, 8), key=lambda call: call.lineno):
            row = sum(len(line) + 1 for line in lines[: call.lineno - 1])
            prefix, suffix = text[: row + call.func.end_col_offset + 1], text[row + call.end_col_offset - 1 :]
            suggestion = choice(server, prompt=prefix, suffix=suffix, extra={"language": "python"})["text"]
            ast.parse(prefix + suggestion + suffix)
            offered += bool(suggestion)
            try:
                ast.parse(prefix + choice(server, prompt=prefix, stop="\n", max_tokens=24)["text"] + suffix)
            except SyntaxError:
                raw_faults += 1
    assert min(offered, raw_faults) >= 6
