"""What each person can decide about automatic suggestions, and what the language server learns from their typing."""

import json

import pytest

from foretype.client.records import records_folder

from support.commands import wait_until
from support.editor import Editor


@pytest.mark.slow
def test_a_members_own_settings_hold_on_a_shared_server_and_are_followed(script, tmp_path):
    (config := tmp_path / "config.toml").write_text("")
    script.reply = "first +¿ second\n"
    with Editor("--server", script.url, root=tmp_path, FORETYPE_CONFIG=config) as editor:

        def shown(settings, text="x = §\n", **options):
            config.write_text(settings)
            return editor.open(text, f"{len(script.every_call)}{len(settings)}.py").texts(**options)

        assert shown("") == ["first +"]
        assert shown("min_confidence = 0") == ["first + second"]
        assert shown("min_confidence = 1") == []
        assert shown("", "# §\n") == ["first +"]
        assert (shown("skip_comments = true", "# §\n"), shown("skip_comments = true")) == ([], ["first +"])
        assert shown("ask_only = true", "unasked = §\n") == []
        assert not any("unasked" in call.prompt for call in script.calls)
        assert shown("ask_only = true", kind=1) == ["first + second"]
        editor.call("workspace/executeCommand", {"command": "foretype.toggleAskOnly"})
        assert (shown("ask_only = true"), editor.messages()) == (
            ["first +"],
            ["Foretype: Suggestions now appear as you type."],
        )


@pytest.mark.parametrize(
    ("text", "erased", "typed", "reply", "is_shown"),
    [
        ("save(order.id§)\n", 3, "", ".id)\n", False),
        ("save(order.id§)\n", 3, "", ".id, now)\n", False),
        ("save(order.id§)\n", 3, ".", "id)\n", False),
        ("save(order.id§)\n", 3, "", ".identifier)\n", True),
        ("save(order.id§)\n", 3, "", ".total)\n", True),
        ("x = first + second§\n", 14, "", "first\n", False),
        ("x = first + second§\n", 14, "", "first - second\n", True),
        ("start()\nlog(total)§\n", 11, "", "\nlog(total)\n", False),
        ("x = retx§\n", 1, "", "ry()\n", True),
    ],
)
def test_what_was_just_deleted_is_not_offered_back_unless_it_is_asked_for(
    text, erased, typed, reply, is_shown, script, editor
):
    script.reply, buffer = reply, editor.open(text)
    for _ in range(erased):
        buffer.type("", erase=1)
    buffer.type(typed)
    assert (bool(buffer.texts()), bool(buffer.texts(kind=1))) == (is_shown, True)


@pytest.mark.slow
def test_typing_over_suggestions_lowers_their_estimates_and_only_a_number_is_stored(script, own_servers, tmp_path):
    def confidences(editor, keys):
        found = []
        for number, key in enumerate(keys):
            buffer = editor.open("private = §\n", f"{number}.py")
            found.append(buffer.items()[0]["command"]["arguments"][0]["confidence"])
            buffer.type(key)
            buffer.items()
        return found

    script.reply = lambda call: "first +¿ second\n" if call.prompt.endswith("= ") else "¿"
    with Editor("--server", script.url, root=tmp_path) as editor:
        editor.wait_ready()
        seen = confidences(editor, ["f", "x", "firs_", "first +", "x"])
        assert seen[0] == seen[1] > seen[2] > seen[3] <= seen[4]
        file = records_folder() / "calibration.json"
        wait_until(lambda: file.exists() and json.loads(file.read_text())["shifts"].popitem()[1]["python"] < -0.12)
    assert (json.loads(file.read_text())["version"], "private" in file.read_text()) == (1, False)
    with Editor("--server", script.url, root=tmp_path) as editor:
        editor.wait_ready()
        assert confidences(editor, "f")[0] < seen[4]
    file.write_text("rubbish")
    with Editor("--server", script.url, root=tmp_path) as editor:
        assert confidences(editor, "f") == seen[:1]
