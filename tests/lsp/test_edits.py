"""Edits that need care: those with bytes that are not UTF-8, and those that delete indentation."""

import pytest

from support.editor import Buffer

BODY = "def f(a):\n    if a:\n        a = 1\n"


@pytest.mark.usefixtures("whole_lines")
def test_a_byte_that_is_not_utf8_is_replaced_and_fills_one_column(editor, script):
    script.reply = "1"
    uri = editor.open("a = '<byte e9><byte b0>'; b").uri
    end = {"line": 0, "character": len("a = '..'; b")}
    change = {"range": {"start": end, "end": end}, "text": "['<byte ff>'] = "}
    editor.notify("textDocument/didChange", {"textDocument": {"uri": uri, "version": 2}, "contentChanges": [change]})
    buffer = Buffer(editor, uri, "a = '..'; b['.'] = §")
    [item] = buffer.items()
    assert item["range"]["start"] == buffer.at_cursor["position"]
    assert script.calls[0].prompt == "a = '\ufffd\ufffd'; b['\ufffd'] = "


@pytest.mark.parametrize("how", ["backspace", "all of it", "delete and indent again", "whole text"])
def test_deleted_indentation_is_not_offered_back_unless_the_user_asks(how, editor, script):
    script.reply = lambda call: "        return a\n"[len(call.prompt) - len(BODY) :]
    buffer = editor.open(BODY + "§\n")
    assert buffer.texts() == ["        return a"]  # The cache now holds it too.
    buffer.type(" " * 8)
    if how == "whole text":
        buffer.before = BODY + "    "
        changes = [{"text": buffer.text}]
        editor.notify("textDocument/didChange", {"textDocument": {"uri": buffer.uri}, "contentChanges": changes})
    else:
        buffer.type("", erase=4 if how == "backspace" else 8)
    if how == "delete and indent again":
        buffer.type("    ")
    assert buffer.texts() == buffer.texts() == []
    assert "(dedented)" in editor.messages("window/logMessage")[-1]
    assert buffer.accepted(kind=1) == BODY + "        return a\n"


def test_after_deleting_indentation_code_that_starts_at_the_cursor_is_offered(editor, script):
    script.reply, buffer = "return a\n", editor.open(BODY + "        §\n")
    buffer.type("", erase=4)
    assert buffer.texts() == ["return a"]


def test_indentation_is_offered_again_after_any_other_edit(editor, script):
    script.reply, buffer = "    return a\n", editor.open("def f(a):\n    §\n")
    buffer.type("", erase=4)
    assert buffer.texts() == []
    buffer.type("x")
    buffer.type("", erase=1)
    assert buffer.texts() == ["    return a"]
