"""A suggestion that replaces the rest of its line: who gets one, and that it keeps all that the user had."""

import math
import random

import pytest

from foretype.languages.records import LANGUAGES
from foretype.protocol import SUGGEST_PATH

from support.cleanup import document_after
from support.upstream import event, forwarding, stream

AT_CURSOR = {"prefix": "print(len(", "suffix": "))\nx = 1\n", "language": "python"}
HEADS = ["f(", "print(len(", 'g("', "if (", "a = [{", "<p>", '<a href="', "def f(", "x = `", "  (let [", "/* ", ""]
FRAGMENTS = [
    *"(){}[]'\"`\\#:;,=<> \t",
    "\n",
    "\n  ",
    "\r\n",
    "a",
    "b, c",
    "end",
    "do",
    "</p>",
    "//",
    "```",
    "😀",
    ") {",
]
CLOSERS = {"(": ")", "[": "]", "{": "}", '"': '"', "`": "`", ">": "</p>"}


def suggestion(server, **fields):
    [first] = server.http.post(SUGGEST_PATH, json=AT_CURSOR | fields).json()["suggestions"]
    return first["text"], first["replaced"]


def test_only_a_client_that_can_replace_gets_a_replacement(script):
    script.reply = "items), end='')\ny = 2\n"
    assert suggestion(script, may_replace=True) == ("items), end='')", "))")
    assert suggestion(script) == ("items", "")
    body = {"prompt": AT_CURSOR["prefix"], "suffix": AT_CURSOR["suffix"], "extra": {"language": "python"}}
    assert script.http.post("/v1/completions", json=body).json()["choices"][0]["text"] == "items"


def test_a_line_that_the_token_limit_cut_off_replaces_nothing(script):
    script.reply = "items), " + ", ".join(f"a{number}" for number in range(500))
    assert suggestion(script, may_replace=True) == ("items", "")


@pytest.mark.usefixtures("whole_lines")
def test_an_automatic_insertion_that_the_token_limit_cut_off_is_hidden(script):
    script.reply = ", ".join(f"a{number}" for number in range(500))
    assert suggestion(script)[0].startswith("a0, a1")
    assert suggestion(script, is_automatic=True, may_replace=True) == ("", "")


@pytest.mark.parametrize(("chance", "expected"), [(0.99, ("items), a)", "))")), (1e-9, ("items),", ")"))])
def test_an_upstreams_unsure_end_leaves_the_sure_start(chance, expected, tiny_folder):
    tokens = {"items": 0.99, "),": 0.99, " a": chance, ")\n": 0.99}
    events = [event(text, logprobs={"tokens": [text], "token_logprobs": [math.log(p)]}) for text, p in tokens.items()]
    with forwarding(tiny_folder) as upstream:
        upstream.answer = lambda _: [*events, *stream()]
        fields = {"prefix": "print(len(\n", "may_replace": True, "is_automatic": True}
        assert suggestion(upstream, **fields) == expected


def is_subsequence(part, whole):
    characters = iter(whole)
    return all(character in characters for character in part)


def test_whatever_the_model_writes_accepting_removes_no_character():
    rng, replacements = random.Random(0), 0

    def junk(most):
        return "".join(rng.choices(FRAGMENTS, k=rng.randint(0, most)))

    for _ in range(3000):
        language, head = rng.choice(LANGUAGES).name, rng.choice(HEADS)
        closers = "".join(CLOSERS.get(character, "") for character in reversed(head))
        rest = closers + rng.choice(["", "", ";", "  ", " // why", " # why", junk(2)])
        prefix, suffix = rng.choice(["", "a\n", "{\r\n"]) + head, rest + rng.choice(["", "\nb\n", "\r\n}\r\n"])
        pieces = ["a", junk(2), rng.choice([closers, closers[:1], ""]), rng.choice([".b", junk(5)]), "\n", junk(5)]
        if (after := document_after((prefix, suffix), pieces, language)) is not None:
            assert after.startswith(prefix)
            assert is_subsequence(suffix, after[len(prefix) :]), (language, prefix, suffix, pieces)
            replacements += not after.endswith(suffix)
    assert replacements > 200
