"""`foretype eval`: the places, the scores, and the command against a real model, a real socket and a browser."""

import asyncio
import gzip
import json
import os
import resource
import signal
import subprocess
from collections import Counter
from dataclasses import replace

import pytest

from foretype.engine.backend import EngineError
from foretype.evaluation import repository
from foretype.evaluation.holes import KINDS, File, Hole, auto_closed, holes_in
from foretype.evaluation.humaneval import read_humaneval
from foretype.evaluation.repository import Repository
from foretype.evaluation.scores import curve, scored, summary
from foretype.evaluation.syntax_check import breaks
from foretype.evaluation.targets import PipelineTarget, run_evaluation
from foretype.evaluation.typist import type_hole
from foretype.protocol import Suggestion

from support.browser import chromium
from support.commands import FORETYPE, foretype, wait_until
from support.scripted_model import scripted
from support.tiny_models import shared, stdlib
from support.upstream import forwarding, stream

PYTHON = '''def area(width, height):
    """Of a rectangle (any)."""
    # multiply(them)
    return abs(width * height, "unit(m)")  # done
'''


def hole_in(text, language="python", kind="line"):
    """What is hidden stands between two `§`."""
    before, hidden, after = text.split("§")
    return Hole(File("file", language, before + hidden + after), kind, len(before), len(before + hidden))


def places(folder, count=40, seed=0):
    holes = Repository(folder).holes(count, seed)
    return [(hole.file.name, hole.kind, hole.head, hole.hidden) for hole in holes]


@pytest.fixture
def project(tmp_path):
    (folder := tmp_path / "project").mkdir()
    for name in ("bisect.py", "colorsys.py"):
        (folder / name).write_text(stdlib(name))
    return folder


def test_holes_are_in_code_and_of_each_kind():
    found = {kind: [h.hidden for h in holes_in(File("a.py", "python", PYTHON)) if h.kind == kind] for kind in KINDS}
    assert found["line"] == ['return abs(width * height, "unit(m)")  # done']
    assert found["brackets"] == ["width, height", 'width * height, "unit(m)"']
    assert [text[:4] for text in found["word"]] == ["ef a", "ea(w", "dth,", "ght)", "urn ", "bs(w", "dth ", "ght,"]
    assert found["body"] == [PYTHON.partition("\n")[2].strip()]
    script = "if (a) {\n\tgo();\n\n\tstop();\n}\nfunction empty() {\n}\nif (b) {\n\tsay(`one\ntwo`);\n}\n"
    assert [h.hidden for h in holes_in(File("a.js", "javascript", script)) if h.kind == "body"] == [
        "go();\n\n\tstop();"
    ]


def test_places_follow_the_seed_and_run_out_without_repeats(project):
    assert places(project) == places(project) != places(project, seed=1)
    assert Counter(kind for _, kind, *_ in places(project)) == dict.fromkeys(KINDS, 10)
    every = Repository(project).holes(10**6, 0)
    assert 200 < len(every) == len(set(every))
    assert {name for name, *_ in places(project / "bisect.py")} == {"bisect.py"}


@pytest.mark.parametrize(("end", "encoding"), [("\r\n", "utf-8-sig"), ("\r", "utf-8")])
def test_line_ends_and_encodings_change_no_place(end, encoding, tmp_path):
    (tmp_path / "a.py").write_text(text := PYTHON.replace("unit", "é中"))
    expected = places(tmp_path)
    (tmp_path / "a.py").write_bytes(text.replace("\n", end).encode(encoding))
    assert places(tmp_path) == expected


