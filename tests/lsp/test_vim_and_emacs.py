"""Our plugins for Vim and Emacs, in the real editors. Each editor is started once."""

import psutil
import pytest

from support.commands import wait_until
from support.editor import lacking
from support.installs import HARDEST_NAME, install_in
from support.scripted_model import writing
from support.terminal_editors import ALT_DOWN, ALT_RIGHT, LEFT, terminal_editor

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module", params=["vim", "emacs"])
def running(request, shared_server, tmp_path_factory):
    """Its lines were saved before an upgrade, from an install in a folder whose name is hard to quote."""
    install = install_in(tmp_path_factory.mktemp("install") / HARDEST_NAME)
    setup = install.printed_setup(request.param)
    install.upgrade_python()
    if request.param == "vim":
        setup += b"imap <expr> <Tab> getline('.') ==# 'own' ? ' mapping' : \"\\<Tab>\"\n"
    with pytest.MonkeyPatch.context() as patch, shared_server.scripted() as script:
        patch.setenv("FORETYPE_SERVER", script.url)
        with terminal_editor(request.param, setup) as editor:
            editor.name, editor.script = request.param, script
            yield editor


@pytest.fixture
def editor(running):
    running.script.delay_s = 0
    yield running
    running.script.hurry()
    assert running.errors() == ""


@pytest.fixture
def write(editor, tmp_path):
    """Opens a file with the cursor at the `|`, and gives a function that saves and reads it."""

    def open_file(text, name="é app.py"):
        above = text.partition("|")[0].split("\n")
        (path := tmp_path / name).write_bytes(text.replace("|", "").encode("utf-8", "surrogateescape"))
        editor.edit(path, len(above) - 1, len(above[-1]))

        def saved():
            editor.save()
            return path.read_bytes().decode("utf-8", "surrogateescape")

        return saved

    return open_file


def await_lines(editor, *lines):
    try:
        wait_until(lambda: editor.lines() == list(lines))
    except AssertionError:
        assert editor.lines() == list(lines), editor.status()


def after(prefix, reply):
    return lambda call: reply if call.prompt.endswith(prefix) else ""


def test_ghost_text_is_drawn_and_tab_accepts_it_in_a_file_with_crlf_and_emoji(editor, write):
    editor.script.reply = after("'é😀', ", "a, g(b));\n")
    saved = write("// \r\nfoo('é😀', |)\r\nbar();\r\n", "app.js")
    await_lines(editor, "//", "foo('é😀', a, g(b));", "bar();")
    assert saved() == "// \r\nfoo('é😀', )\r\nbar();\r\n"
    editor.type("\tÜÛÝ")  # Vim takes these letters for Alt and a key.
    assert saved() == "// \r\nfoo('é😀', a, g(b));ÜÛÝ\r\nbar();\r\n"
    assert "ready" in editor.status()


def test_a_block_is_accepted_by_word_by_line_and_whole(editor, write):
    editor.script.reply = after("(a):\n    ", "total = été(a)\n    b = 2\n\n    return total\n")
    saved = write("def f(a):\n    |\n")
    await_lines(editor, "def f(a):", "    total = été(a)", "    b = 2", "", "    return total")
    editor.script.delay_s = 600
    for key, body in (
        (ALT_RIGHT, "total"),
        (ALT_RIGHT * 2, "total = été"),
        (ALT_DOWN * 2, "total = été(a)\n    b = 2"),
    ):
        editor.type(key)
        assert saved() == f"def f(a):\n    {body}\n"
    editor.type("\t")
    assert saved() == "def f(a):\n    total = été(a)\n    b = 2\n\n    return total\n"


def test_word_by_word_neither_doubles_nor_loses_a_closer(editor, write):
    editor.script.reply = after("max(", "len(a), b) + 1\n")
    saved = write("x = max(|)\n")
    await_lines(editor, "x = max(len(a), b) + 1")
    editor.type(ALT_RIGHT * 2)
    assert saved() == "x = max(len()\n"
    editor.type(ALT_RIGHT * 6)
    assert saved() == "x = max(len(a), b) + 1\n"


