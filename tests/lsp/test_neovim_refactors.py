"""Refactors that cross files in real Neovim, with real language servers, with faulty ones, and with none."""

import json
import sys

import pytest

from support import ROOT
from support.benchmarks import benchmark_with_oracles
from support.commands import wait_until
from support.neovim import MARKS, await_hint, ghost, neovim, press, text_of
from support.network import isolated
from support.repositories import repository

pytestmark = MARKS

MAIL = "def send(to):\n    return to\n"
USES = {
    "first.py": "from mail import send\r\n\r\nprint('😀', send(1))\r\n",
    "second.py": "\ufefffrom mail import send\n\nsend(2)\n",
}


@pytest.fixture
def root(script, tmp_path, monkeypatch):
    monkeypatch.setenv("FORETYPE_SERVER", script.url)
    script.reply = ""
    return tmp_path


def on_disk(root):
    return {name: (root / name).read_bytes().decode() for name in USES}


def modified(nvim):
    return sorted(buffer.name.rpartition("/")[2] for buffer in nvim.buffers if buffer.options["modified"])


@pytest.mark.parametrize("project", ["httpx", "mobx", "x/mod"])
@isolated
def test_tab_alone_finishes_refactors_of_a_real_project_with_its_real_language_server(project):
    tallies = benchmark_with_oracles("refactors").measure(project, renames=2, signatures=1, seed=3)
    assert [harm for tally in tallies.values() for harm in tally.harmful] == []
    assert (tallies["Renames"].finished, tallies["Signatures"].finished) == (2, 1), tallies


def test_a_take_all_changes_closed_files_without_saving_them_and_one_undo_takes_it_back(root):
    with neovim(repository(root, USES) / "mail.py", MAIL) as nvim:
        press(nvim, "wcwpost<Esc>")
        await_hint(nvim, "1 of 4 · Tab to ")
        press(nvim, "<S-Tab>")
        assert (modified(nvim), on_disk(root)) == (["first.py", "mail.py", "second.py"], USES)
        press(nvim, "u")
        assert (modified(nvim), text_of(nvim)) == (["mail.py"], MAIL.replace("send", "post"))
        press(nvim, "<C-r>")
        nvim.command("wall")
    assert on_disk(root) == {name: text.replace("send", "post") for name, text in USES.items()}


def test_an_added_argument_gets_ghost_text_at_each_call(script, root):
    with neovim(repository(root, USES) / "mail.py", MAIL) as nvim:
        press(nvim, "f)i, retries")
        await_hint(nvim, "1 of 2 · Tab to write retries at ")
        script.reply = "7))\n"
        press(nvim, "<Tab>")
        assert ghost(nvim)[0].startswith("7")
        script.reply = ""
        press(nvim, "<Tab>")
        await_hint(nvim, "2 of 2 · Tab to write retries at ")
        press(nvim, "<Tab>")
        press(nvim, "8<Esc>")
        nvim.command("wall")
    assert on_disk(root) == {name: text.replace("(1", "(1, 7").replace("(2", "(2, 8") for name, text in USES.items()}


def test_tab_adds_an_import_and_the_typing_goes_on(root):
    with neovim(repository(root, {"mail.py": MAIL}) / "app.py", "import os\n\n\n") as nvim:
        press(nvim, "Gisent = send(")
        await_hint(nvim, "Tab adds from mail import send")
        press(nvim, "<Tab>")
        press(nvim, "os)")
        assert text_of(nvim) == "import os\n\nfrom mail import send\n\nsent = send(os)\n"


@pytest.mark.parametrize("fault", ["hanging", "crashing", "late", "outdated"])
def test_a_faulty_language_server_holds_nothing_up_and_causes_no_wrong_edit(fault, root):
    box = "class Box:\n    def size(self):\n        return self.size()\n"
    use = "things[0].size()\nthe_other.sizes = 1\n"
    command = [sys.executable, str(ROOT / "tests/support/faulty_server.py"), fault, str(flag := root / "asked")]
    with neovim(repository(root, {"use.py": use}) / "box.py", box) as nvim:
        nvim.exec_lua("vim.notify = function() end; vim.lsp.start({ cmd = vim.json.decode(...) })", json.dumps(command))
        wait_until(lambda: nvim.exec_lua("return #vim.lsp.get_clients({ bufnr = 0 }) == 2"))
        press(nvim, "j^w")
        wait_until(flag.exists)
        press(nvim, "cwweight<Esc>")
        await_hint(nvim, "1 of 1")
        if fault == "late":
            flag.unlink()
            await_hint(nvim, "1 of 2")
        press(nvim, "<S-Tab>")
        nvim.command("wall")
    assert (root / "box.py").read_text() == box.replace("size", "weight")
    assert (root / "use.py").read_text() == (use.replace("size(", "weight(") if fault == "late" else use)
