"""Real Neovim, with just the configuration that `foretype setup neovim` prints."""

from contextlib import contextmanager, suppress

import pynvim
import pytest

from support.commands import foretype, wait_until
from support.editor import real_editor

MARKS = [
    pytest.mark.slow,
    pytest.mark.filterwarnings("ignore::ResourceWarning", "ignore::pytest.PytestUnraisableExceptionWarning"),
]


@contextmanager
def started(*arguments):
    nvim = pynvim.attach("child", argv=[real_editor("nvim"), "-n", "--embed", "--headless", *map(str, arguments)])
    try:
        yield nvim
        assert nvim.vvars["errmsg"] == ""
    finally:
        with suppress(EOFError, OSError):
            nvim.command("stopinsert | qall!")
        nvim.close()


@contextmanager
def neovim(path, text):
    path.write_bytes(text.encode())
    (config := path.with_name("foretype.lua")).write_bytes(foretype("setup", "neovim").stdout)
    with started("--clean", "-u", config) as nvim:
        assert nvim.funcs.has("nvim-0.12")
        nvim.command(f"edit {path}")
        wait_until(lambda: nvim.exec_lua("return #vim.lsp.get_clients({ bufnr = 0 }) == 1"))
        wait_until(lambda: nvim.vars.get("foretype_status", {}).get("state") == "ready")
        yield nvim


def press(nvim, keys):
    """Returns once Neovim has read the keys, and has run the callbacks that they scheduled, such as accepting."""
    nvim.vars["has_caught_up"] = False
    nvim.input(keys + "<Cmd>lua vim.schedule(function() vim.g.has_caught_up = true end)<CR>")
    wait_until(lambda: nvim.vars["has_caught_up"])


def saved(nvim, path, keys):
    press(nvim, keys)
    press(nvim, "<Esc>")
    nvim.command("write")
    return path.read_bytes().decode()


GHOST = """
local space = vim.api.nvim_get_namespaces()['nvim.lsp.inline_completion']
local mark = vim.api.nvim_buf_get_extmarks(0, space, 0, -1, { details = true })[1]
if not mark then return nil end
local lines = { mark[4].virt_text[1][1] }
for _, line in ipairs(mark[4].virt_lines or {}) do table.insert(lines, line[1][1]) end
return { table.concat(lines, '\\n'), mark[4].virt_text_pos }
"""


def ghost(nvim):
    wait_until(lambda: nvim.exec_lua(GHOST))
    return nvim.exec_lua(GHOST)


def drawn(nvim):
    """Gives the first line of the screen, with its ghost text."""
    nvim.command("redraw")
    return nvim.eval("join(map(range(1, 80), 'screenstring(1, v:val)'), '')").rstrip()


DRAWN = """
local space = vim.api.nvim_get_namespaces()['foretype.edit']
local marks = vim.api.nvim_buf_get_extmarks(0, space, 0, -1, { details = true })
return vim.tbl_map(function(mark) return mark[4].virt_text and mark[4].virt_text[1][1] or '' end, marks)
"""


def await_hint(nvim, hint):
    wait_until(lambda: any(text.startswith(hint) for text in nvim.exec_lua(DRAWN)))


def text_of(nvim):
    return "\n".join(nvim.current.buffer[:]) + "\n"
