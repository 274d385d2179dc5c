"""What users of other completion tools have complained of, each through the language server."""

from dataclasses import replace

import pytest

from support.commands import wait_until
from support.editor import CANCELLED, Editor, open_notebook, position_after, replaced
from support.slots import unload
from support.tiny_models import stdlib


@pytest.fixture
def accept(editor, script):
    names = iter(range(100))

    def accept(text, output, language="python", **options):
        script.reply = output
        return editor.open(text, f"file{next(names)}", language).accepted(**options)

    return accept


def test_01_a_closer_that_is_there_is_not_doubled_and_a_needed_one_stays(accept):
    assert accept("const primes = [2, 3, §];\n", "5, 7];", "javascript") == "const primes = [2, 3, 5, 7];\n"
    assert accept("print(§)\n", "len(words)") == "print(len(words))\n"


def test_02_an_auto_closed_quote_and_bracket_are_not_left_dangling(accept):
    assert accept("key = row['§']\n", "id']") == "key = row['id']\n"


def test_03_lines_that_follow_are_not_suggested_again(accept):
    text = "def area(w, h):\n    result = §\n    return result\n"
    assert accept(text, "w * h\n    return result\n") == text.replace("§", "w * h")


def test_04_the_range_is_empty_so_that_ghost_text_covers_no_code(editor, script):
    script.reply = "a, b) + tax\n"
    [item] = editor.open("total = add(§) + tax\n").items()
    assert item["insertText"] == "a, b"
    assert item["range"] == {"start": {"line": 0, "character": 12}, "end": {"line": 0, "character": 12}}


def test_05_the_rest_of_the_line_is_not_duplicated(accept):
    assert accept("document.getEle§('app');", "mentById('app');", "javascript") == "document.getElementById('app');"
    assert accept("print(val§ues)", "ues)", kind=1) is None


def test_06_no_spare_space_comes_first(accept):
    assert accept("const limit: number = §\n", " 10;", "typescript") == "const limit: number = 10;\n"


def test_07_a_file_of_tabs_gets_tabs(accept):
    text = "def one():\n\treturn 1\n\n\ndef two(xs):\n\t§\n"
    output = "for x in xs:\n        if x:\n            return x\n    return 0\n"
    assert accept(text, output) == text.replace("§", "for x in xs:\n\t\tif x:\n\t\t\treturn x\n\treturn 0")


def test_08_the_configured_indent_is_used(accept):
    options = {"tabSize": 2, "insertSpaces": True}
    result = accept("def f():§", "\n    if a:\n        b()\n    return 1\n", formattingOptions=options)
    assert result == "def f():\n  if a:\n    b()\n  return 1"


def test_09_a_cursor_in_column_0_gets_the_indent_too(accept):
    assert accept("def f(a):\n§", "    return a") == "def f(a):\n    return a"


def test_10_before_a_lines_code_the_model_is_not_asked(accept, script):
    assert accept("items\n§.filter(ok)\n", "  .map(f)", "javascript") is None
    assert script.calls == []


@pytest.mark.parametrize("language", ["lisp", "clojure"])
@pytest.mark.usefixtures("whole_lines")
def test_10_but_a_line_of_closers_is_completed_where_they_trail_the_code(language, accept, script):
    assert accept("(when ready\n  §)\n", "(go now))\n", language) == "(when ready\n  (go now))\n"
    script.every_call.clear()
    assert accept("(when ready\n  §(stop))\n", "(go)", language) is accept("f(\n§)\n", "a", "python") is None
    assert script.calls == []


def test_11_lf_and_crlf_give_the_same_prompt_and_suggestion(editor, script):
    script.reply, text = "b = a + 1\n    return b", "import os\n\ndef f(a):\n    §\n"
    answers = [editor.open(text.replace("\n", end)).texts() for end in ("\n", "\r\n", "\r")]
    assert answers == [[script.reply]] * 3
    asked = [call.prompt for call in script.calls if call.prompt.endswith("    ")]
    assert asked == ["import os\n\ndef f(a):\n    "] * 3


