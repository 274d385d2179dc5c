"""An automatic suggestion is the start that the model is sure of. In a reply, the model doubts what follows a `¿`."""

import asyncio
import math
import random

import pytest

from foretype.engine.backend import Finish, Piece, Score
from foretype.protocol import SUGGEST_PATH
from foretype.suggest.cursor.cursor import Cursor
from foretype.suggest.estimate import Estimator
from foretype.suggest.starts import Start, SureOutput, best_start

from support.cleanup import TRIM_CASES, TRIM_CASES_2
from support.commands import wait_until
from support.editor import offset_of
from support.scripted_model import writing
from support.seeds import seeds
from support.upstream import event, forwarding, stream


def ask(script, text, language="python", **more):
    prefix, _, suffix = text.partition("§")
    body = {"prefix": prefix, "suffix": suffix, "language": language, "is_automatic": True, "may_replace": True}
    return script.http.post(SUGGEST_PATH, json=body | more).json()["suggestions"][0]


def after_tab(script, text, language="python", **more):
    found = ask(script, text, language, **more)
    before, _, after = text.partition("§")
    return f"{before}{found['text']}§{after.removeprefix(found['replaced'])}" if found["text"] else found["reason"]


@pytest.mark.parametrize(
    ("text", "reply", "result"),
    [
        ("def f(a):\n    ret§\n", "urn max(a¿, b)\n", "def f(a):\n    return max(a§\n"),
        ("x = §\n", "first.second¿_half()\n", "x = first.§\n"),  # The word may not be over.
        ("x = §\n", "first +¿ second\n", "x = first +§\n"),
        ("x = §\n", "a¿ + b\n", "unsure"),
        ("x = §\n", "¿first\n", "unsure"),
        ("x = §\n", "first + second\n¿", "x = first + second§\n"),
        ("x = 1§\n", "\nprint(¿x)\n", "x = 1\nprint(§\n"),
        ("def f(a):\n    §\n", "b = a\n    return b\n\ndef¿ g", "def f(a):\n    b = a\n    return b§\n"),
        ("def f(a):\n    §\n", "b = a\n    return¿ b\n", "def f(a):\n    b = a\n    return§\n"),
        ("def f(a):\n    §\n", "if a:\n        ¿b\n", "def f(a):\n    if a:§\n"),
        ("f(§)\n", "len(items¿), 2)\n", "f(len(items§)\n"),
        ("f(len(items§)\n", "), key¿=2)\n", "f(len(items), key§)\n"),
        ("f(len(items§)\n", "), 2)\n¿", "f(len(items), 2)§\n"),
        ("f(g(§))\n", "items), key¿=2)\n", "f(g(items), key§)\n"),
        ("f(§)\n", "items).then(¿b)\n", "f(items).then(§\n"),
        ("f(§)\n", "items)\n¿", "f(items)§\n"),
        ("if f(a§)\n", "b):\n    return¿ b\n", "if f(ab):§\n"),
        ("f(§)\n", "'one two¿ three')\n", "f('one two§)\n"),
        ("f('one§)\n", " two')\n¿", "f('one two')§\n"),
        ("f('§')\n", "one', key¿=2)\n", "f('one', key§)\n"),
        ("def f(§):\n", "self, a) ->¿ int:\n", "def f(self, a) ->§:\n"),
        ("if f(§):\n", "items):¿ pass\n", "if f(items):§\n"),
        ("f(§, timeout=3)\n", "self.url, time¿out=3)\n", "f(self.url§, timeout=3)\n"),
        ("f(§)\n", "items  # the¿ best\n", "f(items§)\n"),
        ("f(\n    a, §\n)\n", "items)¿;\n", "f(\n    a, items§\n)\n"),
    ],
)
def test_the_start_ends_where_the_doubt_begins_and_fits_the_line(text, reply, result, script):
    script.reply = reply
    assert after_tab(script, text) == result


@pytest.mark.parametrize(
    ("reply", "result"), [("Home page</¿a>", "Home page§</a>"), ("Home page</a>¿", "Home page</a>§")]
)
def test_a_closing_tag_is_neither_begun_again_nor_doubled(reply, result, script):
    script.reply = reply
    assert after_tab(script, "<li><a>§</a></li>\n", "html") == f"<li><a>{result}</li>\n"


