"""Chat on a selection, through the real language server and a scripted chat model."""

import re

import pytest

from foretype.client.records import records_folder

from support.commands import wait_until
from support.editor import CANCELLED, Editor, replaced
from support.repositories import write
from support.scripted_model import scripted
from support.tiny_models import GLM_TOKENS, save_with_controls

TEXT = "class A:\n    def f(self):\n        return '😀'\n\n    x = 1\n"
METHOD = {"start": {"line": 1, "character": 6}, "end": {"line": 4, "character": 0}}
REPLY = "Sure:\n```python\ndef f(self):\n  if self:\n    return 1\n```\nDone."
CHANGED = "class A:\n    def f(self):\n        if self:\n            return 1\n\n    x = 1\n"


@pytest.fixture
def model(chat_server, tmp_path):
    chat_server.every_call.clear()
    chat_server.reply, chat_server.delay_s, chat_server.editor.answers = REPLY, 0, {}
    with chat_server.editor.workspace(tmp_path):
        yield chat_server


def send(buffer, task, instruction="", **more):
    params = {"task": task, "instruction": instruction, "textDocument": {"uri": buffer.uri}, "range": METHOD}
    return buffer.editor.send("foretype/chat", params | more)


def failure(answer):
    return answer.result(60)["error"]["message"]


def actions(buffer, place=METHOD, **context):
    params = {"textDocument": {"uri": buffer.uri}, "range": place, "context": context}
    return {action["title"]: action["command"] for action in buffer.editor.call("textDocument/codeAction", params)}


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_a_rewrite_streams_and_keeps_the_files_indentation_and_line_ends(newline, model):
    buffer = model.editor.open(TEXT.replace("\n", newline))
    change = send(buffer, "rewrite", "Use an if", partialResultToken="t").result(60)["result"]["change"]
    assert replaced(buffer.text, change["range"], change["text"]) == CHANGED.replace("\n", newline)
    assert (change["textDocument"]["version"], change["warning"]) == (1, "")
    assert "-        return '😀'\n+        if self:" in change["diff"]
    assert "".join(one["value"]["text"] for one in model.editor.said("$/progress") if one["token"] == "t") == REPLY
    assert "```python\ndef f(self):\n    return '😀'\n```" in model.calls[0].prompt
    assert "Use an if" in model.calls[0].prompt


def test_a_doubtful_change_warns_and_a_broken_cut_or_moved_one_is_refused(model):
    buffer = model.editor.open(TEXT)
    assert "more than add a comment" in send(buffer, "document").result(60)["result"]["change"]["warning"]
    model.reply = "def f(self:\n    pass"
    assert "syntax error" in failure(send(buffer, "fix", "Bad"))
    model.reply = "x = 1\n" * 5000
    assert "cut off" in failure(send(buffer, "fix", "Bad"))
    model.reply, model.delay_s = REPLY, 60
    answer = send(buffer, "rewrite", "Shorter")
    wait_until(lambda: len(model.calls) == 4)
    buffer.before, buffer.after = "", TEXT
    buffer.type("# top\n")
    model.editor.call("checkStatus")
    model.hurry()
    assert "has changed" in failure(answer)


def test_cancelling_stops_the_model(model):
    model.delay_s = 60
    answer = send(model.editor.open(TEXT), "explain")
    wait_until(lambda: model.calls)
    model.editor.notify("$/cancelRequest", {"id": answer.id})
    assert answer.result(60)["error"]["code"] == CANCELLED
    wait_until(lambda: model.calls[0].state == "stopped")


def test_named_files_are_read_but_secret_ones_and_those_outside_never(model, tmp_path, tmp_path_factory):
    write(tmp_path, {"lib/a b.py": "on_disk = 1\n", ".env": "KEY=1", "mine.py": "x", ".foretypeignore": "mine.py"})
    (outside := tmp_path_factory.mktemp("outside") / "out.py").write_text("outside = 1")
    (tmp_path / "link.py").symlink_to(outside)
    buffer, _ = model.editor.open(TEXT), model.editor.open("unsaved = 1\n", "lib/open.py")
    history = [{"role": "user", "text": "Earlier"}, {"role": "assistant", "text": "Yes"}]
    question = f'Is @app.route in @"lib/a b.py", @{outside} or @open.py?'
    assert send(buffer, "ask", question, history=history).result(60)["result"]["sources"] == [
        "lib/a b.py",
        "lib/open.py",
        "app.py",
    ]
    assert all(text in model.calls[0].prompt for text in ("Earlier", "on_disk = 1", "unsaved = 1", "def f", question))
    for name in (".env", "mine.py", "link.py"):
        assert "never sent" in failure(send(buffer, "ask", f"What is in @{name}?"))
    secret = model.editor.open(TEXT, "mine.py")
    assert ("never sent" in failure(send(secret, "explain")), actions(secret), len(model.calls)) == (True, {}, 1)


def test_the_actions_depend_on_the_selection_and_the_diagnostics(model):
    buffer, cursor = model.editor.open("# Make it a list\nx = 1\n"), dict.fromkeys(("start", "end"), METHOD["start"])
    assert actions(buffer, cursor) == {}
    fixes = actions(buffer, cursor, diagnostics=[{"range": METHOD, "message": "Bad\nname"}, {"message": 3}])
    assert [(title, one["arguments"][0]["instruction"]) for title, one in fixes.items()] == [
        ("Foretype: Fix: Bad name", "Bad\nname")
    ]
    whole = METHOD | {"start": {"line": 0, "character": 0}}
    assert [one["arguments"][0]["task"] for one in actions(buffer, whole).values()] == [
        "explain",
        "document",
        "test",
        "rewrite",
    ]
    assert actions(buffer, whole, only=["source"]) == {}