@pytest.mark.usefixtures("whole_lines")
def test_12_huge_files_get_a_bounded_prompt_and_others_are_still_served(editor, script):
    script.reply = "1"
    long = editor.open("".join(f"value_{n} = {n}\n" for n in range(50_000)) + "last§")
    bundle = editor.open("var é=f(1,'😀');" * 70_000 + "last§", "bundle.js")
    for buffer in (long, bundle):
        for character in " = ":
            buffer.type(character)
        assert buffer.texts() == ["1"]
    assert editor.open("x = §", "small.py").texts() == ["1"]
    assert max(call.tokens for call in script.every_call) <= 2048
    assert sum(call.prompt.endswith("last = ") for call in script.calls) == 2


@pytest.mark.parametrize("end", ["\n", "\r\n"])
def test_13_no_carriage_return_reaches_the_editor(end, editor, script):
    script.reply, script.chars = "b = 1\r\n    return b\r\n", 1
    assert editor.open(f"def f():{end}    §{end}").texts() == ["b = 1\n    return b"]


def test_14_non_ascii_text_on_the_line_moves_no_column(accept):
    assert accept("print('😀 café λ', §)\n", "name)") == "print('😀 café λ', name)\n"


def test_15_accepting_deletes_nothing_that_was_typed(editor, script):
    script.reply = "a + b"
    buffer = editor.open('s = "é😀" + §\n')
    assert editor.server["capabilities"]["positionEncoding"] == "utf-16"  # though the editor would rather have UTF-8
    [one] = editor.call("getCompletions", {"doc": {"uri": buffer.uri, **buffer.at_cursor}})["completions"]
    assert replaced(buffer.text, one["range"], one["text"]) == buffer.accepted() == 's = "é😀" + a + b\n'


@pytest.mark.parametrize("chars", [1, 5, 100])
@pytest.mark.usefixtures("whole_lines")
def test_16_an_end_marker_is_not_code(chars, accept, script):
    script.chars = chars
    assert accept("def neg(n):\n    return §\n", "-n<|endoftext|>import os") == "def neg(n):\n    return -n\n"


@pytest.mark.parametrize("layout", ["{}42", "<fim_prefix>{}<fim_suffix>\n<fim_middle>42"])
@pytest.mark.usefixtures("whole_lines")
def test_17_an_echoed_prompt_is_not_the_suggestion(layout, accept):
    assert accept("import os\nanswer = §\n", lambda call: layout.format(call.prompt)) == "import os\nanswer = 42\n"


def test_18_a_loop_is_stopped_early_and_similar_lines_survive(accept, script):
    script.delay_s, script.chars = 0.01, 5
    assert accept("label = §\n", "name_" * 40) is None
    assert len(script.calls[0].written) < 150
    lines = "v[0] = 0;\n    v[1] = 0;\n    v[2] = 0;"
    assert accept("void clear(int* v) {\n    §\n}\n", lines, "cpp") == f"void clear(int* v) {{\n    {lines}\n}}\n"


@pytest.mark.slow
@pytest.mark.parametrize("edits", [True, False])
def test_19_of_ten_requests_to_a_slow_model_only_the_last_runs_to_its_end(edits, editor, script):
    script.reply, script.delay_s = "one + two + three + four", 0.2
    buffer, answers = editor.open("x = [§]\n"), []
    editor.wait_ready()
    for count in range(1, 11):
        if edits:
            buffer.type("0,")
        answers.append(buffer.ask())
        wait_until(lambda count=count: len(script.calls) == count and script.calls[-1].written)
    *old, last = (answer.result(60) for answer in answers)
    assert [answer["error"]["code"] for answer in old] == [CANCELLED] * 9
    assert last["result"]["items"][0]["insertText"] == script.reply
    assert [call.state for call in script.calls] == ["stopped"] * 9 + ["finished"]


@pytest.mark.slow
def test_20_loading_is_shown_and_outlasts_cancelled_requests(script, tmp_path):
    model = unload(script.service, "Downloading a.bin")
    with Editor("--server", script.url, root=tmp_path) as editor:
        buffer, answers = editor.open("x = §"), []
        for _ in range(10):
            buffer.type("1")
            answers.append(buffer.ask())
            editor.call("checkStatus")  # Once this is answered, the request before it has begun.
        assert answers[-1].result(60)["result"] == {"items": []}
        script.reply = " + 2"
        script.service.code.swap(replace(model, name="the model"))
        editor.wait_ready()
        assert buffer.texts() == [" + 2"]
        assert all(answer.done() for answer in answers)
        progress = [(one["value"]["kind"], one["value"].get("message")) for one in editor.said("$/progress")]
        assert progress == [("begin", "Downloading a.bin"), ("end", None)]


