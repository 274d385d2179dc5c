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


def test_on_a_line_that_is_not_ascii_copilot_lua_gets_an_insertion(editor, script):
    script.reply = "b);\n"
    results = [plugin(editor.open("foo('é😀', §)", "app.js")) for plugin in (copilot_lua, copilot_vim, copilot_el)]
    assert results == ["foo('é😀', b)", "foo('é😀', b);", "foo('é😀', b);"]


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
