"""What only the language server's automatic requests get: a short window when cold, and no unsure suggestion."""

import asyncio
import time

import pytest

from foretype.evaluation.holes import File, holes_in
from foretype.models.runners.runner import pages_for
from foretype.protocol import PREFIX_CHARS, SUGGEST_PATH
from foretype.suggest.cursor.completeness import leaves_syntax_error
from foretype.suggest.cursor.cursor import Cursor
from foretype.suggest.pipeline import SHORT_WINDOW
from foretype.text import with_line_feeds

from support.cleanup import TRIM_CASES
from support.commands import wait_until
from support.editor import Editor
from support.engines import bytes_for, load, served
from support.slots import alter_model
from support.tiny_models import random_model, save, save_with_controls, stdlib
from support.upstream import FIM, event, forwarding, stream

LONG = "".join(stdlib("tarfile.py").splitlines(keepends=True)[300:400])


def test_an_unsure_suggestion_is_hidden_unless_it_is_asked_for(tuned_model, tmp_path):
    sure, unsure = "def add(a, b):\n    ret§\n", "import os\n\nmessage = §\n"
    with served(tuned_model) as server, Editor("--server", server.url, root=tmp_path) as editor:
        buffer = editor.open(sure, "a.py")
        [start], whole = buffer.texts(), buffer.texts(kind=1)[0]
        assert (start[:3], whole, whole.startswith(start)) == ("urn", "urn a + b", True)
        buffer = editor.open(unsure, "b.py")
        assert buffer.texts() == []
        assert any("(unsure)" in line for line in editor.messages("window/logMessage"))
        assert buffer.texts(kind=1)
        body = {"prompt": unsure.partition("§")[0], "suffix": "\n"}
        assert server.http.post("/v1/completions", json=body).json()["choices"][0]["text"]
        alter_model(server.service, min_confidence=0)
        assert editor.open(unsure, "c.py").texts()


def test_an_upstream_with_no_log_probabilities_gives_only_a_start_that_stands_further_up(tiny_folder):
    request = {"prefix": "a = sum(items, 1)\nb = sum(", "language": "python", "is_automatic": True}
    unlikely = {"tokens": ["items, 2)"], "token_logprobs": [-30.0]}
    answers = [
        ("", lambda body: [event("("), event("items, 2)", logprobs=unlikely), *stream()]),
        ("items,", lambda body: stream("(", "items, 2)")),
        ("", lambda body: stream("(", "others)")),
        ("items, 1)", lambda body: [event("(items, 1)", logprobs=unlikely | {"token_logprobs": [None]}), *stream()]),
        ("items,", lambda body: 500 if "logprobs" in body else stream("(", "items, 2)")),
        ("items,", lambda body: 400 if "logprobs" in body else stream("(", "items, 2)")),
    ]
    with forwarding(tiny_folder) as upstream:
        for expected, upstream.answer in answers:
            assert upstream.http.post(SUGGEST_PATH, json=request).json()["suggestions"][0]["text"] == expected
        upstream.asked.clear()
        upstream.http.post(SUGGEST_PATH, json=request)
        assert ["logprobs" in body for body in upstream.asked] == [False]  # the refusal is remembered


@pytest.fixture(scope="module")
def long_model(tmp_path_factory):
    return load(save(random_model(max_position_embeddings=2048), tmp_path_factory.mktemp("long")))


@pytest.fixture(autouse=True)
def fixed_window(monkeypatch):
    """A slowed runner would also get a shorter full window, which `tests/engine/test_speed.py` covers."""
    monkeypatch.setattr("foretype.engine.speed.WINDOWS", (2048,))


def slowed(server):
    """As a CPU would be, whatever this one's speed."""
    server.runner.after_step = lambda _: time.sleep(0.002 * len(server.runner.steps[-1][0].tokens))


@pytest.mark.slow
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


@pytest.mark.slow
@pytest.mark.parametrize("is_reported", [True, False])
def test_a_reported_cursor_has_its_short_window_read_before_the_full_one(is_reported, long_model, tmp_path):
    def lengths_read():
        return [feed.end for [feed] in steps if feed.outputs]

    with served(long_model, max_tokens=4) as server, Editor("--server", server.url, root=tmp_path) as editor:
        slowed(server)
        editor.wait_ready()
        steps, buffer = server.runner.steps, editor.open(LONG + "name = va§")
        if is_reported:
            editor.notify("foretype/cursor", buffer.at_cursor)
        wait_until(lambda: max(lengths_read(), default=0) > SHORT_WINDOW)
        assert [length < SHORT_WINDOW for length in lengths_read()] == [True] * is_reported + [False]