def test_an_editor_that_cannot_replace_gets_the_start_up_to_its_closer(script):
    script.reply = "items).then(¿b)\n"
    assert after_tab(script, "f(§)\n", may_replace=False) == "f(items§)\n"


def test_asking_and_the_other_routes_give_the_whole_line(script):
    script.reply = "max(a¿, b)\n"
    assert ask(script, "x = §\n", is_automatic=False)["text"] == ask(script, "x = §\n", min_confidence=0)["text"]
    reply = script.http.post("/v1/completions", json={"prompt": "x = ", "suffix": "\n"})
    assert reply.json()["choices"][0]["text"] == ask(script, "x = §\n", is_automatic=False)["text"] == "max(a, b)"


def test_an_upstream_that_scores_only_some_tokens_gets_no_start_with_a_gap(tiny_folder):
    def scored(text, logprob):
        return event(text, logprobs={"tokens": [text], "token_logprobs": [logprob]})

    with forwarding(tiny_folder) as upstream:
        upstream.answer = lambda _: [event("not "), scored("ready(", -0.001), scored("now", -9), *stream(")")]
        assert after_tab(upstream, "x = 1\n§") == "unsure"


def test_the_model_is_stopped_at_the_first_doubtful_token(script):
    script.reply, script.delay_s = "first +¿ second" + " + more" * 40, 0.02
    ask(script, "x = §\n")
    wait_until(lambda: script.calls[0].state == "stopped")
    assert "more + more" not in script.calls[0].written


@pytest.mark.parametrize(
    ("tokens", "start"),
    [
        ([{"load": 0.9}, {"(self": 0.4, "(": 0.3, "()": 0.2, ".": 0.1}], ("load(", 0.81)),
        ([{"load": 0.9}, {"(": 0.5, ".": 0.4, "s": 0.1}], ("load", 0.81)),
        ([{"self": 1}, {".load": 0.8, ".save": 0.2}, {"(": 0.5, "s": 0.5}], ("self.", 1)),
    ],
)
def test_the_rivals_of_a_doubtful_token_count_where_they_agree(tokens, start):
    async def output():
        for table in tokens:
            logprobs = {label: math.log(probability) for label, probability in table.items()}
            label = next(iter(table))
            yield Piece(label, (Score(label, label.encode(), logprobs[label], logprobs),))
        yield Piece(finish=Finish("stop"))

    async def read():
        return [piece async for piece in sure.passed(output())]

    sure = SureOutput(lambda _, probability: probability, 0.7)
    asyncio.run(read())
    assert next(sure.starts()) == (start[0], pytest.approx(start[1]))


@pytest.mark.parametrize(
    ("starts", "best"),
    [
        ({"load_settings(path)": 0.7, "load_settings(": 0.88}, "load_settings("),
        ({"load_settings(path)": 0.85, "load_settings(": 0.88}, "load_settings(path)"),
        ({"max(first_value)": 0.7, "max": 0.88}, "max(first_value)"),  # Little is at stake.
        ({"load_all_of_the_settings(path)": 0.91, "load_all_of_the_settings(": 1}, "load_all_of_the_settings(path)"),
    ],
)
def test_a_less_sure_end_gets_its_own_tab_if_much_is_at_stake(starts, best):
    assert best_start([Start(*start) for start in starts.items()]).text == best


@pytest.mark.parametrize(
    ("text", "reply", "result"),
    [
        ("x = §\n", "settings.load_everything(¡path)\n¿", "x = settings.load_everything(§\n"),
        ("f(§)\n", "settings.everything,¡ path)\n¿", "f(settings.everything,§)\n"),
        ("f(§)\n", "settings.everything).¡load()\n¿", "f(settings.everything).§\n"),
        ("def f():\n\t§\n", "a = load()\n\treturn a.¡total\n\ndef¿", "def f():\n\ta = load()\n\treturn a.§\n"),
    ],
)
def test_the_first_piece_of_a_split_start_fits_the_line(text, reply, result, script):
    script.reply = reply
    assert after_tab(script, text) == result