def test_secret_ignored_foreign_and_unreadable_files_are_left_out(tmp_path):
    (tmp_path / ".git").mkdir()
    (tmp_path / ".gitignore").write_text("installed/\nbuilt.py\n")
    left_out = [
        "built.py",
        "installed/lib/a.py",
        ".venv/a.py",
        "node_modules/a.js",
        "notes.md",
        ".ssh/a.py",
        "id_rsa.py",
    ]
    for name in ["src/kept.py", "installed/lib/skip.py", *left_out]:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(PYTHON)
    (tmp_path / "installed/lib/.gitignore").write_text("skip.py\n")
    (tmp_path / "key.py").write_text(PYTHON + "KEY = '-----BEGIN RSA PRIVATE KEY'\n")
    (tmp_path / "binary.py").write_bytes(b"call(\xff\xfe\x00)\n")
    (tmp_path / "min.js").write_text("call(a);\n" + "go(b);" * 999)
    (tmp_path / "link.py").symlink_to(tmp_path / "built.py")
    os.mkfifo(tmp_path / "pipe.py")
    assert {name for name, *_ in places(tmp_path, 999)} == {"src/kept.py"}
    assert {name for name, *_ in places(tmp_path / "installed/lib", 999)} == {"a.py"}  # it was asked for by name
    assert places(tmp_path / ".ssh") == []


def test_rules_that_ignore_all_but_some_files_are_followed(tmp_path):
    for folder in (".git", "src"):
        (tmp_path / folder).mkdir()
    (tmp_path / ".gitignore").write_text("*\n!*/\n!*.*\nlocal.py\n")
    for name in ("kept.py", "local.py"):
        (tmp_path / "src" / name).write_text(PYTHON)
    assert {name for name, *_ in places(tmp_path) + places(tmp_path / "src")} == {"src/kept.py", "kept.py"}


def test_one_failure_is_a_miss_and_three_in_a_row_end_the_run(project):
    answers = iter([True, False, True, False, False, False])

    class Flaky:
        async def ask(self, hole):
            if next(answers):
                return Suggestion(text=hole.hidden)
            raise EngineError("It broke.")

        async def type(self, hole):
            return []

    results = []
    with pytest.raises(EngineError):
        asyncio.run(run_evaluation(Flaky(), Repository(project).holes(9, 0), results, is_one_line=False))
    assert [one.reason for one in results] == [None, "error", None, "error", "error"]


@pytest.mark.parametrize(
    ("language", "text", "suggestion", "expected"),
    [
        ("python", "x = f(§a§)\n", "b, c", False),
        ("python", "x = f(§a§)\n", "b)", True),
        ("python", "§x = 1§\ny = 2\n", "if x:", False),
        ("python", "§x = 1§\ny = 2\n", "try:", False),
        ("python", "§x = 1§\ny = 2\n", "match x:  # note", False),
        ("python", "if x:\n    §x = 1§\n", "# to do:", True),
        ("typescript", "§let a = 1;§\nb();\n", 'it("does (x", () => { // note', False),
        ("python", "§x = 1§\ny = 2\n", "else:", True),
        ("python", "§x = 1§\ny = 2\n", "x = g(", True),
        ("python", "§if x:§\n    y = 2\n", "x = 1", True),
        ("python", "print 1\n§x = 1§\n", "x = (", None),
        ("typescript", "§let a = 1;§\nb();\n", "items.map((item) => {", False),
        ("typescript", "§let a = 1;§\nb();\n", "let 1 = {", True),
        ("typescript", "§if (a) {§\n  b();\n}\n", "a();", True),
        ("ruby", "§a = 1§\n", "a = (", True),
        ("ruby", "§a = 1§\n", "if a", False),
        ("ruby", "§a = 1§\n", "end", True),
        ("perl", "§a = 1§\n", "a = (", None),
    ],
)
def test_a_break_is_what_the_parser_says_but_for_a_line_that_opens_a_block(language, text, suggestion, expected):
    assert breaks(hole_in(text, language), suggestion) is expected