def test_a_chain_of_tabs_leaves_each_closer_once(editor, write):
    editor.script.reply = writing("y = max(min(len(items¿), limit¿), floor(low¿)) + 1")
    saved = write("y = max(min(|))\n")
    for line in ("len(items))", "len(items), limit))", "len(items), limit), floor(low)"):
        await_lines(editor, f"y = max(min({line}")
        editor.type("\t")
        assert saved() == f"y = max(min({line}\n"


@pytest.mark.parametrize(("keys", "result"), [("cl", "close()"), ("a", "a"), ("c" + LEFT * 2, "c")])
def test_typing_on_keeps_only_a_suggestion_that_still_fits(keys, result, editor, write):
    editor.script.reply = after("stream.", "close()\n")
    saved = write("stream.|\n")
    await_lines(editor, "stream.close()")
    editor.script.delay_s = 600
    editor.type(keys + "\t")
    assert "".join(saved().split()) == f"stream.{result}"  # Tab may have indented.


def test_asking_now_the_alternatives_and_the_reason_for_silence(editor, write):
    editor.script.reply = lambda call: f"option{call.sampling.choice}_"
    saved = write("z = |name\n")
    wait_until(lambda: "before other code" in editor.status())
    editor.type(editor.ASK)
    wait_until(lambda: "(1/3)" in editor.lines()[0])
    editor.type(editor.NEXT + editor.NEXT + editor.PREVIOUS)
    [line] = editor.lines()
    editor.type("\t")
    assert ("(2/3)" in line, saved()) == (True, line.replace(" (2/3)", "") + "\n")


def test_a_byte_that_is_not_utf8_is_kept_and_stops_nothing(editor, write):
    editor.script.reply = after("print(", "name)\n")
    saved = write("# é caf\udce9\nprint(|)\n")
    wait_until(lambda: editor.lines()[1] == "print(name)")
    editor.type("\t")
    assert saved() == "# é caf\udce9\nprint(name)\n"


def test_off_sends_nothing_and_tab_does_what_it_did_before(editor, write):
    editor.script.reply = after("loud = ", "1 + 2\n")
    saved = write("if a:\n|\n")
    editor.turn(is_on=False)
    editor.type("\tquiet")
    assert "Off here" in editor.status()
    editor.type("\x7f" * 5)
    editor.turn(is_on=True)
    editor.type("loud = ")
    await_lines(editor, "if a:", "    loud = 1 + 2")
    assert saved() == "if a:\n    loud = \n"
    assert not any("quiet" in call.prompt for call in editor.script.every_call)
    if editor.name == "vim":
        saved = write("own|\n")
        editor.type("\t")
        assert saved() == "own mapping\n"


def test_a_secret_file_says_why_it_is_silent(editor, write):
    write('{"key": |}\n', "secrets.json")
    wait_until(lambda: "may hold secrets" in editor.status())


def test_the_language_server_is_started_again_after_it_dies(editor, write):
    editor.script.reply = after("again = ", "1 + 2\n")
    write("again = |\n")
    await_lines(editor, "again = 1 + 2")
    [server] = psutil.Process(editor.pid).children()
    server.kill()
    wait_until(lambda: "has ended" in editor.status())
    editor.type("\x7f" * len("again = ") + "anew = ")
    editor.script.reply = after("anew = ", "3 + 4\n")
    wait_until(lambda: editor.type(editor.ASK) or "has ended" not in editor.status())
    await_lines(editor, "anew = 3 + 4")


@pytest.mark.parametrize("running", ["emacs"], indirect=True)
def test_eglot_offers_suggestions_in_the_menu(editor, write):
    if editor.evaluate('(locate-library "eglot")') == "nil":
        lacking("Emacs 29 or later; see `make editors`")
    editor.script.reply = after("import numpy a", "s np\n")
    saved = write("import numpy a|\n")
    editor.type("\x1bxforetype-eglot\r")
    wait_until(lambda: editor.evaluate("(and (fboundp 'eglot-managed-p) (eglot-managed-p))") == "t")
    wait_until(lambda: editor.evaluate("(completion-at-point)") and saved() == "import numpy as np\n")
