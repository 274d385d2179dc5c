"""Which files the language server answers in, and what it tells the editor about the others."""

import os
from pathlib import PureWindowsPath

import pytest

from foretype.lsp.uris import path_text

from support.editor import ObservedEditor
from support.repositories import git, repository, write


def test_a_file_that_git_ignores_is_answered_only_when_asked(editor, script, tmp_path):
    repository(tmp_path, {".gitignore": "local.py", "local.py": ""})
    script.reply, buffer = "1", editor.open("x = §\n", "local.py")
    doc = {"doc": {"uri": buffer.uri, **buffer.at_cursor}}
    editor.notify("foretype/cursor", buffer.at_cursor)
    assert buffer.texts() == editor.call("getCompletions", doc)["completions"] == []
    assert "Git ignores" in editor.messages("window/logMessage")[-1]
    editor.wait_idle()
    assert script.every_call == []

    assert buffer.texts(kind=1) == ["1"]
    assert len(editor.call("getCompletionsCycling", doc)["completions"]) == 1
    editor.wait_idle()
    assert {call.prompt for call in script.every_call} == {"x = "}  # Nothing was prefetched.
    assert buffer.texts() == []

    git(tmp_path, "add", "--force", "local.py")
    assert buffer.texts() == ["1"]


def test_a_file_that_git_ignores_is_not_context_even_after_it_was_answered(editor, script, tmp_path):
    repository(tmp_path, {".gitignore": "local.py", "local.py": ""})
    script.reply = "1"
    local = editor.open("def marker(total): pass\ntotal =§", "local.py")
    local.type(" ")
    assert local.texts(kind=1) == ["1"]
    editor.open("x = §").items(kind=1)
    assert "marker" not in script.calls[-1].prompt
    git(tmp_path, "add", "--force", "local.py")
    editor.open("x = §", "other.py").items(kind=1)
    assert "marker" in script.calls[-1].prompt


def test_asking_does_not_lift_our_own_rules_or_a_secrets(editor, script, tmp_path):
    repository(tmp_path, {".gitignore": "*", ".foretypeignore": "private.py"})
    script.reply = "1"
    assert [editor.open("x = §", name).texts(kind=1) for name in ("private.py", "prod-secrets.yaml")] == [[], []]
    assert script.every_call == []


@pytest.mark.slow
def test_the_status_follows_the_current_file_and_says_why_it_is_silent(script, tmp_path):
    repository(tmp_path, {".gitignore": "local.py", ".foretypeignore": "private.py"})
    options = {"statusNotifications": True, "editorPluginInfo": {"name": "copilot.vim"}}
    with ObservedEditor("--server", script.url, root=tmp_path, initialize={"initializationOptions": options}) as editor:
        editor.wait_ready()
        ordinary = editor.open("x = §")

        def status():
            editor.wait_idle()
            return [editor.said(method)[-1] for method in ("foretype/status", "didChangeStatus", "statusNotification")]

        ready = status()
        for name, reason, words in (
            ("tls.crt", "secret", "may hold secrets"),
            ("private.py", "foretypeignore", ".foretypeignore"),
            ("local.py", "gitignore", "only when you ask"),
        ):
            buffer = editor.open("x = §", name)
            ours, copilots, older = status()
            assert ours["excluded"] == {"uri": buffer.uri, "reason": reason}
            assert (ours["state"], copilots["kind"], older["status"]) == ("ready", "Inactive", "Warning")
            assert all(words in one["message"] for one in (ours, copilots, older, editor.call("checkStatus")))
            editor.notify("textDocument/didFocus", {"textDocument": {"uri": ordinary.uri}})
            assert status() == ready
        editor.notify("foretype/cursor", buffer.at_cursor)
        assert status() != ready
        editor.notify("textDocument/didClose", {"textDocument": {"uri": buffer.uri}})
        assert status() == ready
        assert editor.messages() == editor.messages("window/showMessageRequest") == []


@pytest.mark.parametrize(
    ("uri", "path"),
    [
        ("file:///c%3A/my%20code/a.py", r"C:\my code\a.py"),
        ("file:///C%3a%5Ccode%5Ca.py", r"C:\code\a.py"),
        ("file:///C:/C#/a.py", r"C:\C#\a.py"),
        ("file:/c:/code/a.py", r"C:\code\a.py"),
        ("file://c:/code/a.py", r"C:\code\a.py"),
        ("FILE://localhost/c|/code/a.py", r"C:\code\a.py"),
        ("file:///c%3A", "C:\\"),
        ("file://host/share/a.py", r"\\host\share\a.py"),
        ("file:////host/share/a.py", r"\\host\share\a.py"),
        ("file://wsl%24/Ubuntu/a.py", r"\\wsl$\Ubuntu\a.py"),
        ("vscode-notebook-cell:/c%3A/code/a.ipynb#W0", r"C:\code\a.ipynb"),
    ],
)
def test_a_windows_uri_gives_an_absolute_path_so_that_ignore_files_apply(uri, path):
    found = PureWindowsPath(path_text(uri, is_windows=True))
    assert (found, found.is_absolute()) == (PureWindowsPath(path), True)


@pytest.mark.parametrize("start", ["file://host", "file://localhost", "file:", "file:///", "git:"])
@pytest.mark.usefixtures("whole_lines")
def test_every_form_of_a_files_uri_meets_its_ignore_file(start, editor, script, tmp_path):
    write(tmp_path, {".foretypeignore": "private.py"})
    script.reply = "1"
    texts = [editor.open("x = §", f"{start}{tmp_path}/{name}").texts() for name in ("private.py", "public.py")]
    assert texts == [[], ["1"]]


@pytest.mark.usefixtures("whole_lines")
def test_a_windows_uri_of_a_secret_is_secret_on_any_system(editor, script):
    script.reply = "1"
    uris = ("file:///c%3A%5Cme%5C.ssh%5Cconfig", "file:///c%3A/me/.env", "file:///c%3A/me/a.py")
    assert [editor.open("x = §", uri).texts() for uri in uris] == [[], [], ["1"]]


@pytest.mark.parametrize("spelling", ["%E9", "<byte e9>"])
@pytest.mark.usefixtures("whole_lines")
def test_a_folder_whose_name_is_not_utf8_has_its_ignore_file_read(spelling, editor, script, tmp_path):
    write(tmp_path / os.fsdecode(b"caf\xe9"), {".foretypeignore": "private.py"})
    script.reply, folder = "1", f"{tmp_path.as_uri()}/caf{spelling}"
    assert [editor.open("x = §", f"{folder}/{name}").texts() for name in ("private.py", "public.py")] == [[], ["1"]]


@pytest.mark.slow
def test_a_rule_with_an_accent_applies_in_a_locale_that_is_not_utf8(script, tmp_path):
    write(tmp_path, {".foretypeignore": "café.py"})
    script.reply = "one"
    with ObservedEditor("--server", script.url, root=tmp_path, LC_ALL="C", PYTHONUTF8=0) as editor:
        editor.wait_ready()
        assert [editor.open("x = §", name).texts() for name in ("café.py", "thé.py")] == [[], ["one"]]