def test_the_figures_count_a_hidden_suggestion_as_a_miss():
    hole = hole_in("x = §left + 1§\n")
    answers = [
        Suggestion(text="left + 1  ", confidence=0.6),
        Suggestion(text="left + (", confidence=0.15),
        Suggestion(text="", reason="unsure", confidence=0.001, withheld="left + 1"),
        Suggestion(text="", reason="blank"),
    ]
    results = [scored(hole, answer, 10 * count) for count, answer in enumerate(answers, 1)]
    figures = summary(results)["all"]
    assert (figures.shown, figures.exact, figures.breaks_syntax) == (0.5, 0.25, 0.5)
    assert (figures.similarity, figures.saved_chars) == ((1 + 7 / 8) / 4, (8 + 7) / 4)
    assert (figures.latency_p50_ms, figures.latency_p95_ms) == (25, 40)
    assert figures.exact_margin == pytest.approx((0.6994 - 0.0456) / 2, abs=0.001)  # Wilson's interval for 1 of 4
    assert summary([*results, scored(hole, Suggestion(text="", reason="error"), 1)])["all"].latency_p50_ms == 25
    assert (figures.keys_saved, curve(results)) == (None, [])


def test_the_typist_takes_what_is_right_and_counts_a_wrong_suggestion_once():
    hole = hole_in("def f():\n    §total = count(a)\n    return total§\n")
    answers = {"t": "otal = cou", "total = c": "ount(", "total = count(a)": "\n    return 0", "return t": "otal"}

    async def ask(now):
        return Suggestion(text=answers.get(now.head.strip(), ""))

    # The first suggestion ends inside a word, so it is wrong, and it stays for as long as it fits what is typed.
    typing = asyncio.run(type_hole(hole, 0.7, ask))
    assert (typing.chars, typing.keys, typing.right, typing.wrong) == (29, 26, 1, 2)
    [point] = curve([replace(scored(hole, Suggestion(text=""), 1), typing=[typing])])
    assert (point.keys_saved, point.shown_right, point.wrong_a_line) == pytest.approx((3 / 29, 1 / 3, 1))


def test_inside_auto_closed_brackets_the_users_closers_save_nothing():
    hole = auto_closed(hole_in("print(len(§items§), end='')\nx = 1\n", kind="brackets"))
    assert (hole.hidden, hole.suffix) == ("items), end='')", "))\nx = 1\n")
    answers = [Suggestion(text="items"), Suggestion(text="items), end='')", replaced="))"), Suggestion(text="")]
    results = [scored(hole, answer, 1) for answer in answers]
    assert [(one.saved_chars, one.is_exact, one.breaks_syntax) for one in results] == [
        (5, False, None),
        (13, True, False),
        (0, False, None),
    ]


def test_a_replacement_is_scored_with_the_rest_of_its_line():
    hole = hole_in("f(§a§)\n", kind="brackets")
    result = scored(hole, Suggestion(text="a).b()", replaced=")"), 1)
    assert (result.saved_chars, result.is_exact, result.breaks_syntax) == (1, False, False)