@pytest.mark.parametrize("head", ["", "x = "])
@pytest.mark.parametrize("least", [0.01, 0.5, 0.65, 0.99])
def test_the_engine_is_stopped_exactly_where_no_text_could_be_shown(least, head):
    estimate = Estimator(Cursor(head, "", "python"), "x = copied()\ncopied()", shift=0.3)
    floor = estimate.least_probability(least)
    assert estimate("copied()", floor) < estimate("fresh()", floor) == pytest.approx(least)


@pytest.mark.slow
def test_a_model_that_is_sure_of_everything_makes_the_same_file_in_every_trim_case(script):
    results, expected = {}, {}
    for case in TRIM_CASES + TRIM_CASES_2:
        text, output = f"{case['prefix']}§{case['suffix']}".replace("\r\n", "\n"), case["model_output"]
        script.reply = output
        for found, script.is_scored in ((expected, False), (results, True)):
            found[case["id"]] = after_tab(script, text, case["language"]).replace("§", "")
    differing = {
        name: (text, expected[name]) for name, text in results.items() if text not in (expected[name], "unsure")
    }
    assert differing == {}
    assert sum(text == "unsure" for text in results.values()) < len(results) / 4  # Those are too short for a Tab.


def expression(rng, depth=0):
    name = rng.choice(["items", "key", "total", "self.size"])
    if depth > 2 or rng.random() < 0.25:
        return rng.choice([name, name, '"one two"', "'a (b'", "12"])
    inner = ", ".join(expression(rng, depth + 1) for _ in range(rng.randint(1, 2)))
    return rng.choice([f"{name}({inner})", f"[{inner}]", f"{name}[{inner}]", f"{name}({inner}).load()"])


@pytest.mark.parametrize("closes", [True, False], ids=["auto-close", "no auto-close"])
@pytest.mark.parametrize("seed", seeds(12, quick=3))
def test_any_mix_of_tabs_and_typing_ends_in_the_line_that_the_model_meant(seed, closes, script, editor):
    """The editor closes what you open and types over its own closers, or does neither. It never closes for a Tab."""
    rng = random.Random(seed)
    name, end = rng.choice([("a.py", ""), ("a.js", ";")])
    line = f"result = check({expression(rng)}, {expression(rng)}){end}"
    doubts = [at for at in range(1, len(line)) if not line[at - 1 : at + 1].isalnum() and rng.random() < 0.2]
    doubts = [at for at in doubts if line[at - 1] != " "]

    reply = writing("".join("¿" * (at in doubts) + character for at, character in enumerate(line)))
    script.reply, buffer, tabs = reply, editor.open("start()\nr§\nfinish()\n", name), 0
    while (done := buffer.before.rpartition("\n")[2]) != line:
        assert line.startswith(done)
        items, key, rest = buffer.items(), line[len(done)], buffer.after.partition("\n")[0]
        is_in_string = done.count('"') % 2 or done.count("'") % 2
        if items and (rng.random() < 0.6 or not tabs):
            start, stop = (offset_of(buffer.text, items[0]["range"][side]) for side in ("start", "end"))
            buffer.overwrite(items[0]["insertText"], stop - start)
            tabs += 1
        elif closes and rest.startswith(key):
            buffer.overwrite(key, 1)
        else:
            closer = {"(": ")", "[": "]", '"': '"', "'": "'"}.get(key, "")
            buffer.type(key, closer if closes and not is_in_string else "")
    assert (buffer.text, tabs > 0) == (f"start()\n{line}\nfinish()\n", True)


def test_a_start_stays_on_show_while_it_is_typed_and_the_next_is_fetched_before_the_tab(script, editor):
    script.reply = lambda call: {"= ": "max(ab¿, cd)\n", "ab": ", cd)\n¿"}.get(call.prompt[-2:], "¿")
    buffer = editor.open("x = §\n")
    assert buffer.texts() == ["max(ab"]
    wait_until(lambda: len(script.calls) == 2)
    buffer.type("max(", ")")
    assert buffer.texts() == ["ab"]
    buffer.type("a")
    assert (buffer.texts(), [call.sampling.priority.name for call in script.calls[:2]]) == (
        ["b"],
        ["INLINE", "BACKGROUND"],
    )
