import ast
from concurrent.futures import ThreadPoolExecutor

import pytest

from foretype.engine.backend import Priority
from foretype.models.prompts.prompt import Document, Snippet
from foretype.server.protocols.copilot import CopilotExtra

from support.client_requests import COPILOT_PATH, copilot_headers, events, request, streamed_texts
from support.commands import wait_until
from support.engines import Stepped
from support.slots import unload
from support.tiny_models import some_ids

SLOW = "".join(f"value_{n} + " for n in range(400))


def ask(script, prompt, suffix="", headers=(), stop=(), n=1, **extra):
    extra = {"language": "python", "next_indent": 0, "trim_by_indentation": True} | extra
    body = request("copilot-python-block", prompt=prompt, suffix=suffix, stop=list(stop), extra=extra, n=n)
    body["temperature"] = 0.2 * (n > 1)
    return script.http.post(COPILOT_PATH, json=body, headers=copilot_headers(**dict(headers)))


def applied(head, text, rest):
    """Copilot deletes as many characters after the cursor as it finds, in order, in the suggestion."""
    characters = iter(text)
    covered = next((at for at, one in enumerate(rest) if one not in characters), len(rest))
    return head + text + rest[covered:]


@pytest.mark.parametrize(
    ("head", "rest", "written", "expected"),
    [
        ("print(", ")", "a)\n", "print(a)"),
        ("print(", ")", "a,\n", "print(a,)"),
        ("print(", ")", "len(a),\n    b)", "print(len(a),)"),
        ("x = [f(", ")]", "g(a)), b[0],\n", "x = [f(g(a)), b[0],]"),
        ('print("', '")', 'hello")\n', 'print("hello")'),
        ("x = {", "}", "'a': {1},\n", "x = {'a': {1},}"),
        ("x = f(a,\n      ", "),", "b)  # the last\n", "x = f(a,\n      b),"),
        ("x = f(", "", "g(a))  # all\n", "x = f(g(a))"),
    ],
)
def test_the_closers_that_copilot_hides_survive(head, rest, written, expected, script):
    script.reply = written
    [text] = streamed_texts(ask(script, head, "y = 2\n", stop=["\n"]))
    assert applied(head, text, rest) == expected
    ast.parse(expected)


ROWS = "".join(f"    row({n}),\n" for n in range(200))


@pytest.mark.parametrize(
    ("language", "head", "rest", "below", "written", "expected"),
    [
        ("python", "x = f(", "", "    b,\n)\n", "g(a),", "g(a),"),
        ("python", "x = f(\n    a=", "", ROWS, "g(a),", "g(a),"),
        ("python", "x = [\n    f(", "),", ROWS, "a[0], g(1),", "a[0], g(1),),"),
        ("javascript", "  it(() => {\n    check(", ");", "  });\n});\n", "g(1),", "g(1),);"),
        ("java", "class A {\n    int x = ", ";", "}\n", "1 // one", "1;"),
        ("java", "class A {\n    int x = ", ";", "}\n", "1; // one", "1; // one"),
        ("javascript", "x = {\n  a: ", ",", "  b: 1,\n};\n", "get(1, 2)", "get(1, 2),"),
        ("python", "if ", ":", "    pass\n", "name[1:]", "name[1:]:"),
        ("python", "x = ", "", "y = 2\n", "f(1, 2)  # both", "f(1, 2)  # both"),
        ("python", 'x = "', '"', "y = 2\n", 'say \\"hi\\" \\', '"'),
    ],
)
def test_what_is_hidden_is_inferred_from_the_lines_below(language, head, rest, below, written, expected, script):
    script.reply, indent = written + "\n", len(below) - len(below.lstrip())
    [text] = streamed_texts(ask(script, head, below.lstrip(), stop=["\n"], language=language, next_indent=indent))
    assert applied("", text, rest) == expected


