import os
import subprocess
import sys
import time
from functools import partial

import pytest

from foretype.server.guards.access import EditorTokenGuard

from support.cleanup import TRIM_CASES, TRIM_CASES_2
from support.commands import FORETYPE, wait_until
from support.editor import CANCELLED, Buffer, Editor, ObservedEditor, open_notebook, position_after, replaced
from support.engines import served
from support.scripted_model import scripted
from support.tiny_models import stdlib

INLINE = "textDocument/inlineCompletion"


@pytest.mark.parametrize("cases", [TRIM_CASES, TRIM_CASES_2], ids=["first", "second"])
def test_every_trim_case_holds_from_the_editors_side(cases, editor, script):
    results = {}
    for case in cases:
        script.reply = case["model_output"]
        buffer = editor.open(case["prefix"] + "§" + case["suffix"], case.get("file", "case"), case["language"])
        results[case["id"]] = buffer.accepted(kind=1)
    assert results == {case["id"]: case["expected_document"] for case in cases}


def test_it_names_itself_and_ends_when_told(script, tmp_path):
    with Editor("--server", script.url, root=tmp_path, program=(FORETYPE, "lsp")) as editor:
        assert editor.server["serverInfo"]["name"] == "foretype"
        assert "inlineCompletionProvider" in editor.server["capabilities"]
        assert "completionProvider" not in editor.server["capabilities"]
        assert editor.call("shutdown") is None
        editor.notify("exit")
        assert editor.process.wait(60) == 0


def test_it_ends_when_the_editor_vanishes_in_mid_request(script, tmp_path):
    script.reply, script.delay_s = "a" * 300, 1
    with Editor("--server", script.url, root=tmp_path) as editor:
        editor.open("x = §").ask()
        wait_until(lambda: script.calls)
        editor.process.stdin.close()
        editor.process.wait(60)
    wait_until(lambda: script.calls[0].state == "stopped")


@pytest.mark.usefixtures("whole_lines")
def test_it_imports_no_model_library(script, tmp_path):
    script.reply = "1"
    with Editor("--server", script.url, root=tmp_path, PYTHONPROFILEIMPORTTIME=1) as editor:
        assert editor.open("x = §").texts() == ["1"]
        imported = {line.split("|")[-1].strip().split(".")[0] for line in editor.log.splitlines()}
    assert "pygls" in imported
    assert not imported & {"torch", "transformers", "numpy", "fastapi"}


def test_stray_output_cannot_reach_the_protocol(script, tmp_path):
    noisy = (
        "import os; from foretype.cli.main import lsp_main; from foretype.lsp.status import StatusReporter as R;"
        "R.empty = lambda *_: (print('python', end='', flush=True), os.write(1, b'native')); lsp_main()"
    )
    with Editor("--server", script.url, root=tmp_path, program=(sys.executable, "-c", noisy)) as editor:
        assert editor.open("x = §").items() == []
        assert "pythonnative" in editor.log


def test_a_file_that_is_not_open_is_not_read(editor, script, tmp_path):
    (tmp_path / "closed.py").write_text("x = ")
    script.reply = "1"
    assert Buffer(editor, (tmp_path / "closed.py").as_uri(), "x = §").items() == []
    buffer = editor.open("x = §")
    editor.notify("textDocument/didClose", {"textDocument": {"uri": buffer.uri}})
    assert buffer.items() == []
    assert script.every_call == []


@pytest.mark.usefixtures("whole_lines")
def test_requests_of_odd_shapes_are_all_answered(editor, script):
    script.reply = "th"
    buffer = editor.open("os.pa§", "untitled:Untitled-1", "python")
    pair = [position_after("os."), position_after("os.pa")]
    for more in (
        {},
        {"context": None},
        {"context": []},
        {"context": {"triggerKind": 0}},
        {"context": {"selectedCompletionInfo": {"range": 3}}},
        {"formattingOptions": {"tabSize": 0}},
        {"position": {"line": 0, "character": 6}},
        {"position": {"line": 9, "character": 0}},
    ):
        [item] = editor.call(INLINE, buffer.at_cursor | more)["items"]
        assert replaced(buffer.text, item["range"], item["insertText"]) == "os.path"
    assert buffer.accepted(context={"selectedCompletionInfo": {"range": pair, "text": "pa"}}) == "os.path"
    for params in (
        None,
        [],
        7,
        {"textDocument": {"uri": "secret-name"}},
        buffer.at_cursor | {"position": {"line": -1}},
    ):
        error = editor.send(INLINE, params).result(60)["error"]
        assert (error["code"], "secret" in repr(error)) == (-32602, False)
    assert editor.send("textDocument/hover", {}).result(60)["error"]["code"] == -32601
    assert editor.messages() == []