@pytest.mark.usefixtures("whole_lines")
def test_21_an_older_request_never_delivers(editor, script):
    script.reply, script.delay_s = "slow_answer", 1
    buffer = editor.open("a = §\nb = \n")
    first = buffer.ask()
    wait_until(lambda: script.calls)
    script.reply, script.delay_s = "2", 0
    buffer.before, buffer.after = "a = \nb = ", "\n"
    assert buffer.texts() == ["2"]
    assert first.result(0)["error"]["code"] == CANCELLED


def test_22_a_prompt_beyond_the_window_keeps_its_end(script):
    script.reply, prompt = "1", stdlib("shutil.py")[:12_000].rpartition("\n\ndef ")[0] + "\nlast = "
    assert len(script.prompt_format.tokenizer.encode(prompt)) > 3000
    reply = script.http.post("/v1/completions", json={"prompt": prompt, "suffix": "", "max_tokens": 500})
    assert reply.json()["choices"][0]["text"] == "1"
    assert prompt.endswith(script.calls[0].prompt)
    assert 512 < script.calls[0].tokens <= 2048 - 256


def test_23_other_files_leave_room_for_the_cursor_and_are_not_repeated(editor, script):
    for number in range(20):
        body = "".join(f"total_{number}_{row} = price * count + shipping\n" for row in range(2000))
        editor.open("def total(price, count):\n    return price * count\n" + body, f"other{number}.py")
    own = "price, count, shipping = read()\ntotal = "
    buffer = editor.open(own + "§")
    wait_until(lambda: buffer.items(kind=1) is not None and "# Path" in script.calls[-1].prompt)  # It is being indexed.
    prompt = script.calls[-1].prompt
    lines = [line for line in prompt.splitlines() if "price" in line]
    assert prompt.endswith(own)
    assert len(set(lines)) == len(lines) > 5


@pytest.mark.usefixtures("whole_lines")
def test_24_a_secret_file_gets_nothing_and_gives_nothing(editor, script):
    script.reply = "1"
    secrets = [editor.open("token = 'made-up-marker'\nother = §", name, "python") for name in (".env", ".env.local")]
    for secret in secrets:
        secret.type("2")
        editor.notify("foretype/cursor", secret.at_cursor)
        assert secret.items() == secret.items(kind=1) == []
    editor.wait_idle()
    assert editor.open("token = 'x'\nother = §").texts() == ["1"]
    assert "marker" not in repr([script.every_call, editor.heard, editor.log])


def test_25_a_cell_is_completed_after_the_earlier_ones(editor, script):
    script.reply = "rainfall_mm)"
    _, cell, _ = open_notebook(editor, "rainfall_mm = [3, 0]", "sum(§)", "later = 1")
    assert cell.accepted() == "sum(rainfall_mm)"
    assert script.calls[0].prompt == "rainfall_mm = [3, 0]\n\nsum("


def test_26_with_the_menu_open_the_selected_entry_is_carried_on(editor, script):
    script.reply = ".join(a, b)"
    _, cell = open_notebook(editor, "import os", "os.pa§")
    span = {"start": position_after("os."), "end": position_after("os.pa")}
    [item] = cell.items(context={"selectedCompletionInfo": {"range": span, "text": "path"}})
    assert script.calls[0].prompt == "import os\n\nos.path"
    assert (item["insertText"], item["range"]) == ("path.join(a, b)", span)


def test_27_white_space_is_no_suggestion(editor, script):
    script.reply = "\n\n    \n"
    assert editor.open("limit = 10§\n").ask().result(60)["result"] == {"items": []}
    assert "No suggestion (blank)" in editor.messages("window/logMessage")[-1]


@pytest.mark.slow
@pytest.mark.usefixtures("own_servers")
def test_28_a_missing_model_is_one_message_with_the_cause_and_the_cure(tmp_path):
    with Editor(root=tmp_path, FORETYPE_MODEL=tmp_path / "no-such-model") as editor:
        buffer = editor.open("x = §")

        def failures():
            assert buffer.items() == []
            return sum(line.startswith("Error") for line in editor.messages("window/logMessage"))

        wait_until(lambda: failures() >= 2)  # it has tried again
        [message] = editor.messages()
        assert "no-such-model" in message
        assert "--model" in message