def test_a_block_that_is_superseded_midway_ends_as_cut_short(script):
    script.reply, script.delay_s = "".join(f"    step_{n}()\n" for n in range(90)), 0.05
    with ThreadPoolExecutor() as pool:
        first = pool.submit(ask, script, "def f():\n")
        wait_until(lambda: script.calls and "step_3" in script.calls[0].written)
        script.reply = ""
        ask(script, "x = ")
    last = events(first.result())[-1]["choices"][0]
    assert (last["finish_reason"], "empty_reason" in last) == ("length", False)


@pytest.mark.parametrize(
    ("prompt", "suffix", "extra", "written", "expected"),
    [
        ("def f(a):\n", "def g():\n    pass\n", {}, "    b = a\n    return b\n\nx = 1\n", "    b = a\n    return b"),
        (
            "fn f() -> i32 {\n",
            "}\n",
            {"language": "rust"},
            "    let a = 1;\n    a\n}\nfn g() {}",
            "    let a = 1;\n    a",
        ),
        (
            "class A:\n    x = 1\n\n",
            "",
            {},
            "    def f(self):\n        return 1\n\n    def g(self):\n        return 2\n",
            "    def f(self):\n        return 1",
        ),
        (
            "def f(a):\n",
            "",
            {"force_indent": -1},
            "    if a:\n        b()\n    c()\nd()",
            "    if a:\n        b()\n    c()",
        ),
        ("def f(a):\n", "", {"force_indent": 4}, "    if a:\n        b()\n    c()\nd()", "    if a:\n        b()"),
    ],
)
def test_a_block_carries_its_own_indent_and_ends_where_it_should(prompt, suffix, extra, written, expected, script):
    script.reply = written
    assert streamed_texts(ask(script, prompt, suffix, **extra)) == [expected]


def test_context_that_is_sent_apart_reaches_the_model(script):
    script.reply = "1"
    script.http.post(COPILOT_PATH, json=request("copilot-split-context"))
    assert script.calls[0].prompt.startswith("# Path: prices.py\n# def price_with_tax(price, tax_rate):\n")
    assert "\n# Path: bill.py\nfrom prices import" in script.calls[0].prompt


def test_context_is_split_into_files_with_the_most_useful_first():
    context = [
        "Path: a.py\nSome note",
        "Compare this snippet from b.py:\nb = 1\nCompare these snippets from c.py:\nc = 1",
    ]
    document = CopilotExtra(context=context, next_indent=2).restored(Document("if a:\n\tb", "c\n"))
    assert (document.path, document.suffix) == ("a.py", "\n\t\tc\n")
    assert document.references == (Snippet("c.py", "c = 1"), Snippet("b.py", "b = 1\n"), Snippet("", "Some note\n"))


@pytest.mark.parametrize("odd", ["text", -5, 1.5, 10**30, [1, None], {"a": 1}, True])
def test_copilots_own_fields_may_have_any_type(odd, script):
    script.reply = "1"
    fields = dict.fromkeys(("next_indent", "force_indent", "trim_by_indentation", "context"), odd)
    assert streamed_texts(ask(script, "x = ", "\ny = 2\n", **fields)) == ["1"]


def test_alternatives_are_sampled_apart_and_repeats_and_blanks_are_dropped(script):
    script.reply = lambda call: ["", "a", "b", "a"][call.sampling.choice % 4]
    assert streamed_texts(ask(script, "x = ", n=10)) == ["a", "b"]
    assert sorted(call.sampling.choice for call in script.calls) == list(range(10))
    whole = script.http.post(COPILOT_PATH, json=request("copilot-invoked-n3", stream=False)).json()
    assert [(choice["index"], choice["text"]) for choice in whole["choices"]] == [(0, "a"), (1, "b")]
    script.reply = ""
    assert [event["choices"][0]["empty_reason"] for event in events(ask(script, "x = ", n=3))] == ["blank"]