def test_a_key_that_comes_while_the_full_window_is_read_finds_the_short_one_cached(long_model, tmp_path):
    with served(long_model, max_tokens=4) as server, Editor("--server", server.url, root=tmp_path) as editor:
        slowed(server)
        steps, buffer = server.runner.steps, editor.open(LONG + "name = va§")
        editor.notify("foretype/cursor", buffer.at_cursor)
        wait_until(lambda: any(feed.outputs for [feed] in steps))
        count, short = next((at, feed) for at, [feed] in enumerate(steps, 1) if feed.outputs)
        server.runner.after_step = lambda _: time.sleep(0.3 * (not steps[-1][0].outputs))  # the rest takes long
        buffer.type("l")
        buffer.texts()
        own = [feed for [feed] in steps[count:] if feed.pages[0] == short.pages[0]]
        assert own
        assert min(feed.start for feed in own) > short.end - 8


@pytest.mark.slow
def test_only_a_long_wait_of_an_automatic_request_is_cut_short(long_model):
    def is_shortened(prefix, **more):
        return server.http.post(SUGGEST_PATH, json={"prefix": prefix, **more}).json()["is_shortened"]

    with served(long_model, max_tokens=2) as server:
        slowed(server)
        assert is_shortened(LONG, may_shorten=True)
        assert not is_shortened(LONG)
        assert not is_shortened(LONG, may_shorten=True)  # it is cached now
        assert not is_shortened(stdlib("shutil.py")[:400], may_shorten=True)  # and this is short already


@pytest.mark.parametrize(
    ("count", "full_s", "is_shortened"), [(1, 0.2, False), (1, 1, True), (0, 1, False), (0, 2, True)]
)
def test_a_warm_up_is_shortened_only_if_it_is_much_slower_than_a_keystroke_allows(count, full_s, is_shortened, script):
    def prefill_s(prompt, _):
        return full_s * (len(prompt.ids) > SHORT_WINDOW)

    alter_model(script.service, prefill_s=prefill_s)
    reply = script.http.post(SUGGEST_PATH, json={"prefix": LONG, "may_shorten": True, "count": count})
    assert reply.json()["is_shortened"] == is_shortened


@pytest.mark.slow
def test_short_windows_cost_only_their_own_pages(long_model):
    def ask(prefix, **more):
        return server.http.post(SUGGEST_PATH, json={"prefix": prefix, "count": 0, **more}).json()["is_shortened"]

    first, *others = (stdlib("tarfile.py")[at : at + 3000] for at in range(20_000, 60_000, 10_000))
    with served(long_model, bytes_for(long_model, pages_for(2048 + 3 * SHORT_WINDOW))) as server:
        slowed(server)
        ask(first)
        assert all(ask(prefix, may_shorten=True) for prefix in others)
        server.runner.steps.clear()
        ask(first)
        assert server.runner.tokens_fed < 5


def test_the_window_stays_full_where_it_is_read_quickly_or_two_would_not_fit(long_model):
    def is_shortened(prefix=LONG):
        return server.http.post(SUGGEST_PATH, json={"prefix": prefix, "may_shorten": True}).json()["is_shortened"]

    with served(long_model, cache_bytes=0, max_tokens=2) as server:
        assert not is_shortened(LONG * 2)  # The cache holds one window, and this fills it.
    with served(long_model, max_tokens=2) as server, pytest.MonkeyPatch.context() as patch:
        patch.setattr("foretype.engine.step_loop.perf_counter", lambda: 0.0)
        server.http.post(SUGGEST_PATH, json={"prefix": stdlib("shutil.py")[:4000]})
        assert not is_shortened()


