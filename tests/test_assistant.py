"""What only the language server's automatic requests get: a short window when cold, and no unsure suggestion."""

import math
import time
from dataclasses import replace

import pytest
from driving import load, served, wait_until
from editing import Editor
from test_upstream import event, forwarding, stream
from tiny import random_model, save, stdlib

from foretype.engine.backend import Score
from foretype.protocol import SUGGEST_PATH
from foretype.suggest.assistant import SHORT_WINDOW
from foretype.suggest.confidence import confidence

LONG = "".join(stdlib("tarfile.py").splitlines(keepends=True)[300:400])


@pytest.mark.parametrize(
    ("tokens", "text", "counted"),
    [
        (["a", " +", " b", "\n", "c"], "a + b", 4),
        (["a", " +", " b", "\n ", "c", "\n"], "a + b\nc", 4),
        (["a", ",", " b", ")", ";", "\n"], "a, b", 4),  # the token that shows where it ends counts
        (["a", ");\n", "b"], "a);", 2),
        (["\n", "\t", "x", ""], "\n    x", 4),  # indented anew, and ended by the end token
        (["é", "中"], "é中", 2),
    ],
)
def test_confidence_is_the_chance_of_the_first_line_and_its_end(tokens, text, counted):
    scores = [Score(token, token.encode(), math.log(0.5), None) for token in tokens]
    assert confidence(scores, text) == pytest.approx(0.5**counted)
    assert confidence([], text) is confidence(scores, "") is None


def test_an_unsure_suggestion_is_hidden_unless_it_is_asked_for(tuned_model, tmp_path):
    sure, unsure = "def add(a, b):\n    ret§\n", "import os\n\nmessage = §\n"
    with served(tuned_model, min_confidence=0.2) as server, Editor("--server", server.url, root=tmp_path) as editor:
        assert editor.open(sure, "a.py").texts() == ["urn a + b"]
        buffer = editor.open(unsure, "b.py")
        assert buffer.texts() == []
        assert any("(unsure)" in line for line in editor.messages("window/logMessage"))
        assert buffer.texts(kind=1)
        body = {"prompt": unsure.partition("§")[0], "suffix": "\n"}
        assert server.http.post("/v1/completions", json=body).json()["choices"][0]["text"]
        server.service.model = replace(server.service.model, min_confidence=0)
        assert editor.open(unsure, "c.py").texts()


def test_an_upstream_with_no_log_probabilities_has_nothing_hidden(tiny_folder):
    request = {"prefix": "x = 1\n", "language": "python", "is_automatic": True}
    unlikely = {"tokens": ["y = 2"], "token_logprobs": [-30.0]}
    answers = {
        "": lambda body: [event("\n"), event("y = 2", logprobs=unlikely), *stream()],
        "y = 2": lambda body: stream("\n", "y = 2"),
        "y = 3": lambda body: 400 if "logprobs" in body else stream("\n", "y = 3"),
    }
    with forwarding(tiny_folder) as upstream:
        for expected, upstream.answer in answers.items():
            assert upstream.http.post(SUGGEST_PATH, json=request).json()["suggestions"][0]["text"] == expected


@pytest.fixture(scope="module")
def long_model(tmp_path_factory):
    return load(save(random_model(max_position_embeddings=2048), tmp_path_factory.mktemp("long")))


def slowed(server):
    """As a CPU would be, whatever this one's speed."""
    server.runner.after_step = lambda _: time.sleep(0.002 * len(server.runner.steps[-1][0].tokens))


def test_a_cold_file_is_answered_from_a_short_window_and_the_full_one_is_read_behind(long_model, tmp_path):
    options = {"initializationOptions": {"warmOnOpen": False}}
    with (
        served(long_model, max_tokens=4, min_confidence=0) as server,
        Editor("--server", server.url, root=tmp_path, initialize=options) as editor,
    ):
        slowed(server)
        steps, buffer = server.runner.steps, editor.open(LONG + "name = va§")
        buffer.texts()
        first = next(feed for [feed] in steps if feed.outputs)
        assert first.end < SHORT_WINDOW
        wait_until(lambda: any(feed.outputs and feed.end > SHORT_WINDOW for [feed] in steps))

        steps.clear()
        buffer.type("§#")
        buffer.texts()
        assert steps[0][0].start > SHORT_WINDOW


def test_only_a_long_wait_of_an_automatic_request_is_cut_short(long_model):
    def is_shortened(prefix, **more):
        return server.http.post(SUGGEST_PATH, json={"prefix": prefix, **more}).json()["is_shortened"]

    with served(long_model, max_tokens=2) as server:
        slowed(server)
        assert is_shortened(LONG, may_shorten=True)
        assert not is_shortened(LONG)
        assert not is_shortened(LONG, may_shorten=True)  # it is cached now
        assert not is_shortened(stdlib("shutil.py")[:400], may_shorten=True)  # and this is short already


def test_what_another_key_has_cached_does_not_show_in_the_choice_of_window(long_model):
    with served(long_model, max_tokens=2, api_key=("alice", "bob")) as server:
        slowed(server)

        def ask(key, **more):
            headers = {"Authorization": f"Bearer {key}"}
            return server.http.post(SUGGEST_PATH, json={"prefix": LONG, **more}, headers=headers).json()

        ask("alice")
        assert [ask(key, may_shorten=True)["is_shortened"] for key in ("alice", "bob")] == [False, True]