@pytest.mark.usefixtures("whole_lines")
def test_a_request_for_an_older_version_gets_nothing(editor, script):
    script.reply = "1"
    buffer = editor.open("x =§")
    buffer.type(" ")
    assert buffer.texts(textDocument={"uri": buffer.uri, "version": 1}) == []
    assert buffer.texts(textDocument={"uri": buffer.uri, "version": 2}) == ["1"]


@pytest.mark.usefixtures("whole_lines")
def test_half_an_emoji_in_a_file_is_survived(editor, script):
    script.reply = "1"
    editor.open("total = '\udc00'\ntotal_b = total\n", "other.py").type("#")
    assert editor.open("total = '\ud83d'; b = §").accepted() == "total = '\ud83d'; b = 1"


@pytest.mark.parametrize("how", ["edit", "cancel", "close"])
def test_stale_work_stops_down_to_the_backend(how, editor, script):
    script.reply, script.delay_s = "a + " * 90, 0.5
    buffer = editor.open("x = §")
    answer = buffer.ask()
    wait_until(lambda: script.calls)
    {
        "edit": partial(buffer.type, "b"),
        "cancel": partial(editor.notify, "$/cancelRequest", {"id": answer.id}),
        "close": partial(editor.notify, "textDocument/didClose", {"textDocument": {"uri": buffer.uri}}),
    }[how]()
    assert answer.result(60)["error"]["code"] == CANCELLED
    wait_until(lambda: script.calls[0].state == "stopped")


def test_an_edit_stops_a_real_engine_in_the_middle_of_a_prompt(tiny_model, tmp_path):
    with served(tiny_model, chunk_tokens=2) as server, Editor("--server", server.url, root=tmp_path) as editor:
        server.runner.after_step = lambda _: time.sleep(0.05)
        buffer = editor.open(stdlib("shutil.py")[:700] + "\nx = §")
        answer = buffer.ask()
        wait_until(lambda: server.runner.steps)
        buffer.type("1")
        assert answer.result(60)["error"]["code"] == CANCELLED
        wait_until(lambda: server.service.code.model.occupancy()[0] == 0)
        steps = len(server.runner.steps)
        # Any work that was left would share the steps of this request, or come before it.
        server.http.post("/v1/completions", json={"prompt": [1], "max_tokens": 1}).raise_for_status()
        assert [[list(feed.tokens) for feed in feeds] for feeds in server.runner.steps[steps:]] == [[[1]]]
        assert steps < 60


def test_typing_along_and_back_asks_the_model_nothing(editor, script):
    script.reply = lambda call: "total = add(a, 'b')\n    return total\n" if call.prompt.endswith(":\n    ") else ""
    buffer = editor.open("def f(a):\r\n    §\r\n")
    [whole] = buffer.texts()
    for count, character in enumerate(whole[:-1], 1):
        buffer.type(character.replace("\n", "\r\n"))
        assert buffer.texts() == [whole[count:]]
    buffer.type("", erase=3)
    assert buffer.texts() == [whole[-4:]]
    assert [call.prompt.removeprefix("def f(a):\n    ") for call in script.calls] == ["", whole]  # and the prefetch
    buffer.type("x")
    assert buffer.texts() == []


def test_typing_along_allows_for_brackets_that_the_editor_closes(editor, script):
    script.reply = lambda call: "print('hi')" if call.prompt.endswith("\n") else ""
    buffer = editor.open("x = 1\n§\n")
    assert buffer.texts() == ["print('hi')"]
    buffer.type("print(", ")")
    assert buffer.texts() == ["'hi'"]
    buffer.type("'", "'")
    assert buffer.accepted() == "x = 1\nprint('hi')\n"