def test_the_real_model_is_measured_and_the_page_shows_code_as_text(real_folder, tmp_path):
    line = 'page.append("</pre><script>document.title = 1</script>", number_{0})\n'
    (tmp_path / "page.py").write_text("".join(map(line.format, range(12))))
    flags = ["--model", real_folder, "--context", 128, "--places", 9]
    done = foretype("eval", "page.py", *flags, cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    report = json.loads((tmp_path / "foretype-eval.json").read_text())
    assert report["is_complete"]
    assert report["summary"]["all"]["keys_saved"] > 0.4
    assert [point["min_confidence"] for point in report["curve"]] == [0.5, 0.65, 0.8]
    assert done.stdout.decode().splitlines()[-1].split()[:2] == ["all", "9"]
    assert b"/9" in done.stderr
    with chromium() as browser:
        page = browser.new_page()
        page.goto((tmp_path / "foretype-eval.html").as_uri())
        assert (page.locator("svg").count(), page.locator("script").count()) == (3, 0)
        assert "</pre><script>" in page.locator("details").text_content()


@pytest.mark.slow
def test_a_url_gets_the_same_places_and_is_scored_by_what_it_writes(project, tiny_folder, tmp_path):
    texts = [path.read_text() for path in project.iterdir()]

    def the_file_goes_on(call):
        tail = call.prompt[-300:].removeprefix("<|endoftext|>")
        return next(text[text.index(tail) + len(tail) :][:900] for text in texts if tail in text)

    with scripted(tiny_folder, api_key=("key",)) as server:
        server.reply, server.chars = the_file_goes_on, 20
        flags = ["--url", server.url, "--places", 12, "--out", tmp_path / "run.json"]
        refused = foretype("eval", project, *flags)
        assert (refused.returncode, b"Check --url-key" in refused.stderr) == (1, True)
        assert foretype("eval", project, *flags, "--url-key", "key").returncode == 0
        assert foretype("eval", project, *flags, FORETYPE_URL_KEY="key").returncode == 0  # over the first report
    assert (tmp_path / "run.html").stat().st_mode & 0o077 == 0
    report = json.loads((tmp_path / "run.json").read_text())
    assert [(one["path"], one["kind"], one["before"], one["hidden"]) for one in report["results"]] == places(
        project, 12
    )
    assert (report["summary"]["all"]["exact"], report["summary"]["all"]["breaks_syntax"]) == (1, 0)
    assert "key" not in report.values()


@pytest.mark.slow
@pytest.mark.parametrize(
    "choice", [{"text": "", "finish_reason": "error"}, {"message": {"content": "x"}, "finish_reason": "stop"}]
)
def test_a_url_that_fails_or_chats_is_not_scored_as_blank(choice, project, tiny_folder, tmp_path):
    with forwarding(tiny_folder) as upstream:
        upstream.answer = lambda body: [f"data: {json.dumps({'choices': [choice]})}\n\n".encode()]
        done = foretype("eval", project, "--url", f"http://127.0.0.1:{upstream.server_port}/v1", cwd=tmp_path)
    assert (done.returncode, len(upstream.asked), b"Traceback" in done.stderr) == (1, 1, False)


@pytest.mark.slow
def test_only_a_deadline_on_the_command_line_cuts_a_run_short_and_that_is_said(project, tiny_folder, tmp_path):
    command = ["eval", project, "--model", tiny_folder, "--places", 2]
    assert b"deadline" not in foretype(*command, cwd=tmp_path, FORETYPE_DEADLINE_MS=1).stderr
    assert b"2 of 2 requests ran into the deadline" in foretype(*command, "--deadline-ms", 1, cwd=tmp_path).stderr


def test_the_pipeline_is_sent_similar_code_from_other_files(script, tmp_path):
    (tmp_path / "shapes.py").write_text("from shapes import circumference\nshow(circumference(9))\n")
    (tmp_path / "main.py").write_text(text := "from shapes import circumference\n\nprint(circumference(2))\n")
    pipeline = PipelineTarget(script.service.code.model, Repository(tmp_path))
    asyncio.run(pipeline.ask(Hole(File("main.py", "python", text), "line", text.index("print"), len(text) - 1)))
    assert "# show(circumference(9))" in script.calls[0].prompt


def test_a_kind_that_a_language_lacks_is_given_up_before_every_file_is_read(tmp_path, monkeypatch):
    for number in range(300):
        (tmp_path / f"{number}.rb").write_text("x = 1\nputs(value)\n")
    read = []
    monkeypatch.setattr(repository, "read_source", lambda path: read.append(path) or path.read_text())
    assert len(Repository(tmp_path).holes(8, 0)) == 8
    assert 0 < len(read) < 150


@pytest.mark.slow
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_an_interrupted_run_keeps_what_it_has_and_any_earlier_report(number, project, script, tmp_path):
    command = [FORETYPE, "eval", project, "--url", script.url, "--out", tmp_path]
    options = {"stderr": subprocess.DEVNULL, "preexec_fn": lambda: signal.signal(signal.SIGHUP, signal.SIG_DFL)}
    for done, name in ((3, "foretype-eval.json"), (2, "foretype-eval.partial.json")):
        script.every_call.clear()
        script.reply = lambda call, done=done: setattr(call, "delay_s", 600 * (len(script.calls) > done)) or "x"
        with subprocess.Popen(command, **options) as process:
            wait_until(lambda done=done: len(script.calls) > done)
            process.send_signal(number)
        report = json.loads((tmp_path / name).read_text())
        assert (process.returncode, report["is_complete"], len(report["results"])) == (128 + number, False, done)
    assert len(json.loads((tmp_path / "foretype-eval.json").read_text())["results"]) == 3


@pytest.mark.slow
def test_a_failed_write_leaves_the_earlier_report_whole(project, script, tmp_path):
    (out := tmp_path / "out").mkdir()
    command = [FORETYPE, "eval", project, "--url", script.url, "--out", out, "--places"]
    subprocess.run([*command, "2"], check=True)
    before = {path: path.read_bytes() for path in out.iterdir()}
    limited = subprocess.run(
        [*command, "3"], preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (500, 500)), capture_output=True
    )
    assert (limited.returncode, {path: path.read_bytes() for path in out.iterdir()}) == (1, before)


