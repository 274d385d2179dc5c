"""Next edits and chat actions in real Neovim, with just the configuration that `foretype setup neovim` prints."""

import pytest

from support.commands import wait_until
from support.neovim import MARKS, neovim, press, saved
from support.scripted_model import scripted

pytestmark = MARKS

DRAWN = """
local space = vim.api.nvim_get_namespaces()['foretype.edit']
local marks = vim.api.nvim_buf_get_extmarks(0, space, 0, -1, { details = true })
return vim.tbl_map(function(mark) return mark[4].virt_text and mark[4].virt_text[1][1] or '' end, marks)
"""


@pytest.fixture
def model(tiny_folder, monkeypatch):
    with scripted(tiny_folder, chat_template="chatml") as script:
        monkeypatch.setenv("FORETYPE_SERVER", script.url)
        yield script
        script.hurry()


def tab_at(nvim, hint):
    wait_until(lambda: hint in nvim.exec_lua(DRAWN))
    press(nvim, "<Tab>")


@pytest.mark.usefixtures("model")
def test_a_parameter_is_renamed_once_and_tab_does_the_rest(tmp_path):
    path, text = tmp_path / "app.py", "def area(w, h):\r\n    print('😀', w)\r\n    return w * h\r\nw = 1\r\n"
    with neovim(path, text) as nvim:
        nvim.command("nnoremap <buffer> <Tab> <Cmd>let g:own_tab = 1<CR>")
        press(nvim, "fwciwwidth<Esc>")
        for line in (2, 3):
            tab_at(nvim, f"Tab to jump to the edit on line {line}")
            assert "width" in nvim.exec_lua(DRAWN)
            tab_at(nvim, "Tab to accept")
        assert saved(nvim, path, "<Tab>") == text.replace("w", "width", 3)
        assert nvim.vars["own_tab"] == 1
        assert saved(nvim, path, "u") == text.replace("w", "width", 2)


@pytest.mark.usefixtures("model")
def test_an_argument_is_added_twice_and_tab_goes_through_the_calls_until_esc(tmp_path):
    path, other = tmp_path / "app.js", tmp_path / "other.js"
    other.write_text("send(d);\nsend(e);\n")
    with neovim(path, "send(a);\nsend(b);\nskip(1);\nsend(c);\n") as nvim:
        nvim.command(f"edit {other}")
        wait_until(lambda: nvim.exec_lua("return #vim.lsp.get_clients({ bufnr = 0 }) == 1"))
        nvim.command(f"edit {path}")
        press(nvim, "f)i, ctx<Esc>j0f)i, ctx<Esc>")
        for place in ("on line 4", f"in {other}"):
            tab_at(nvim, f"Tab to jump to the edit {place}")
            tab_at(nvim, "Tab to accept")
        wait_until(lambda: "Tab to jump to the edit on line 2" in nvim.exec_lua(DRAWN))
        press(nvim, "<Esc>")
        assert nvim.exec_lua(DRAWN) == []
        nvim.command("wall")
    assert (path.read_text(), other.read_text()) == (
        "send(a, ctx);\nsend(b, ctx);\nskip(1);\nsend(c, ctx);\n",
        "send(d, ctx);\nsend(e);\n",
    )


def test_a_selection_is_rewritten_previewed_applied_and_undone(model, tmp_path):
    path, text = tmp_path / "app.py", "def f(a):\n    b = a\n    return b\n"
    model.reply = lambda call: "```python\nif a:\n  return a\n```" if "Be direct" in call.prompt else ""
    with neovim(path, text) as nvim:
        nvim.exec_lua("""
            vim.ui.input = function(_, answer) answer('Be direct') end
            vim.ui.select = function(items, _, choose) choose(items[#items], #items) end
        """)
        press(nvim, "jVjgra")
        wait_until(lambda: "+    if a:" in nvim.current.buffer[:])
        assert nvim.buffers[1][:] == text.splitlines()
        assert saved(nvim, path, "<CR>") == "def f(a):\n    if a:\n        return a\n"
        assert saved(nvim, path, "u") == text

        press(nvim, ":2,3Foretype rewrite Be direct<CR>")
        wait_until(lambda: "+    if a:" in nvim.current.buffer[:])
        nvim.buffers[1][:0] = ["# moved"]
        press(nvim, "<CR>")
        assert "has changed" in nvim.current.window.options["winbar"]
        assert saved(nvim, path, "q") == f"# moved\n{text}"

        model.delay_s = 60
        press(nvim, ":3Foretype ask Be direct?<CR>")
        wait_until(lambda: "direct?" in model.calls[-1].prompt)
        press(nvim, "q")
        wait_until(lambda: model.calls[-1].state == "stopped")
