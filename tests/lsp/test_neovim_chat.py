"""Chat actions in real Neovim, with just the configuration that `foretype setup neovim` prints."""

import pytest

from support.commands import wait_until
from support.neovim import MARKS, neovim, press, saved
from support.scripted_model import scripted

pytestmark = MARKS


@pytest.fixture
def model(tiny_folder, monkeypatch):
    with scripted(tiny_folder, chat_template="chatml") as script:
        monkeypatch.setenv("FORETYPE_SERVER", script.url)
        yield script
        script.hurry()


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


def test_a_command_with_no_range_takes_the_function_at_the_cursor(model, tmp_path):
    model.reply = lambda call: "```python\ndef g(b):\n    return b + b\n```" if "Add" in call.prompt else ""
    first, second = "def f(a):\n    return a\n\n\n", "def g(b):\n    return 2 * b\n"
    with neovim(tmp_path / "app.py", first + second) as nvim:
        press(nvim, "G:Foretype rewrite Add<CR>")
        wait_until(lambda: "+    return b + b" in nvim.current.buffer[:])
        assert saved(nvim, tmp_path / "app.py", "<CR>") == first + second.replace("2 * b", "b + b")
