"""Real Neovim, with just the configuration that `foretype setup neovim` prints."""

import httpx
import pytest

from foretype.client.records import live_records

from support.commands import wait_until
from support.neovim import MARKS, ghost, neovim, press, saved

pytestmark = MARKS


@pytest.mark.usefixtures("own_servers")
def test_the_test_model_writes_ghost_text_and_tab_accepts_it(real_folder, tmp_path, monkeypatch):
    monkeypatch.setenv("FORETYPE_MODEL", str(real_folder))
    text = "# Café 😀\r\nnames = ['Zoë', '李']\r\nfor name in names:\r\n    print('👋', na)\r\n"
    with neovim(tmp_path / "app.py", text) as nvim:
        wait_until(lambda: any(httpx.get(f"{one.url}/health", trust_env=False).is_success for one in live_records()))
        nvim.input("G$i")
        assert ghost(nvim) == ["me)", "overlay"]
        assert saved(nvim, tmp_path / "app.py", "<Tab>") == text.replace("na)", "name)")


@pytest.mark.parametrize(
    ("keys", "result"),
    [
        ("", "compute(a)\n    return x"),
        ("co", "compute(a)\n    return x"),
        ("compute()<Left>", "compute(a)\n    return x"),
        ("zz", "zz  "),
        ("<BS>", ""),
    ],
)
def test_tab_after_typing_on_neither_doubles_nor_loses_text(keys, result, script, tmp_path, monkeypatch):
    monkeypatch.setenv("FORETYPE_SERVER", script.url)
    is_paired = "<Left>" in keys
    script.reply = "compute(a)\n" if is_paired else "compute(a)\n    return x\n"
    result = result.partition("\n")[0] if is_paired else result
    with neovim(tmp_path / "app.py", "# \f \u2028\ndef f(a):\n    \n") as nvim:
        nvim.input("GA")
        assert ghost(nvim)[0] == script.reply.rstrip()
        nvim.command("set softtabstop=0 nosmarttab")
        assert saved(nvim, tmp_path / "app.py", keys + "<Tab>") == f"# \f \u2028\ndef f(a):\n    {result}\n"


@pytest.mark.parametrize(
    ("output", "keys", "result"),
    [
        ("a, g(b));", "", "foo('é😀', a, g(b));|"),
        ("a, g(b));", "a,", "foo('é😀', a, g(b));|"),
        ("a, g(b));", "a, g()<Left>", "foo('é😀', a, g(b));|"),
        ("a, g(b));", "z", "foo('é😀', z\t|)"),
        ("a, g(b));", "a]<Left>", "foo('é😀', a\t|])"),
        ("() => {\n  go();\n});", "", "foo('é😀', () => {\n  go();\n});|"),
    ],
)
def test_tab_replaces_the_rest_of_the_line_and_loses_nothing_typed(output, keys, result, script, tmp_path, monkeypatch):
    monkeypatch.setenv("FORETYPE_SERVER", script.url)
    script.reply = lambda call: output + "\n" if call.prompt.endswith("😀', ") else ""
    with neovim(tmp_path / "app.js", "foo('é😀', )\nbar();\n") as nvim:
        nvim.input("$i")
        assert ghost(nvim)[0] == output
        press(nvim, keys + "<Tab>")
        assert saved(nvim, tmp_path / "app.js", "|") == f"{result}\nbar();\n"


def test_a_secret_file_says_why_it_is_silent(script, tmp_path, monkeypatch):
    monkeypatch.setenv("FORETYPE_SERVER", script.url)
    with neovim(tmp_path / "prod-secrets.yaml", "key: 1\n") as nvim:
        wait_until(lambda: "may hold secrets" in nvim.command_output("messages"))
        assert nvim.vars["foretype_status"]["excluded"]["reason"] == "secret"


def test_a_byte_that_is_not_utf8_on_the_line_is_kept_and_stops_nothing(script, tmp_path, monkeypatch):
    monkeypatch.setenv("FORETYPE_SERVER", script.url)
    script.reply, path = "name)\n", tmp_path / "app.py"
    with neovim(path, "print('', )\n") as nvim:
        nvim.exec_lua("vim.api.nvim_buf_set_text(0, 0, 7, 0, 7, { 'caf\\233' })")
        nvim.input("$i")
        assert ghost(nvim)[0] == "name)"
        press(nvim, "<Tab>")
        press(nvim, "<Esc>")
        nvim.command("write")
    assert path.read_bytes() == b"print('caf\xe9', name)\n"


def test_tab_still_moves_through_a_snippet(script, tmp_path, monkeypatch):
    monkeypatch.setenv("FORETYPE_SERVER", script.url)
    with neovim(tmp_path / "app.py", "\n") as nvim:
        nvim.input("i<Cmd>lua vim.snippet.expand('f(${1}, ${2})')<CR>")
        wait_until(lambda: nvim.current.line == "f(, )")
        assert saved(nvim, tmp_path / "app.py", "a<Tab>b") == "f(a, b)\n"


def test_moving_warms_the_cache_and_tab_still_indents(script, tmp_path, monkeypatch):
    monkeypatch.setenv("FORETYPE_SERVER", script.url)
    with neovim(tmp_path / "app.py", "a = 1\nb = 2\nc = 3\n") as nvim:
        nvim.input("j")
        wait_until(lambda: "a = 1\n" in [call.prompt for call in script.every_call])
        assert saved(nvim, tmp_path / "app.py", "i<Tab>") == "a = 1\n    b = 2\nc = 3\n"
        assert script.calls == []