@pytest.mark.slow
@pytest.mark.parametrize("is_reported", [False, True])
def test_nothing_is_prefetched_while_the_full_window_is_still_read(is_reported, editor, script):
    generate, full = script.generate, []

    async def slow_if_full(prompt, sampling):
        if len(prompt.ids) > SHORT_WINDOW:
            full.append(sampling.max_tokens)
            await asyncio.Event().wait()
        async for piece in generate(prompt, sampling):
            yield piece

    alter_model(script.service, prefill_s=lambda prompt, _: len(prompt.ids) / 100)
    script.generate, script.reply = slow_if_full, "a = 1\n    b = 2\n"
    buffer = editor.open("".join(f"value_{n} = compute({n})\n" for n in range(90)) + "def f():\n    §\n")
    [text] = buffer.texts()
    for key in text:
        buffer.type(key)
        if is_reported:
            editor.notify("foretype/cursor", buffer.at_cursor)
        buffer.texts()
    wait_until(lambda: full)
    assert not any(full)


@pytest.mark.slow
def test_what_another_key_has_cached_does_not_show_in_the_choice_of_window(long_model):
    with served(long_model, max_tokens=2, api_key=("alice", "bob")) as server:
        slowed(server)

        def ask(key, **more):
            headers = {"Authorization": f"Bearer {key}"}
            return server.http.post(SUGGEST_PATH, json={"prefix": LONG, **more}, headers=headers).json()

        ask("alice")
        assert [ask(key, may_shorten=True)["is_shortened"] for key in ("alice", "bob")] == [False, True]


@pytest.mark.slow
def test_an_infill_model_goes_back_to_its_full_window_though_it_reads_the_suffix_again(tmp_path):
    model = load(save_with_controls(tmp_path, FIM, max_position_embeddings=2048))
    with served(model, max_tokens=2) as server:
        slowed(server)

        def is_shortened(typed, **more):
            request = {"prefix": LONG + typed, "suffix": "\n" + LONG, **more}
            return server.http.post(SUGGEST_PATH, json=request).json()["is_shortened"]

        assert is_shortened("x", may_shorten=True)
        is_shortened("x", count=0)
        assert not any(is_shortened(typed, may_shorten=True) for typed in ("x = a", "x = a + b"))


@pytest.mark.parametrize(
    ("language", "text", "suggestion", "is_faulty"),
    [
        ("python", "def f():\n    §\n", "return (", True),
        ("python", "def f():\n    a = 1\n    §\n        b = 2\n", "c = 3", True),
        ("python", "def f():\n    §\n        b = 2\n    except E:\n        pass\n", "if a:", True),
        (
            "python",
            "def f():\n    try:\n        if a:\n            b()\n    §\n        pass\n    c = 1\n",
            "    else:",
            True,
        ),
        ("python", "def f():\n    ra§\n        'text')\n", "ise Error('text')", True),
        ("javascript", "function f() {\n  §\n    b()\n  }\n" + "  c()\n" * 900 + "}\n", "a()", True),
        ("python", "def f(a, b=No§\n    return a\nc = 1\n", "ne,", True),
        ("typescript", "const a = 1;\n§\n", "import {", True),
        ("tsx", "const a = (\n  <A>\n    §\n  </A>\n);\n", "<Resource", True),
        ("python", "def f():\n    §\n", "if a:", False),
        ("python", "def f():\n    §\n", "try:", False),
        ("python", "def f():\n    §\n", "match a:", False),
        ("python", "class A:\n    @prop§\n", "erty", False),
        ("python", "def f(§)\n", "a, b", False),  # the colon is the user's to type
        ("python", "def f():\n    §\n    b = = 2\n", "a = 1", False),  # the fault is another line's
        ("python", "def f():\n§\n    b = 2\n", "    a = 1", False),
        ("javascript", "function f() {\n  §\n", "return 1", False),  # no editor has closed the brace
        ("javascript", "function f() {\n  §\n", "return 1\n}", False),
        ("javascript", "if (a) {\n  b()\n} el§\n  c()\n}\n", "se {", False),
        ("javascript", "function f() {\n  §\n}\n", "items.map((item) => {", False),
        ("java", "class A {\n  §\n}\n", "void run()", False),  # the brace goes on the next line
        ("c", "void f() {\n  §\n}\n", "FOR_EACH(item, int *) go(item);", False),
        ("ruby", "§\n", "a = (", True),
        ("json", '{\n  "a": {\n    "b": 1,\n    "c": fa§\n  }\n}\n', "lse,", True),
        ("python", 'def f():\n    §\n        a\n\n\ndef g():\n    """Doc."""\n', '"""', True),
        ("sql", "CREATE TABLE t (\n  a int,\n  §\n  c int\n);\n", "b int", True),
        ("sql", "CREATE TABLE t (\n  a int,\n  §\n  c int\n);\n", "b int,", False),
        ("sql", "SELECT 1;\n\nSELECT §\n\nSELECT 3;\n", "2", True),
        ("html", "<ul>\n  <li>a</li>\n§\n<p>b</p>\n", "<hr>", True),
        ("html", "<ul>\n  <li>a</li>\n§\n<p>b</p>\n", "</ul>", False),
        ("shell", "§\nthen\n  b\nfi\n", "if a", False),
        ("shell", "if a\n§\n  b\nfi\n", "then", False),
        ("c", "void f(void) {\n  g(A_MACRO, §);\n}\n", "a,", True),
        ("go", "package a\n\nvar b = c[§]\n", "i +", True),
        ("python", "f(§)\n", "a,", False),
        ("c", "void f(void) {\n  A_MACRO();\n  §\n    b();\n  else\n    c();\n}\n", "return;", True),
        ("go", "package a\n\nfunc f() {\n\t§\n\tcase 1:\n\t}\n}\n", "b()", True),
        ("php", "<?php\nif ($a) {\n  b();\n§\n  c();\n} else {\n  d();\n}\n", "} else {", True),
        ("python", "def f(\n    a\n§\n    return a\n", "): ...", True),
        ("html", "<table>\n  §\n    <td>a</td>\n  </tr>\n</table>\n", "<br>", True),
        ("html", "<table>\n  §\n    <td>a</td>\n  </tr>\n</table>\n", "<tr>", False),
        ("sql", "CREATE TABLE t (\n  a int,\n  §\n);\n", "b int,", True),
        ("sql", "SELECT a FROM t\n  §\n  JOIN u ON b;\n", "WHERE c;", True),
        ("sql", "SELECT a\nFROM §\nWHERE b;\n", "t;", True),
        ("c", "void f(void) {\n  a = g(A_MACRO,\n        §\n  b();\n}\n", "(c ? d :", True),
        ("swift", "switch a {\n§\n  b()\ncase 2:\n  c()\n}\n", "default:", True),
        ("swift", "switch a {\ncase 2:\n  c()\n§\n  b()\n}\n", "default:", False),
        ("cobol", "§\n", "a = (", False),
    ],
    ids=lambda value: str(value)[:24],
)
def test_a_suggestion_must_leave_its_statement_whole(language, text, suggestion, is_faulty):
    assert leaves_syntax_error(Cursor(*text.split("§"), language), suggestion) is is_faulty


