"""Suggestions that replace the rest of their line."""

import pytest
from starlette.responses import JSONResponse

from foretype.protocol import SUGGEST_PATH

from support.editor import Buffer, Editor, position_after, replaced
from support.scripted_model import scripted


def write_after(script, start, output):
    """The model writes `output` only directly after `start`, so any other suggestion comes from the cache."""
    script.reply = lambda call: output + "\n" if call.prompt.endswith(start) else ""


def overtype(buffer, text):
    """Types closers over those that follow the cursor, which only moves it."""
    buffer.before, buffer.after = buffer.before + text, buffer.after.removeprefix(text)


@pytest.mark.parametrize("end", ["\n", "\r\n"])
@pytest.mark.usefixtures("whole_lines")
def test_the_range_runs_from_the_cursor_to_the_end_of_the_line(end, editor, script):
    script.reply, buffer = "a, b);\n", editor.open(f"foo('😀', §){end}bar();{end}", "app.js")
    for _ in ("from the model", "from the cache"):
        [item] = buffer.items()
        assert item["insertText"] == "a, b);"
        assert item["range"] == {"start": position_after("foo('😀', "), "end": position_after("foo('😀', )")}
        assert item["command"]["arguments"] == [{"before": "foo('😀', ", "after": ""}]


def test_each_alternative_has_its_own_range(editor, script):
    script.reply = lambda call: ["a);\n", "b)\n", "c).d();\n"][call.sampling.choice]
    buffer = editor.open("foo(§)", "app.js")
    results = [replaced(buffer.text, item["range"], item["insertText"]) for item in buffer.items(kind=1)]
    assert sorted(results) == ["foo(a);", "foo(b)", "foo(c).d();"]


@pytest.mark.parametrize("below", ["", "bar();\n" * 300], ids=["short file", "long file"])
def test_typing_through_a_replacement_always_leads_to_the_same_file(below, editor, script):
    write_after(script, "foo(", "a, g('b')) + 1;")
    buffer, whole = editor.open(f"foo(§)\n{below}", "app.js"), f"foo(a, g('b')) + 1;\n{below}"
    assert buffer.accepted() == whole
    for typed, closers in (("a", ""), (", g(", ")"), ("'", "'"), ("b", "")):
        buffer.type(typed, closers)
        assert buffer.accepted() == whole
    for closer in "'))":
        overtype(buffer, closer)
        assert buffer.accepted() == whole
    assert buffer.texts() == [" + 1;"]


def test_a_plugin_that_deletes_the_range_to_accept_one_word_is_offered_the_closers_again(editor, script):
    write_after(script, "foo(", "first, second);")
    buffer = editor.open("foo(§)\n", "app.js")
    [item] = buffer.items()
    change = {"textDocument": {"uri": buffer.uri}, "contentChanges": [{"range": item["range"], "text": "first"}]}
    editor.notify("textDocument/didChange", change)
    assert Buffer(editor, buffer.uri, "foo(first§\n").accepted() == "foo(first, second);\n"


def test_a_block_is_offered_on_after_its_first_line_is_accepted(editor, script):
    write_after(script, "if (", "ok) {\n  go();\n  stop();\n}")
    buffer, whole = editor.open("if (§)\n", "app.js"), "if (ok) {\n  go();\n  stop();\n}\n"
    assert buffer.accepted() == whole
    buffer.type("ok")
    overtype(buffer, ")")
    for typed in (" {", "\n  go();"):
        buffer.type(typed)
        assert buffer.accepted() == whole


def test_an_insertion_becomes_a_replacement_once_the_editor_closes_a_bracket_inside_it(editor, script):
    write_after(script, "x = ", "foo(a).b")
    buffer = editor.open("x = § + tax;\n", "app.js")
    assert buffer.texts() == ["foo(a).b"]
    buffer.type("foo(", ")")
    assert buffer.accepted() == "x = foo(a).b + tax;\n"


@pytest.mark.parametrize("added", ["]", ";", "b"])
def test_a_replacement_is_not_offered_over_other_text_that_the_user_has_added(added, editor, script):
    script.reply, buffer = "a, b);\n", editor.open("foo(§)\n", "app.js")
    assert buffer.texts() == ["a, b);"]
    script.reply = ""
    buffer.type("", added)
    assert buffer.texts() == []