@pytest.mark.slow
def test_a_429_is_retried(project, tiny_folder, tmp_path):
    with forwarding(tiny_folder) as upstream:
        upstream.answer = lambda _: 429 if len(upstream.asked) in (1, 3) else stream("x")
        url = f"http://127.0.0.1:{upstream.server_port}"
        assert foretype("eval", project, "--url", url, "--places", 2, "--out", tmp_path).returncode == 0
    assert [one["reason"] for one in json.loads((tmp_path / "foretype-eval.json").read_text())["results"]] == [None] * 2


@pytest.mark.slow
def test_humaneval_is_scored_by_its_line_and_nothing_is_run(script, tmp_path):
    task = {"prompt": "def f(path):\n", "suffix": "    return 1\n", "test": "open('ran', 'w')"}
    lines = [task | {"task_id": name, "canonical_solution": f"    open('{name}', 'w')\n"} for name in ("ran", "other")]
    (tmp_path / "set.JSONL.gz").write_bytes(gzip.compress("\n".join(map(json.dumps, lines)).encode()))
    script.reply = "    open('ran', 'w')\n    return 1\n"
    assert foretype("eval", "set.JSONL.gz", "--url", script.url, cwd=tmp_path).returncode == 0
    results = json.loads((tmp_path / "foretype-eval.json").read_text())["results"]
    assert [(one["path"], one["is_exact"]) for one in results] == [("ran", True), ("other", False)]
    assert not (tmp_path / "ran").exists()


def test_the_published_humaneval_set_is_read_whole():
    holes = read_humaneval(shared("data/HumanEval-SingleLineInfilling.jsonl.gz"), None, 0)
    assert len(holes) == 1033
    assert all(breaks(hole, hole.hidden) is False for hole in holes)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("arguments", "cure"),
    [
        (["nowhere"], "does not exist"),
        (["empty"], "no code"),
        (["bad.jsonl"], "Line 2 of"),
        (["cut.jsonl.gz"], "Download it again"),
        (["project", "--places", "0"], "1 or more"),
        (["project", "--out", "nowhere/report"], "Give --out"),
        (["project", "--out", "nowhere/"], "Give --out"),
        (["empty.jsonl"], "is empty"),
        (["project", "--url-key", "key"], "needs --url"),
        (["project", "--url", "http://"], "not a URL"),
        (["project", "--url", "http://:secret@localhost"], "not a URL"),
        (["project", "--url", "localhost", "--model", "other"], "--url-model"),
        (["project", "--url", "localhost", "--top-k", "3"], "no --top-k"),
        (["project", "--out", "package"], "not an earlier report"),
    ],
)
def test_bad_input_is_refused_before_any_model_is_loaded(arguments, cure, project, tmp_path):
    (tmp_path / "empty").mkdir()
    (tmp_path / "empty/cells.ipynb").write_text('{\n "cells": [call(this)]\n}')
    (tmp_path / "package.json").write_text('{"measure": "foretype eval ."}')
    (tmp_path / "empty.jsonl").touch()
    (tmp_path / "bad.jsonl").write_text('\n{"task_id": 1}')
    (tmp_path / "cut.jsonl.gz").write_bytes(gzip.compress(b"{}")[:-6])
    done = foretype("eval", *arguments, cwd=tmp_path, FORETYPE_MODEL=tmp_path / "absent")
    assert done.returncode
    assert cure in done.stderr.decode()
    assert b"Traceback" not in done.stderr
