"""The ways to install the plugin in real Neovim, and what `:checkhealth foretype` then says."""

import json
import os
import shutil
import subprocess
import tomllib

import pytest

from support import ROOT
from support.commands import wait_until
from support.editor import FORETYPE_LSP, printed_setup
from support.installs import HARD_NAME, HARDEST_NAME, install_in
from support.neovim import MARKS, ghost, press, saved, started

pytestmark = MARKS

LOAD = f"vim.cmd.source({json.dumps(str(ROOT / 'editors/load.vim'))})\n"


@pytest.fixture
def config(script, tmp_path, monkeypatch):
    """Neovim's configuration folder, for a user with no Foretype on the PATH."""
    monkeypatch.setenv("FORETYPE_SERVER", script.url)
    monkeypatch.setenv("PATH", os.defpath)
    for kind in ("CONFIG", "DATA", "CACHE"):
        monkeypatch.setenv(f"XDG_{kind}_HOME", str(tmp_path / kind.lower()))
    (tmp_path / "config/nvim/plugin").mkdir(parents=True)
    return tmp_path / "config/nvim"


def await_state(nvim, state):
    wait_until(lambda: nvim.vars.get("foretype_status", {}).get("state") == state)


def health(nvim):
    nvim.command("checkhealth foretype")
    report = "\n".join(nvim.current.buffer[:])
    nvim.command("bwipeout")
    return report


def assert_suggests(nvim, script, path):
    script.reply = lambda call: "1 + 2\n" if call.prompt.endswith("= ") else ""
    await_state(nvim, "ready")
    nvim.input("ix = ")
    ghost(nvim)
    assert saved(nvim, path, "<Tab>") == "x = 1 + 2\n"


@pytest.mark.parametrize("shell", ["/bin/sh", "/bin/bash"])
def test_the_saved_lines_work_in_any_folder_and_after_an_upgrade(shell, config, script, tmp_path, monkeypatch):
    monkeypatch.setenv("SHELL", shell)
    install = install_in(tmp_path / HARD_NAME)
    (config / "plugin/foretype.lua").write_bytes(install.printed_setup("neovim"))
    install.upgrade_python()
    with started(path := tmp_path / "é [1].py") as nvim:
        assert_suggests(nvim, script, path)
        report = health(nvim)
        assert report.count(f"The plugin is in {install.plugins}/neovim") == 1
        assert f"{install.folder}/bin/foretype-lsp is version" in report
        assert ("The model is ready" in report, "WARNING" in report, "ERROR" in report) == (True, False, False)
        nvim.command("help foretype-keys")
        assert "KEYS" in nvim.current.line
    shutil.rmtree(install.folder)
    with started(path) as nvim:
        assert "Save `foretype setup neovim` again" in nvim.command_output("messages")


def test_vim_pack_installs_it_from_a_repository(config, script, tmp_path, monkeypatch):
    for name in ("plugin", "editors"):
        shutil.copytree(ROOT / name, tmp_path / "foretype" / name)
    identity = ("-c", "user.name=Test", "-c", "user.email=test@example.com")
    for command in (("init", "-q"), ("add", "."), ("commit", "-qm", "Add the plugin")):
        subprocess.run(["git", *identity, *command], cwd=tmp_path / "foretype", check=True)
    (config / "init.lua").write_text(f"vim.pack.add({{ 'file://{tmp_path}/foretype' }}, {{ confirm = false }})")
    with started(path := tmp_path / "app.py") as nvim:
        wait_until(lambda: "foretype-lsp is not on the PATH" in nvim.command_output("messages"))
        assert "ERROR foretype-lsp is not on the PATH" in health(nvim)
        assert "not on the PATH" in nvim.command_output("Foretype")

    monkeypatch.setenv("PATH", f"{FORETYPE_LSP.parent}{os.pathsep}{os.defpath}")
    with started(path) as nvim:
        assert_suggests(nvim, script, path)
        assert f"The plugin is in {tmp_path}/data/nvim/site/pack" in health(nvim)

        nvim.command("inoremap <buffer> <Tab> <C-n>")
        nvim.command("Foretype off python")
        assert "Something else has mapped Tab (<C-N>)" in (report := health(nvim))
        assert "Suggestions are off for python" in report

    install = install_in(tmp_path / HARDEST_NAME)
    (config / "plugin/foretype.lua").write_bytes(install.printed_setup("neovim"))
    with started() as nvim:  # With both, the one that matches the language server is loaded.
        assert nvim.exec_lua("return require('foretype.install').FOLDER") == f"{install.plugins}/neovim"
        assert nvim.exec_lua("return vim.lsp.config.foretype.cmd") == [f"{install.folder}/bin/foretype-lsp"]