@pytest.mark.usefixtures("whole_lines")
def test_a_remembered_suggestion_is_not_offered_where_the_text_differs(editor, script):
    script.reply = "len(a)"
    buffer = editor.open("x = §\n")
    assert buffer.texts() == ["len(a)"]
    script.reply = "2"
    buffer.type("", " + 1")
    assert buffer.texts() == ["2"]


@pytest.mark.parametrize("delay_s", [0, 0.1])
@pytest.mark.usefixtures("whole_lines")
def test_the_next_suggestion_is_prefetched(delay_s, editor, script):
    script.reply, script.delay_s = lambda call: {"a = ": "1\n", "a = 1": "\nb = a + 1\n"}.get(call.prompt, ""), delay_s
    buffer = editor.open("a = §\n")
    assert buffer.texts() == ["1"]
    wait_until(lambda: len(script.calls) == 2)
    buffer.type("1")
    editor.notify("foretype/cursor", buffer.at_cursor)
    assert buffer.texts() == ["\nb = a + 1"]
    assert [call.prompt for call in script.calls].count("a = 1") == 1


@pytest.mark.usefixtures("whole_lines")
def test_typing_something_else_stops_the_prefetch(editor, script):
    script.reply, script.delay_s = lambda call: "1" if call.prompt == "a = " else " + b" * 90, 0.2
    buffer = editor.open("a = §\n")
    assert buffer.texts() == ["1"]
    wait_until(lambda: len(script.calls) == 2)
    buffer.type("2")
    wait_until(lambda: script.calls[1].state == "stopped")
    assert len(script.calls[1].written) < 60


def test_opening_a_file_and_moving_in_it_warm_the_real_cache(tiny_model, tmp_path):
    lines = [f"value_{row} = {row}\n" for row in range(600)]
    with served(tiny_model, max_tokens=4) as server, Editor("--server", server.url, root=tmp_path) as editor:

        def work_after_warming(buffer):
            wait_until(lambda: any(feed.outputs for feeds in server.runner.steps for feed in feeds))
            assert server.runner.tokens_fed > 200
            server.runner.steps.clear()
            buffer.items()
            return server.runner.tokens_fed

        buffer = editor.open("".join(lines) + "print(§)")
        assert work_after_warming(buffer) < 20
        server.runner.steps.clear()
        buffer.before, buffer.after = "".join(lines[:300]) + "value_300", ""
        editor.notify("foretype/cursor", buffer.at_cursor)
        assert work_after_warming(buffer) < 40


def test_asking_by_hand_gives_distinct_alternatives_the_greedy_one_first(editor, script):
    script.reply = lambda call: ["one", "two", "one"][call.sampling.choice]
    assert editor.open("f(§)").texts(kind=1) == ["one", "two"]
    assert [call.sampling.temperature > 0 for call in script.calls].count(True) == 2


def test_a_slow_block_is_offered_as_the_whole_lines_that_there_are(editor, script):
    script.reply, script.delay_s = "".join(f"step_{n}()\n    " for n in range(25)), 0.1
    [text] = editor.open("def f():\n    §\n").texts()
    assert script.reply.startswith(text + "\n")
    assert text.count("\n") < 20


def test_a_notebooks_cells_follow_its_edits(editor, script):
    first, last = open_notebook(editor, "a = 1", "print(§)")
    note, code = (f"{first.uri}{name}" for name in ("note", "code"))
    opened = [
        {"uri": note, "languageId": "markdown", "text": "Prose"},
        {"uri": code, "languageId": "python", "text": "b"},
    ]
    structure = {
        "array": {"start": 0, "deleteCount": 1, "cells": [{"document": note}, {"document": code}]},
        "didOpen": opened,
        "didClose": [{"uri": first.uri}],
    }
    edit = {"range": {"start": position_after("b"), "end": position_after("b")}, "text": " = 2"}
    change = {"cells": {"structure": structure, "textContent": [{"document": {"uri": code}, "changes": [edit]}]}}
    notebook = {"uri": f"{editor.root.as_uri()}/rain.ipynb", "version": 2}
    editor.notify("notebookDocument/didChange", {"notebookDocument": notebook, "change": change})
    last.items()
    assert script.calls[-1].prompt == "b = 2\n\nprint("