@pytest.mark.parametrize("choice", [{"title": "Apply"}, {"title": "Discard"}, None, "moved"])
def test_a_plain_client_sees_the_diff_and_gets_the_edit_only_if_it_agrees(choice, model):
    editor, buffer = model.editor, model.editor.open(TEXT)

    def answer(_):
        if choice == "moved":
            buffer.type("#")
        return {"title": "Apply"} if choice == "moved" else choice

    editor.answers["window/showMessageRequest"] = answer
    editor.call("workspace/executeCommand", actions(buffer)["Foretype: Write the doc comment"])
    editor.wait_idle()
    assert "+        if self:" in editor.messages("window/showMessageRequest")[0]
    edits = [change for params in editor.said("workspace/applyEdit") for change in params["edit"]["documentChanges"]]
    results = [
        (one["textDocument"]["version"], replaced(TEXT, one["edits"][0]["range"], one["edits"][0]["newText"]))
        for one in edits
    ]
    assert results == [(1, CHANGED)] * (choice == {"title": "Apply"})
    assert any("has changed" in message for message in editor.messages()) == (choice == "moved")


def test_a_plain_client_can_cancel_the_progress(model):
    model.delay_s, editor = 60, model.editor
    editor.call("workspace/executeCommand", actions(editor.open(TEXT))["Foretype: Explain"])
    wait_until(lambda: model.calls and any(one["value"].get("cancellable") for one in editor.said("$/progress")))
    [token] = [one["token"] for one in editor.said("$/progress") if one["value"].get("cancellable")]
    editor.notify("window/workDoneProgress/cancel", {"token": token})
    wait_until(lambda: model.calls[0].state == "stopped")


def test_with_no_chat_model_the_action_says_how_to_set_one(editor):
    assert "chat_model = " in failure(send(editor.open(TEXT), "explain"))


def test_codegeex4_gets_its_own_prompts(tmp_path):
    folder = save_with_controls(tmp_path / "model", GLM_TOKENS, max_position_embeddings=2048)
    with scripted(folder, chat_template="codegeex4") as script, Editor("--server", script.url, root=tmp_path) as editor:
        script.reply = "```python\nassert f()\n```"
        assert send(editor.open(TEXT), "test").result(60)["result"]["text"] == "assert f()\n"
    assert "named CodeGeeX" in script.calls[0].prompt
    assert script.calls[0].prompt.endswith("corner cases. Output only the code.\ndef f(self):\n    return '😀'\n")


@pytest.mark.usefixtures("own_servers")
def test_an_editors_server_loads_the_chat_model_on_first_use(tiny_folder, instruct_folder, tmp_path):
    settings = (
        f"model = '{tiny_folder}'\nchat_model = '{instruct_folder}'\nedit_model = '{tiny_folder}'\nmax_tokens = 24\n"
    )
    write(tmp_path, {"config.toml": settings})
    with Editor("--config", str(tmp_path / "config.toml"), root=tmp_path) as editor:
        editor.wait_ready()
        log, buffer = records_folder() / "server.log", editor.open(TEXT)
        assert instruct_folder.name not in log.read_text()
        assert send(buffer, "explain", partialResultToken="t").result(300)["result"]["text"].strip()
        assert any("Loading" in one["value"].get("status", "") for one in editor.said("$/progress"))
        assert f"chat model {instruct_folder.name}" in log.read_text()
        buffer.type("y = 2\n")
        assert editor.call("textDocument/copilotInlineEdit", buffer.at_cursor) == {"edits": []}
        assert "neither Sweep nor Zeta 2" in editor.messages()[0]


def test_with_no_selection_an_action_takes_the_function_but_a_fix_only_its_line(model):
    def cursor(line):
        return {side: {"line": line, "character": 5} for side in ("start", "end")}

    buffer = model.editor.open(TEXT)
    assert actions(buffer, cursor(2), triggerKind=2) == actions(buffer, cursor(4), triggerKind=1) == {}
    [task] = actions(buffer, cursor(2), triggerKind=1)["Foretype: Write the doc comment"]["arguments"]
    change = model.editor.call("foretype/chat", task)["change"]
    assert replaced(TEXT, change["range"], change["text"]) == CHANGED
    assert "put the cursor in a function" in failure(send(buffer, "explain", range=cursor(4)))
    send(buffer, "fix", "Bad", range=cursor(2)).result(60)
    assert "def f" not in model.calls[-1].prompt


def test_each_listed_file_is_read_by_its_mention_and_no_excluded_one_is_listed(model, tmp_path, tmp_path_factory):
    offered = ["README.md", "a b.py", "src/[id].ts", "src/café.py", "twin.py"]
    hidden = [".env", "db-secrets.yaml", "private.py", "logo.png", 'say "hi".py', "node_modules/a.js"]
    write(tmp_path, {name: f"text of {name}" for name in offered + hidden} | {".foretypeignore": "private.py"})
    write(tmp_path, {"huge.py": "#" * (2 << 20)})
    write(other := tmp_path_factory.mktemp("other"), {"twin.py": "text of the other twin"})
    folders = [{"uri": other.as_uri()}]
    model.editor.notify("workspace/didChangeWorkspaceFolders", {"event": {"added": folders}})
    files = model.editor.call("foretype/files")["files"]
    for file in files:
        model.editor.call("foretype/chat", {"task": "ask", "instruction": f"See {file['mention']} please"})
    model.editor.notify("workspace/didChangeWorkspaceFolders", {"event": {"removed": folders}})
    read = [re.search("text of (.*)", call.prompt)[1] for call in model.calls]
    assert sorted(read) == sorted([*offered, "the other twin"])
    assert {"name": "a b.py", "mention": '@"a b.py"'} in files
