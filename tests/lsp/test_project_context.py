"""What the real language server sends of the project, and when."""

import pytest

from support.commands import wait_until
from support.editor import ObservedEditor, position_after
from support.repositories import write

SAVE = "def save(order):\n    session = open_session(order.shop)\n    session.add(order)\n"
STORE = {"deep/store.py": SAVE + "    session.flush(force=True)\n"}


def prompt_when_asked(buffer, script):
    buffer.items(kind=1)
    return script.calls[-1].prompt


def wait_for_index(editor, script):
    probe = editor.open(SAVE + "    §", "probe.py")
    wait_until(lambda: "flush" in prompt_when_asked(probe, script))
    editor.notify("textDocument/didClose", {"textDocument": {"uri": probe.uri}})


@pytest.mark.slow
def test_typing_only_appends_and_a_pause_brings_similar_code_once_it_is_prefilled(editor, script, tmp_path):
    write(tmp_path, STORE)
    wait_for_index(editor, script)
    buffer = editor.open(SAVE + "    §")
    buffer.items()
    assert script.calls[-1].prompt == buffer.before  # A keystroke searches nothing.
    editor.wait_idle()
    warmed = script.every_call[-1]
    assert not warmed.sampling.max_tokens
    assert "# session.flush(force=True)\n" in warmed.prompt
    for key in "se":
        buffer.type(key)
        buffer.items()
    assert script.calls[-1].prompt == warmed.prompt + "se"

    write(tmp_path, {".foretypeignore": "deep/"})
    buffer.type("s")
    buffer.items()
    assert "flush" not in script.calls[-1].prompt


@pytest.mark.slow
def test_each_new_line_brings_related_code_that_stays_out_of_the_prompt(editor, script, tmp_path):
    def unseen():
        buffer.type("s")
        buffer.items()
        return script.prompt_format.tokenizer.decode(script.calls[-1].built.unseen.tolist())

    write(tmp_path, STORE | {"mail.py": "mailer.deliver(customer)\n"})
    wait_for_index(editor, script)
    buffer = editor.open(SAVE + "    §")
    wait_until(lambda: "flush" in unseen())
    assert "deliver" not in unseen()
    buffer.type("\n    mailer.open(customer)\n    ")
    wait_until(lambda: "deliver" in unseen())
    write(tmp_path, {".foretypeignore": "mail.py"})
    assert "deliver" not in unseen()


@pytest.mark.slow
def test_the_cursors_arrival_brings_similar_code_and_an_open_buffer_wins_over_the_disk(editor, script, tmp_path):
    write(tmp_path, STORE)
    wait_for_index(editor, script)
    editor.open(SAVE + "    session.unsaved()\n", "deep/store.py")
    buffer = editor.open(SAVE + "    §")
    editor.notify("foretype/cursor", buffer.at_cursor)
    editor.wait_idle()
    buffer.items()
    assert "session.unsaved()" in script.calls[-1].prompt
    assert "flush" not in script.calls[-1].prompt


def test_with_no_index_nothing_is_searched(script, tmp_path):
    script.reply = "size"
    with ObservedEditor("--server", script.url, "--no-index", root=tmp_path) as editor:
        editor.wait_ready()
        editor.open(STORE["deep/store.py"], "store.py")
        buffer = editor.open("class A:\n  def f(self):\n    session.add(order)\n    return self.§\n")
        editor.notify("foretype/cursor", buffer.at_cursor)
        editor.wait_idle()
        assert buffer.texts() == ["size"]
    assert script.calls[0].prompt == buffer.before


def test_a_recent_edits_snippet_moves_with_its_text(editor, script):
    other = editor.open("".join(f"line_{n} = {n}\n" for n in range(100)) + "§\n" + "below = 0\n" * 100, "other.py")
    other.type("just_typed = 1")
    top = {"start": position_after(""), "end": position_after("")}
    change = {"range": top, "text": "above = 0\n" * 50}
    editor.notify("textDocument/didChange", {"textDocument": {"uri": other.uri}, "contentChanges": [change]})
    editor.open("x = §").items()
    assert "# just_typed = 1\n" in script.calls[-1].prompt


def test_a_private_key_after_a_byte_order_mark_is_not_sent(editor, script):
    assert editor.open("\ufeff-----BEGIN PRIVATE KEY-----\nmade-up§", "notes.txt").items(kind=1) == []
    editor.wait_idle()
    assert not script.every_call