def test_the_prompts_start_holds_while_the_user_types(editor, script):
    walls = editor.open("".join(f"colour_{n} = paint(wall_{n})\n" for n in range(50)) + "§", "walls.py")
    walls.type("dry()")
    buffer = editor.open("colour_1 = paint(wall_1)\n§")
    for line in ("wall_40 = colour_40\n", "paint(wall_41, colour_42, wall_43)\n", "from shapes import area"):
        for character in line:
            buffer.type(character)
            buffer.items()
    starts = {call.prompt.partition("# Path: app.py")[0] for call in script.calls}
    assert len(starts) == 1
    assert starts.pop().startswith("# Path: walls.py\n# colour_")


def test_snippets_follow_the_disk_and_a_notebooks_first_cell(editor, script, tmp_path):
    (tmp_path / "lib.py").write_text("from lib import go\ngo(old)\n")
    _, cell = open_notebook(editor, "from lib import go", "go(§)")

    def heading():
        cell.items(kind=1)
        return script.calls[-1].prompt.partition("\nfrom lib")[0]

    wait_until(lambda: "go(old)" in heading())
    (tmp_path / "lib.py").write_text("from lib import go\ngo(new)\n")
    assert "go(new)" in heading()
    (tmp_path / ".foretypeignore").write_text("lib.py")
    assert heading() == "from lib import go\n\ngo("


def test_an_edit_far_above_ends_what_was_remembered(editor, script):
    script.reply = lambda call: call.prompt[6:9]
    buffer = editor.open(
        "def f(old):\n" + "".join(f"    step_{n} = 'a long line of filler'\n" for n in range(40)) + "    return §"
    )
    assert buffer.texts() == ["old"]
    edit = {"range": {"start": position_after("def f("), "end": position_after("def f(old")}, "text": "new"}
    editor.notify("textDocument/didChange", {"textDocument": {"uri": buffer.uri}, "contentChanges": [edit]})
    assert buffer.texts() == ["new"]


def test_a_key_or_a_secret_under_an_odd_name_is_not_sent(editor, script):
    for name, text in (("deploy", "-----BEGIN OPENSSH PRIVATE KEY-----\n"), (f"{editor.root.as_uri()}/C#/.env", "A=")):
        assert editor.open(text + "§", name).items() == []
    editor.wait_idle()
    assert script.every_call == []
    editor.open("A=§")
    editor.wait_idle()
    assert len(script.every_call) == 1  # The same wait does see the warm-up of an ordinary file.


def test_a_client_can_keep_opened_files_from_the_server(script, tmp_path):
    options = {"initializationOptions": {"warmOnOpen": False}}
    with ObservedEditor("--server", script.url, root=tmp_path, initialize=options) as editor:
        editor.wait_ready()
        editor.open("passwords", "notes.txt")
        editor.wait_idle()
        assert script.every_call == []


def test_copilots_plugins_hear_of_a_failure_in_their_own_terms(script, tmp_path):
    script.service.has_crashed, options = True, {"editorPluginInfo": {"name": "copilot.vim"}}
    with Editor("--server", script.url, root=tmp_path, initialize={"initializationOptions": options}) as editor:
        assert editor.open("x = §").items() == []
        [message] = editor.messages("window/showMessageRequest")
        assert editor.said("didChangeStatus")[-1]["kind"] == "Error"
        assert editor.call("checkStatus")["message"] in message
        assert editor.messages() == []


def test_the_menu_is_opt_in_and_replaces_the_word_being_typed(script, tmp_path):
    script.reply = "th.join(a, b))"
    with Editor("--server", script.url, "--menu", root=tmp_path) as editor:
        assert "completionProvider" in editor.server["capabilities"]
        buffer = editor.open("print('😀', os.pa§)")
        [item] = editor.call("textDocument/completion", buffer.at_cursor)["items"]
    assert item["label"] == item["filterText"] == "path.join(a, b)"
    assert replaced(buffer.text, *item["textEdit"].values()) == "print('😀', os.path.join(a, b))"