def test_the_suggestion_after_a_replacement_is_prefetched(editor, script):
    script.reply = lambda call: {"foo(": "ab);\n", "foo(ab);": "\nbar();\n"}.get(call.prompt, "")
    buffer = editor.open("foo(§)\n", "app.js")
    assert buffer.texts() == ["ab);"]
    editor.wait_idle()
    script.reply = ""
    buffer.type("ab")
    overtype(buffer, ")")
    buffer.type(";")
    assert buffer.texts() == ["\nbar();"]


def test_a_replacement_that_is_typed_through_counts_as_shown_once(editor, script):
    write_after(script, "foo(", "ab).then(c)")
    buffer = editor.open("foo(§)\n", "app.js")
    for typed in ("", "a", "b"):
        buffer.type(typed)
        assert buffer.accepted() == "foo(ab).then(c)\n"
    editor.wait_idle()
    assert "foretype_suggestions_shown_total 1.0" in script.http.get("/metrics").text


def test_a_suggestion_that_extends_the_menus_entry_keeps_that_entrys_range(editor, script):
    script.reply, span = ", b);\n", {"start": position_after("foo("), "end": position_after("foo(al")}
    buffer = editor.open("foo(al§)\n", "app.js")
    [item] = buffer.items(context={"selectedCompletionInfo": {"range": span, "text": "alpha"}})
    assert (item["insertText"], item["range"]) == ("alpha, b", span)


@pytest.mark.usefixtures("whole_lines")
def test_a_byte_that_is_not_utf8_is_never_in_the_range(editor, script):
    script.reply, results = "a, b);\n", []
    for byte in ("e", "<byte e9>"):
        uri = editor.open(f"foo() // caf{byte}\n", "app.js").uri
        results += Buffer(editor, uri, "foo(§").texts()
    assert results == ["a, b); // cafe", "a, b"]


@pytest.mark.slow
def test_the_menu_only_inserts_even_if_a_replacement_is_cached(script, tmp_path):
    script.reply = "a, b);\n"
    with Editor("--server", script.url, "--menu", root=tmp_path) as editor:
        buffer = editor.open("foo(§)\n", "app.js")
        assert buffer.accepted() == "foo(a, b);\n"
        [item] = editor.call("textDocument/completion", buffer.at_cursor)["items"]
    assert replaced(buffer.text, *item["textEdit"].values()) == "foo(a, b)\n"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("client", "options", "text"),
    [
        ({"name": "JetBrains Rider 2025.2", "version": "JetBrains Rider (build RD-252.23892.524)"}, {}, "a"),
        ({"name": "IntelliJ", "version": "GoLand (build GO-241.18034.61)"}, {"mayReplace": True}, "a);"),
        ({"name": "Any"}, {"mayReplace": False}, "a"),
        ({"name": "Neovim"}, {}, "a);"),
    ],
)
@pytest.mark.usefixtures("whole_lines")
def test_an_editor_that_cannot_replace_gets_an_insertion(client, options, text, script, tmp_path):
    script.reply, params = "a);\n", {"clientInfo": client, "initializationOptions": options}
    with Editor("--server", script.url, root=tmp_path, initialize=params) as editor:
        editor.wait_ready()
        buffer = editor.open("foo(§)\n", "app.js")
        assert buffer.texts() == [text]


@pytest.mark.slow
def test_a_servers_replacement_that_would_lose_a_character_is_dropped(tiny_folder, tmp_path):
    pairs = (("a);", "])"), ("a]);", ")"), ("a)];", "])"), ("a]);", "])"))
    reply = JSONResponse({"suggestions": [{"text": text, "replaced": rest} for text, rest in pairs]})

    def guard(app):
        async def answer(scope, receive, send):
            await (reply if scope["path"] == SUGGEST_PATH else app)(scope, receive, send)

        return answer

    with scripted(tiny_folder, guard=guard) as script, Editor("--server", script.url, root=tmp_path) as editor:
        editor.wait_ready()
        assert editor.open("foo([§])\n", "app.js").texts(kind=1) == ["a]);"]