def test_other_clients_still_get_as_many_choices_as_they_ask_for(script):
    script.reply = "1"
    body = {"prompt": "x = ", "suffix": "", "extra": {"language": "python", "context": "a"}, "n": 3}
    assert [choice["text"] for choice in script.http.post(COPILOT_PATH, json=body).json()["choices"]] == ["1"] * 3


@pytest.mark.slow
@pytest.mark.parametrize(
    ("older", "newer", "is_superseded"),
    [
        ({}, {}, True),
        ({"x_copilot_speculative": "true"}, {}, True),
        ({}, {"x_copilot_speculative": "true"}, False),
        ({}, {"vscode_sessionid": "another"}, False),
        ({"vscode_sessionid": ""}, {"vscode_sessionid": ""}, False),
        ({"openai_intent": "copilot-panel"}, {}, False),
    ],
)
@pytest.mark.parametrize("n", [1, 3])
def test_a_newer_request_from_the_same_editor_ends_the_older(older, newer, is_superseded, n, script):
    script.reply, script.delay_s = lambda call: SLOW if "old" in call.prompt else "1", 0.2
    with ThreadPoolExecutor() as pool:
        first = pool.submit(ask, script, "old = ", headers=older, n=n)
        wait_until(lambda: len(script.calls) == n)
        assert streamed_texts(ask(script, "new = ", headers=newer)) == ["1"]
        assert [call.state for call in script.calls[:n]] == ["stopped" if is_superseded else "running"] * n
        if is_superseded:
            [event] = events(first.result())
            assert event["choices"][0].items() >= {"text": "", "empty_reason": "superseded"}.items()
        else:
            script.hurry()
    assert script.calls[0].sampling.priority == Priority.BACKGROUND * ("x_copilot_speculative" in older)


def test_a_bad_request_supersedes_nothing_and_its_message_can_be_shown(script):
    script.reply, script.delay_s = SLOW, 0.2
    with ThreadPoolExecutor() as pool:
        pool.submit(ask, script, "old = ")
        wait_until(lambda: script.calls)
        refused = ask(script, "new = ", n=99)
        assert (refused.status_code, "x-github-request-id" in refused.headers) == (400, True)
        assert script.calls[0].state == "running"
        script.hurry()


@pytest.mark.parametrize("slots", [1, 4])
@pytest.mark.parametrize("head_start", [0, 1, 5])
def test_speculative_work_gives_way_and_then_writes_what_it_would_have(slots, head_start, tiny_model):
    prompts = some_ids(150, seed=1), some_ids(150, seed=1)[:100] + some_ids(30, seed=2)
    expected = [Stepped(tiny_model).run(prompt, min_tokens=12).ids for prompt in prompts]
    engine = Stepped(tiny_model, slots=slots)
    speculative = engine.start(prompts[0], min_tokens=12, priority=Priority.BACKGROUND)
    for _ in range(head_start):
        engine.step()
    awaited, before = engine.start(prompts[1], min_tokens=12), len(engine.runner.steps)
    progress = len(speculative.job.tokens)
    while not awaited.job.is_over:
        engine.step()
    assert {len(feeds) for feeds in engine.runner.steps[before:]} == {1}
    assert len(speculative.job.tokens) == progress
    engine.finish()
    assert [speculative.ids, awaited.ids] == expected


@pytest.mark.parametrize(
    ("host", "expected"), [("localhost:9000", "http://localhost:9000"), ("LOCALHOST", "http://LOCALHOST")]
)
def test_the_token_is_a_placeholder_and_every_endpoint_is_ours(host, expected, script):
    unload(script.service)  # signing in does not wait for the model
    headers = {"Host": host, "Authorization": "token secret"}
    token, user = (script.http.get(f"/copilot_internal/{name}", headers=headers) for name in ("v2/token", "user"))
    assert all(reply.status_code == 200 and reply.headers["x-github-request-id"] for reply in (token, user))
    names = ("api", "proxy", "telemetry", "origin-tracker")
    assert token.json()["endpoints"] == dict.fromkeys(names, expected)
    assert "secret" not in token.text
