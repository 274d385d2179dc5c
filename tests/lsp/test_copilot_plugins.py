"""The file that results when each of Copilot's plugins accepts one of our suggestions."""

import pytest

from support.cleanup import TRIM_CASES, TRIM_CASES_2
from support.copilot_plugins import copilot_el, copilot_lua, copilot_vim
from support.editor import Buffer

PLUGINS = pytest.mark.parametrize("plugin", [copilot_lua, copilot_vim, copilot_el])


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


@pytest.mark.parametrize(("draws", "keys"), [(3, 0), (1, 2)], ids=["cycling back", "typing on"])
@pytest.mark.parametrize(
    ("head", "rest", "output"),
    [
        ("print(", ")", "len(g(items)))"),
        ("print(len(", "))", "items))"),
        ("print('é😀', ", ")", "len(items))"),
        ("foo(", ")", "abc, b);"),
        ("foo('é😀', ", ")", "abc, b);"),
        ("foo([", "])", "abc], g(b))"),
        ("if (", ")", "ok) {\n  go();\n}"),
        ("x = ", "", "foo(a);"),
    ],
)
def test_copilot_lua_keeps_the_brackets_when_it_draws_again(head, rest, output, draws, keys, editor, script):
    script.reply, buffer = output + "\n", editor.open(f"start();\n{head}§{rest}\n", "app.js")
    assert copilot_lua(buffer, draws=draws, typed=output[:keys]) == f"start();\n{head}{output}\n"


@pytest.mark.parametrize(("output", "shown"), [("items)", "items"), ("a);", "a);"), ("len(a))", "len(a)\n")])
def test_copilot_lua_draws_an_empty_line_only_where_it_would_trim_too_much(output, shown, editor, script):
    script.reply, buffer = output + "\n", editor.open("start();\nprint(§)\n", "app.js")
    [one] = editor.call("getCompletions", {"doc": {"uri": buffer.uri, **buffer.at_cursor}})["completions"]
    assert one["displayText"] == shown


def test_a_completion_does_not_rewrite_a_byte_that_is_not_utf8(editor, script):
    script.reply, uri = "1", editor.open("a = '<byte e9>'; b = \nc = ").uri
    results = [copilot_lua(Buffer(editor, uri, text)) for text in ("a = '.'; b = §\nc = ", "a = '.'; b = \nc = §")]
    assert results == [None, "a = '.'; b = \nc = 1"]


@pytest.mark.slow
@PLUGINS
def test_a_plugin_makes_the_same_file_as_lsp_prescribes_in_every_trim_case(plugin, editor, script):
    results, expected = {}, {}
    for case in TRIM_CASES + TRIM_CASES_2:
        script.reply, text = case["model_output"], f"{case['prefix']}§{case['suffix']}".replace("\r\n", "\n")
        buffer = editor.open(text, case.get("file", "case"), case["language"])
        results[case["id"]], expected[case["id"]] = plugin(buffer), buffer.accepted()
    assert results == expected
    assert sum(map(bool, results.values())) > 40
