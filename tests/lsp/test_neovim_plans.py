"""Plans of edits in real Neovim, with just the configuration that `foretype setup neovim` prints."""

import pytest

from support.commands import wait_until
from support.neovim import DRAWN, GHOST, MARKS, await_hint, ghost, neovim, press, saved, text_of
from support.renaming import RENAMED, REPORT, SKIPPED, TOO_MANY_TABS, TYPED, in_quick_succession

pytestmark = MARKS


@pytest.fixture
def path(script, tmp_path, monkeypatch):
    monkeypatch.setenv("FORETYPE_SERVER", script.url)
    script.reply = "_ghost"
    return tmp_path / "app.py"


@pytest.fixture
def nvim(path):
    """Neovim in insert mode, with ghost text after the name that is to be changed."""
    with neovim(path, REPORT) as nvim:
        nvim.input("j^ea")
        assert ghost(nvim)[0] == "_ghost"
        yield nvim


@pytest.mark.parametrize("keys", ["ults<Tab>", "ults<Esc><Tab>"])
def test_quick_tabs_finish_a_rename_in_either_mode_and_the_keys_are_given_back(keys, nvim):
    nvim.command("nnoremap <buffer> <Tab> <Cmd>let g:own_tabs += 1<CR>")
    nvim.vars["own_tabs"] = 0
    nvim.input(keys)
    in_quick_succession(lambda key: nvim.input(f"<{key}>"), TOO_MANY_TABS)
    press(nvim, "")
    wait_until(lambda: not nvim.exec_lua(DRAWN))
    assert (text_of(nvim), nvim.vars["own_tabs"]) == (RENAMED, 0)
    press(nvim, "<Esc><Tab>")
    assert nvim.vars["own_tabs"] == 1


def test_esc_skips_one_place_and_shift_tab_takes_the_rest_as_one_undo_step(nvim, path):
    press(nvim, "ults<Esc><Tab><Esc>")
    await_hint(nvim, "2 of 4 · Tab to line 5 · S-Tab all · Esc skip")
    press(nvim, "<S-Tab>")
    assert text_of(nvim) == SKIPPED
    assert saved(nvim, path, "u") == TYPED


def test_a_plan_hides_ghost_text_leaves_indenting_alone_and_is_dropped(nvim):
    nvim.input("ults")
    await_hint(nvim, "1 of 4 · Tab to line 4")
    wait_until(lambda: not nvim.exec_lua(GHOST))
    press(nvim, "<Esc>ggI<Tab><BS><Esc>")
    await_hint(nvim, "1 of 4")
    press(nvim, "<C-c>")
    assert (nvim.exec_lua(DRAWN), nvim.funcs.maparg("<Esc>", "n"), text_of(nvim)) == ([], "", TYPED)


def test_a_suggestion_that_is_asked_for_takes_tab_from_the_plan(nvim, path):
    nvim.input("ults")
    await_hint(nvim, "1 of 4")
    press(nvim, "<M-Bslash>")
    assert (ghost(nvim)[0], nvim.exec_lua(DRAWN)) == ("_ghost", [])
    assert saved(nvim, path, "<Tab>") == REPORT.replace("res =", "results_ghost =")


def test_an_early_tab_with_no_plan_keeps_its_place_among_the_keys(script, path):
    script.reply = ""
    with neovim(path, "\n") as nvim:
        assert saved(nvim, path, "ia<Tab>b<Tab><Tab>c") == "a   b       c\n"


def test_each_place_is_an_undo_step_in_a_file_with_crlf_and_an_emoji(path):
    text = "def area(w, h):\r\n    print('😀', w)\r\n    return w * h\r\nw = 1\r\n"
    with neovim(path, text) as nvim:
        press(nvim, "fwciwwidth<Esc>")
        for hint in ("1 of 2 · Tab to line 2", "1 of 2 · Tab accepts", "2 of 2 · Tab to line 3", "2 of 2 · Tab acc"):
            await_hint(nvim, hint)
            assert "width" in nvim.exec_lua(DRAWN)
            press(nvim, "<Tab>")
        assert saved(nvim, path, "") == text.replace("w", "width", 3)
        assert saved(nvim, path, "u") == text.replace("w", "width", 2)


@pytest.mark.parametrize("keys", ["<Tab>" * 6, "a" + "<Tab>" * 6, "<S-Tab>"])
def test_an_argument_that_is_added_twice_is_followed_into_another_file(keys, path):
    path, other = path.with_name("app.js"), path.with_name("other.js")
    other.write_text("send(d);\nsend(e);\n")
    with neovim(path, "send(a);\nsend(b);\nskip(1);\nsend(c);\n") as nvim:
        nvim.command(f"edit {other}")
        wait_until(lambda: nvim.exec_lua("return #vim.lsp.get_clients({ bufnr = 0 }) == 1"))
        nvim.command(f"edit {path}")
        press(nvim, "f)i, ctx<Esc>j0f)i, ctx<Esc>")
        await_hint(nvim, "1 of 3 · Tab to line 4")
        press(nvim, keys)
        nvim.command("wall")
    assert path.read_text() == "send(a, ctx);\nsend(b, ctx);\nskip(1);\nsend(c, ctx);\n"
    assert other.read_text() == "send(d, ctx);\nsend(e, ctx);\n"
