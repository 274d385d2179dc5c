"""The file that results when each of Copilot's plugins accepts one of our suggestions."""

import pytest

from support.cleanup import TRIM_CASES, TRIM_CASES_2
from support.copilot_plugins import copilot_el, copilot_lua, copilot_vim
from support.editor import Buffer, Editor, replaced

PLUGINS = pytest.mark.parametrize("plugin", [copilot_vim, copilot_el])


@PLUGINS
@pytest.mark.parametrize(
    ("text", "output", "result"),
    [
        ("print(§)", "len(items))", "print(len(items))"),
        ("print(§) + max(b)", "len(a)) + max(b)", "print(len(a)) + max(b)"),
        ("print('é😀', §)", "len(items))", "print('é😀', len(items))"),
        ("print(§, 'é😀')", "len(items), 'é😀')", "print(len(items), 'é😀')"),
        ("foo(§)", "a, b);", "foo(a, b);"),
        ("foo('é😀', §)", "b);", "foo('é😀', b);"),
        ("foo('§')", "a', g(b));", "foo('a', g(b));"),
        ("foo(§);", "a).then(b);", "foo(a).then(b);"),
        ("if (§)", "ok) {\n  go();\n}", "if (ok) {\n  go();\n}"),
        ("if (é) {§", "\n  go();\n}", "if (é) {\n  go();\n}"),
        ("run('é😀', () => {§});", "\n  go();\n});", "run('é😀', () => {\n  go();\n});"),
    ],
)
def test_a_plugin_neither_loses_nor_doubles_a_bracket(plugin, text, output, result, editor, script):
    script.reply = output + "\n"
    assert plugin(editor.open(f"start();\n{text}\n", "app.js")) == f"start();\n{result}\n"


@pytest.mark.parametrize(
    ("text", "output", "result"),
    [
        ("print(len(§))", "items))", None),
        ("foo(§, 'é😀')", "first + second, 'é😀')", None),
        ("x = § // why", "first + second;", None),
        ("if (§)", "ok) {\n  go();\n}", None),
        ("x = 'é😀' + §", "first + second;", "x = 'é😀' + first "),
        ("x = §  ", "first + second;", "x = first "),
    ],
)
def test_copilot_luas_accept_word_has_no_code_to_overwrite(text, output, result, editor, script):
    script.reply, buffer = output + "\n", editor.open(f"start();\n{text}\n", "app.js")
    assert buffer.items()
    assert copilot_lua(buffer, word_only=True) == (result and f"start();\n{result}\n")


@pytest.mark.parametrize("keys", [0, 2])
@pytest.mark.parametrize(("head", "output"), [("x = 'é😀' + ", "foo(a);"), ("if (é", "ok) {\n  go();\n}")])
def test_copilot_lua_completes_the_end_of_a_line_also_after_typing_on(head, output, keys, editor, script):
    script.reply, buffer = output + "\n", editor.open(f"start();\n{head}§\n", "app.js")
    assert copilot_lua(buffer, typed=output[:keys]) == f"start();\n{head}{output}\n"


@pytest.mark.slow
@pytest.mark.parametrize(("name", "results"), [("copilot.lua", []), ("LSP-copilot", ["print(len(a))\n"])])
def test_other_plugins_that_use_the_older_request_are_answered_inside_a_line(name, results, script, tmp_path):
    script.reply, options = "len(a))\n", {"initializationOptions": {"editorPluginInfo": {"name": name}}}
    with Editor("--server", script.url, root=tmp_path, initialize=options) as editor:
        buffer = editor.open("print(§)\n")
        assert buffer.items()
        found = editor.call("getCompletions", {"doc": {"uri": buffer.uri, **buffer.at_cursor}})["completions"]
    assert [replaced(buffer.text, one["range"], one["text"]) for one in found] == results


@pytest.mark.usefixtures("whole_lines")
def test_a_completion_does_not_rewrite_a_byte_that_is_not_utf8(editor, script):
    script.reply, uri = "1", editor.open("a = '<byte e9>'; b = \nc = ").uri
    results = [copilot_lua(Buffer(editor, uri, text)) for text in ("a = '.'; b = §\nc = ", "a = '.'; b = \nc = §")]
    assert results == [None, "a = '.'; b = \nc = 1"]


@pytest.mark.slow
@pytest.mark.parametrize("plugin", [copilot_lua, copilot_vim, copilot_el])
def test_a_plugin_makes_the_same_file_as_lsp_prescribes_in_every_trim_case(plugin, editor, script):
    results, expected = {}, {}
    for case in TRIM_CASES + TRIM_CASES_2:
        script.reply, text = case["model_output"], f"{case['prefix']}§{case['suffix']}".replace("\r\n", "\n")
        buffer = editor.open(text, case.get("file", "case"), case["language"])
        results[case["id"]], expected[case["id"]] = plugin(buffer), buffer.accepted()
        if plugin is copilot_lua and buffer.after.partition("\n")[0].strip():
            expected[case["id"]] = None
    assert results == expected
    assert sum(map(bool, results.values())) > (15 if plugin is copilot_lua else 40)
