"""The keys and commands that `foretype setup neovim` gives beside Tab, in real Neovim."""

import shutil

import pytest

from support.commands import wait_until
from support.neovim import MARKS, drawn, ghost, neovim, press, saved
from support.scripted_model import writing

pytestmark = MARKS


@pytest.fixture
def path(script, tmp_path, monkeypatch):
    monkeypatch.setenv("FORETYPE_SERVER", script.url)
    return tmp_path / "app.py"


def test_a_word_or_a_line_is_accepted_and_the_rest_stays_on_offer(script, path):
    script.reply = lambda call: "" if "total" in call.prompt else "total = été(a)\n    b = 2\n    return total\n"
    with neovim(path, "def f(a):\n    \n") as nvim:
        nvim.input("GA")
        for key, line in (
            ("Right", "total"),
            ("Right", "total ="),
            ("Right", "total = été"),
            ("Down", "total = été(a)"),
        ):
            ghost(nvim)
            press(nvim, f"<M-{key}>")
            assert nvim.current.buffer[1:] == [f"    {line}"]
        ghost(nvim)
        assert saved(nvim, path, "<M-Down>") == "def f(a):\n    total = été(a)\n    b = 2\n"


def test_word_by_word_neither_doubles_nor_loses_a_closer(script, path):
    script.reply = lambda call: "" if "len" in call.prompt else "len(a), b) + 1\n"
    with neovim(path, "x = max()\n") as nvim:
        nvim.input("$i")
        while not nvim.current.line.endswith("1"):
            ghost(nvim)
            press(nvim, "<M-Right>")
        assert nvim.current.line == "x = max(len(a), b) + 1"


def test_asking_now_the_alternatives_and_the_reason_for_silence(script, path):
    script.reply = lambda call: f"option{call.sampling.choice}_"
    with neovim(path, "x = name\n") as nvim:
        nvim.input("fni")
        wait_until(lambda: "before other code" in nvim.command_output("Foretype"))
        nvim.input("<M-Bslash>")
        seen = [ghost(nvim)[0]]
        for key in ("<M-]>", "<M-]>", "<M-[>"):
            press(nvim, key)
            seen.append(ghost(nvim)[0])
        assert (len(set(seen)), seen[3]) == (3, seen[1])
        assert "No suggestion" not in nvim.command_output("Foretype status")
        assert saved(nvim, path, "<Tab>") == f"x = {seen[1]}name\n"


@pytest.mark.parametrize("language", ["", "python"])
def test_a_language_that_is_off_sends_nothing_until_it_is_on_again(language, script, path):
    script.reply = "1\n"
    with neovim(path, "\n") as nvim:
        nvim.command("Foretype off markdown")
        nvim.command(f"Foretype off {language}")
        press(nvim, "iquiet = <M-Bslash><Cmd>sleep 1500m<CR>")
        assert "Off here" in nvim.command_output("Foretype")
        assert not any("quiet" in call.prompt for call in script.every_call)
        nvim.command(f"Foretype on {language}")
        nvim.input("<M-Bslash>")
        assert (ghost(nvim)[0], nvim.vars["foretype_enabled"]["markdown"]) == ("1", False)


@pytest.mark.usefixtures("own_servers")
def test_the_model_changes_while_the_user_types(real_folder, tiny_folder, tmp_path, monkeypatch):
    (config := tmp_path / "config.toml").write_text(f"model = '{shutil.copytree(tiny_folder, tmp_path / 'first')}'\n")
    monkeypatch.setenv("FORETYPE_CONFIG", str(config))
    with neovim(tmp_path / "app.py", "\n") as nvim:
        nvim.command(f"Foretype model {real_folder}")
        nvim.input("i")

        def has_changed():
            press(nvim, "x = 1<Cmd>sleep 300m<CR><C-U>")
            assert nvim.vars["foretype_status"]["state"] == "ready"
            return nvim.vars["foretype_status"]["message"] == real_folder.name

        wait_until(has_changed)
        nvim.input("import numpy as")
        wait_until(lambda: ghost(nvim)[0].startswith(" np"))


def test_a_chain_of_tabs_leaves_each_closer_once_and_draws_the_line_as_it_will_be(script, path):
    script.reply = writing("x = max(min(len(items¿), limit¿), floor(low¿)) + 1")
    with neovim(path, "x = max(min())\n") as nvim:
        nvim.ui_attach(80, 10, rgb=True)
        nvim.input("$hi")
        for line in ("len(items))", "len(items), limit))", "len(items), limit), floor(low)"):
            wait_until(lambda line=line: drawn(nvim) == f"x = max(min({line}" != nvim.current.line)
            press(nvim, "<Tab>")
            assert nvim.current.line == f"x = max(min({line}"
        ghost(nvim)
        assert saved(nvim, path, "<Tab>") == "x = max(min(len(items), limit), floor(low)) + 1\n"


def test_ghost_text_that_no_longer_fits_what_was_typed_is_not_drawn(script, path):
    script.reply = lambda call: "close()\n" if call.prompt.endswith(".") else ""
    with neovim(path, "stream.\n") as nvim:
        nvim.ui_attach(80, 10, rgb=True)
        nvim.input("A")
        ghost(nvim)
        script.delay_s = 600
        for keys, line in (("c", "stream.close()"), ("<BS>a", "stream.a")):
            script.reply = "late"
            press(nvim, keys)
            assert drawn(nvim) == line
        script.hurry()


def test_the_toggle_leaves_only_asking(script, path):
    script.reply = "1 + 2\n"
    with neovim(path, "x = \n") as nvim:
        nvim.command("Foretype toggle")
        nvim.input("A")
        wait_until(lambda: "only when you ask" in nvim.vars.get("foretype_silence", ""))
        nvim.input("<M-Bslash>")
        assert ghost(nvim)[0] == "1 + 2"