def test_the_plugin_finds_the_install_that_it_is_in_and_tells_of_another_version(config, tmp_path):
    install = install_in(tmp_path / HARD_NAME)
    (install.folder / "bin/foretype-lsp").write_text("#!/bin/sh\necho foretype 0.1.0\n")
    (config / "init.lua").write_text(f"vim.cmd('source ' .. vim.fn.fnameescape([==[{install.plugins}/load.vim]==]))")
    version = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
    with started() as nvim:
        expected = f"This plugin is version {version}, but {install.folder}/bin/foretype-lsp is version 0.1.0"
        assert expected in health(nvim), "editors/neovim/lua/foretype/install.lua must have the package's version"
        (install.folder / "bin/foretype-lsp").write_text("#!/bin/sh\necho 'No module named numpy' >&2; exit 1\n")
        assert "does not run. No module named numpy" in health(nvim)
        nvim.exec_lua("vim.fn.has = function() return 0 end")
        assert "ERROR Foretype needs Neovim 0.12 or later" in health(nvim)


def test_the_health_check_gives_the_servers_fault(config, tmp_path, monkeypatch):
    monkeypatch.setenv("FORETYPE_CONFIG", str(tmp_path / "missing.toml"))
    (config / "init.lua").write_text(printed_setup("neovim"))
    with started(tmp_path / "app.py") as nvim:
        await_state(nvim, "error")
        assert any("ERROR" in line and "missing.toml" in line for line in health(nvim).splitlines())
        nvim.command("let v:errmsg = ''")  # The fault is also shown as an error.


@pytest.mark.parametrize("is_loaded_first", [True, False])
def test_a_pasted_copy_from_an_earlier_version_is_named(is_loaded_first, config):
    pasted = (
        "vim.lsp.config('foretype', { on_init = function() end, handlers = { ['foretype/status'] = function() end } })"
    )
    (config / "plugin/foretype.lua").write_text(pasted)
    (config / ("init.lua" if is_loaded_first else "plugin/later.lua")).write_text(LOAD)
    with started() as nvim:
        warning = f"{config}/plugin/foretype.lua has an older copy"
        wait_until(lambda: warning in nvim.command_output("messages"))
        assert warning in health(nvim)


@pytest.mark.parametrize(
    ("mapping", "text"),
    [
        ("imap <expr> <Tab> col('.') == 1 ? '<Tab>' : 'own'", "\town"),
        ("imap <C-l> <Plug>(foretype-accept)", "\t\t"),
    ],
)
def test_tab_does_what_it_did_before_when_there_is_no_suggestion(mapping, text, config):
    (config / "init.lua").write_text(f"vim.g.foretype_executable = 'sh'\nvim.cmd([[{mapping}]])\n{LOAD}")
    with started() as nvim:
        press(nvim, "i<Tab><Tab>")
        assert nvim.current.line == text
        assert ("Foretype" in nvim.command_output("imap <Tab>")) == ("<Tab>" in mapping)


# These are the calls that sidekick.nvim makes, as its source has them.
SIDEKICK = """
local client = vim.iter(vim.lsp.get_clients({ bufnr = 0 })):find(function(each) return each.name:find('copilot') end)
local params = vim.lsp.util.make_position_params(0, client.offset_encoding)
params.textDocument.version, params.context = vim.lsp.util.buf_versions[1], { triggerKind = 2 }
local edit = client:request_sync('textDocument/copilotInlineEdit', params, 20000).result.edits[1]
assert(edit.textDocument.version == vim.lsp.util.buf_versions[1])
client:notify('textDocument/didShowInlineEdit', { item = { command = { arguments = edit.command.arguments } } })
vim.lsp.util.apply_text_edits({ { range = edit.range, newText = edit.text } }, 1, client.offset_encoding)
client:exec_cmd(edit.command, { bufnr = 1 })
"""


def test_the_setup_for_sidekick_answers_its_calls(config, tmp_path):
    (config / "init.lua").write_text(printed_setup("sidekick.nvim"))
    (path := tmp_path / "app.py").write_text("def f(a):\n    res = a\n    print('😀', res)\n    return res\n")
    with started(path) as nvim:
        wait_until(lambda: nvim.exec_lua("return #vim.lsp.get_clients({ bufnr = 0 }) == 1"))
        press(nvim, "jweaults<Esc>")
        nvim.exec_lua(SIDEKICK)
        nvim.exec_lua(SIDEKICK)
        assert nvim.current.buffer[1:] == ["    results = a", "    print('😀', results)", "    return results"]
        assert nvim.command_output("messages") == ""