def test_it_stands_in_for_copilots_language_server(editor, script):
    script.reply = lambda call: f"\n    return {call.sampling.choice}"
    assert editor.call("checkStatus", {"options": {"localChecksOnly": True}}) == {"status": "OK", "user": "local"}
    buffer = editor.open("def f():§\n")
    doc = {"uri": buffer.uri, "version": 1, "position": position_after("def f():"), "tabSize": 4, "insertSpaces": False}
    [one] = editor.call("getCompletions", {"doc": doc})["completions"]
    assert (one["text"], one["displayText"]) == ("def f():\n\treturn 0", "\n\treturn 0")
    assert (one["range"]["start"], one["position"]) == (position_after(""), doc["position"])
    assert len(editor.call("getCompletionsCycling", {"doc": doc})["completions"]) == 3
    for method in ("textDocument/didFocus", "textDocument/didShowCompletion", "workspace/didChangeConfiguration"):
        editor.notify(method, {})
    assert [editor.call(method, {"uuid": one["uuid"]}) for method in ("notifyShown", "notifyAccepted")] == ["OK"] * 2
    assert editor.call("signInInitiate", {})["status"] == "AlreadySignedIn"
    assert editor.call("workspace/executeCommand", buffer.items()[0]["command"]) is None
    assert editor.messages() == []


@pytest.mark.slow
def test_an_absent_server_is_one_notice_and_is_found_when_it_comes(tiny_folder, tmp_path):
    with scripted(tiny_folder) as gone:
        pass
    with Editor("--server", gone.url, root=tmp_path) as editor:
        buffer = editor.open("x = §")
        assert [buffer.items() for _ in range(20)] == [[]] * 20
        with scripted(tiny_folder, port=int(gone.url.rpartition(":")[2])) as script:
            script.reply = "one"
            wait_until(buffer.items)
        [message] = editor.messages()
    assert f"Cannot reach the server at {gone.url}" in message
    assert "foretype serve" in message


@pytest.mark.slow
def test_the_key_is_sent_and_a_wrong_one_is_named(tiny_folder, tmp_path):
    with scripted(tiny_folder, guard=lambda app: EditorTokenGuard(app, "right")) as script:
        script.reply = "one"
        proxy = "http://127.0.0.1:1"
        with Editor(
            root=tmp_path, FORETYPE_SERVER=f"{script.url}/v1/", FORETYPE_API_KEY="right", ALL_PROXY=proxy
        ) as editor:
            assert editor.open("x = §").texts() == ["one"]
        with Editor("--server", script.url, "--api-key", "wrong", root=tmp_path) as editor:
            assert editor.open("x = §").texts() == []
            [message] = editor.messages()
            assert message.startswith(f"Foretype: The server at {script.url} refused the key from --api-key.")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("settings", "cure"),
    [
        ("sever = 'x'", "Did you mean server?"),
        ("server = 'ftp://x'", "http://host:8978"),
        ("server = '{url}/wrong'", "must name a Foretype server"),
        ("server = '{url}'\napi_key = 'sécret'", "Copy it again"),
        ("api_key = [['sécret']]", "api_key in"),
    ],
)
def test_a_bad_setting_is_a_message_in_the_editor_until_it_is_mended(settings, cure, script, tmp_path):
    config, script.reply = tmp_path / "config.toml", "one"
    config.write_text(settings.format(url=script.url))
    with Editor(root=tmp_path, FORETYPE_CONFIG=config) as editor:
        buffer = editor.open("x = §")
        assert buffer.items() == []
        config.write_text(f"server = '{script.url}'")
        wait_until(buffer.items)
        [message] = editor.messages()
    assert cure in message
    assert "sécret" not in message


@pytest.mark.slow
@pytest.mark.parametrize(
    "editor_name", ["vscode", "neovim", "vim", "emacs", "helix", "sublime", "jetbrains", "VS Code"]
)
def test_setup_prints_the_whole_path_of_the_language_server(editor_name):
    environment = {"PATH": os.defpath, "XDG_CONFIG_HOME": os.environ["XDG_CONFIG_HOME"]}
    printed = subprocess.run([FORETYPE, "setup", editor_name], capture_output=True, text=True, env=environment)
    assert f'"{FORETYPE}-lsp"' in printed.stdout
    assert "PROGRAM" not in printed.stdout


def test_setup_names_the_nearest_editor():
    assert (
        "Did you mean neovim?" in subprocess.run([FORETYPE, "setup", "neovin"], capture_output=True, text=True).stderr
    )
