"""Our plugins for Vim and Emacs, in the real editors. Each editor is started once."""

import json
from random import Random

import psutil
import pytest

from foretype.cli.settings import DEFAULT_MODEL

from support import ROOT
from support.commands import wait_until
from support.editor import lacking, printed_setup
from support.held_download import held_download
from support.hub import mock_hub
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


def test_tab_takes_nothing_after_something_else_has_moved_the_cursor(editor, write):
    editor.script.reply = after("max(", "len(a), b) + 1\n")
    saved = write("keep = 1\nx = max(|)\n")
    await_lines(editor, "keep = 1", "x = max(len(a), b) + 1")
    editor.evaluate("cursor(1, 1)" if editor.name == "vim" else "(goto-char 1)")
    editor.type("\t")
    assert saved().lstrip() == "keep = 1\nx = max()\n"


def test_after_an_undo_the_suggestion_is_drawn_once(editor, write):
    editor.script.reply = after("max(", "len(a), b) + 1\n")
    saved = write("x = max(|)\n")
    await_lines(editor, "x = max(len(a), b) + 1")
    editor.type("le" + editor.UNDO)
    assert saved() == "x = max()\n"
    editor.type("A" + LEFT if editor.name == "vim" else editor.ASK)
    await_lines(editor, "x = max(len(a), b) + 1")


def test_a_block_keeps_its_tabs_despite_automatic_indenting_and_wrapping(editor, write):
    block = 'if (a) {\n\t\tputs("words that pass the margin");\n\t}'
    editor.script.reply = after("{\n\t", block + "\n")
    saved = write("void f(int a) {|\r\n}\r\n", "app.c")
    vim = "execute('setlocal cindent textwidth=20 formatoptions+=t noexpandtab shiftwidth=8')"
    editor.evaluate(
        vim if editor.name == "vim" else "(setq fill-column 20 c-basic-offset 8 auto-fill-function 'do-auto-fill)"
    )
    editor.type("\r")
    wait_until(lambda: len(editor.lines()) == 5)
    editor.type("\t")
    assert saved() == f"void f(int a) {{\n\t{block}\n}}\n".replace("\n", "\r\n")


def test_the_model_reads_no_garbage_in_a_file_with_mixed_line_ends(editor, write):
    editor.script.reply = after("a = 1 \nb = 2\nc = ", "3 + 4\n")
    saved = write("a = 1\r\nb = 2\nc = |\r\n")
    wait_until(lambda: "3 + 4" in editor.lines()[2])
    editor.type("\t")
    assert saved() == "a = 1\r\nb = 2\nc = 3 + 4\r\n"


@pytest.mark.parametrize("running", ["emacs"], indirect=True)
def test_a_closer_that_narrowing_hides_is_not_doubled(editor, write):
    editor.script.reply = after("max(", "len(a), b) + 1\n")
    saved = write("x = max(|)\n")
    await_lines(editor, "x = max(len(a), b) + 1")
    editor.evaluate("(progn (narrow-to-region 1 (point)) (foretype-next 0) (setq foretype--items nil))")
    wait_until(lambda: editor.evaluate("(length foretype--items)") != "0")
    editor.type("\t")
    assert saved() == "x = max()\n"


@pytest.mark.parametrize("running", ["emacs"], indirect=True)
def test_the_changes_that_emacs_sends_are_small_and_give_the_buffers_text(editor):
    random, cases = Random(0), []
    for _ in range(300):
        old, new = ("".join(random.choices("ab\n😀", k=random.randrange(7))) for _ in range(2))
        cases += [(old, new, random.randint(0, len(new)))] * (old != new)
    cases.append(("a\n" * 50 + "b😀\n" * 50, "a\n" * 50 + "bc😀\n" + "b😀\n" * 49, 102))
    changes = editor.evaluate(f"""(json-encode (vconcat (mapcar
        (lambda (case) (with-temp-buffer (insert (elt case 1)) (goto-char (1+ (elt case 2)))
                                         (foretype--change (elt case 0) (elt case 1))))
        {json.dumps(cases, ensure_ascii=False, separators=(" ", ""))})))""")
    for (old, new, _), change in zip(cases, json.loads(changes), strict=True):
        start, end = (utf16_offset(old, change["range"][side]) for side in ("start", "end"))
        units = old.encode("utf-16-le")
        assert units[:start].decode("utf-16-le") + change["text"] + units[end:].decode("utf-16-le") == new
    assert change["text"] == "bc"


def utf16_offset(text, position):
    above = "".join(line + "\n" for line in text.split("\n")[: position["line"]])
    return len(above.encode("utf-16-le")) + 2 * position["character"]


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


def test_vim_names_the_cure_for_no_file_types_and_its_tab_still_expands_an_abbreviation():
    with terminal_editor("vim", f"source {ROOT}/editors/load.vim\nfiletype off\niabbrev teh the\n".encode()) as vim:
        vim.type("iteh\t")
        assert vim.evaluate("getline(1)") == "the "
        assert "Add `filetype on` to your vimrc" in vim.status()


def test_a_download_shows_its_progress(own_servers, tmp_path, monkeypatch):
    monkeypatch.setenv("FORETYPE_DEVICE", "cpu")
    monkeypatch.delenv("FORETYPE_SERVER", raising=False)  # The shared editor may still be running.
    with (
        mock_hub(tmp_path, monkeypatch) as hub,
        held_download(hub, DEFAULT_MODEL, tmp_path / "model"),
        terminal_editor("vim", printed_setup("vim").encode()) as vim,
        terminal_editor("emacs", printed_setup("emacs").encode()) as emacs,
    ):
        vim.type(f":edit {tmp_path}/one.py\r")
        emacs.edit(tmp_path / "two.py", 0, 0)
        wait_until(lambda: b"Downloading" in vim.output and b"Downloading" in emacs.output)