def test_a_prefix_that_was_cut_inside_a_docstring_is_still_read_as_code():
    text = 'of a long docstring.\n"""\n\n' + 'def f():\n    """Doc."""\n\n' * 3000
    prefix = text[: PREFIX_CHARS - 100].rpartition("def")[0].ljust(PREFIX_CHARS - 13, "\n") + "def g():\n    "
    assert len(prefix) == PREFIX_CHARS
    assert leaves_syntax_error(Cursor(prefix, "\n", "python"), "return (")


@pytest.mark.slow
def test_no_trim_case_and_hardly_any_real_line_is_held_back():
    for case in TRIM_CASES:
        prefix, suffix, whole = (with_line_feeds(case[key] or "") for key in ("prefix", "suffix", "expected_document"))
        text = whole[len(prefix) : len(whole) - len(suffix)]
        assert not (text and leaves_syntax_error(Cursor(prefix, suffix, case["language"]), text)), case["id"]
    holes = list(holes_in(File("a.py", "python", stdlib("contextlib.py"))))[::5]
    assert sum(leaves_syntax_error(Cursor(h.prefix, h.suffix, "python"), h.hidden) for h in holes) <= len(holes) / 100


@pytest.mark.usefixtures("whole_lines")
def test_an_unfinished_line_is_shown_only_when_asked_for(editor, script):
    script.reply = "turn ("
    buffer = editor.open("def f():\n    re§\n")
    assert (buffer.texts(), buffer.texts(kind=1)) == ([], ["turn ("])
    assert any("(unfinished)" in line for line in editor.messages("window/logMessage"))


def test_a_menu_has_nothing_held_back(script, tmp_path):
    script.reply = "turn ("
    with Editor("--server", script.url, "--menu", root=tmp_path) as editor:
        buffer = editor.open("def f():\n    re§\n")
        assert [item["label"] for item in editor.call("textDocument/completion", buffer.at_cursor)["items"]] == [
            "return ("
        ]
