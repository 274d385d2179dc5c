"""The extension for Linux, with the bundle inside, in code-server."""

import json
import subprocess
import time
from pathlib import Path

import psutil
import pytest
from playwright.sync_api import expect

from support.bundles import Installed, bare_environment, built
from support.commands import wait_until
from support.editor import real_editor
from support.network import isolated
from support.vscode import QUIET, choose_file, ghost, press, status, window


@pytest.mark.slow
@isolated
def test_the_extension_and_a_packed_model_are_the_whole_setup(packed_model, tmp_path):
    """With `-s`, this prints how long each step took."""
    programs = Path(real_editor("code-server")).parent
    (data := tmp_path / "code").joinpath("User").mkdir(parents=True)
    (data / "User/settings.json").write_text(json.dumps(QUIET))
    command = [programs / "node", programs.parent / "share/code-server/out/node/entry.js", "--config", data / "config"]
    command += ["--user-data-dir", data, "--extensions-dir", extensions := tmp_path / "Zoë's extensions"]
    # Without VSCODE_CLI, VS Code would take its PATH from a login shell.
    environment = bare_environment(tmp_path / "home") | {"EXTENSIONS_GALLERY": "{}", "VSCODE_CLI": "1"}
    (project := tmp_path / "project").mkdir()
    (file := project / "sums.py").write_text(
        code := "def add(a, b):\n    return a + b\n\n\ndef subtract(a, b):\n    re"
    )
    started = time.monotonic()

    def report(step):
        print(f"{time.monotonic() - started:5.1f} s: {step}")

    install = [*command, "--install-extension", built("foretype-linux-x64.vsix")]
    subprocess.run(install, env=environment, check=True, capture_output=True)
    report("installed")
    [program] = extensions.glob("*/foretype/bin/foretype")
    bundled = Installed([program], environment)
    try:
        with window(command, environment, data, file) as page:
            page.get_by_role("button", name="Use a Packed Model...").click()
            report("asked")
            choose_file(page, packed_model, "Use This Model")
            expect(status(page)).to_contain_text("ready")
            report("ready")
            page.get_by_text("add", exact=True).click()  # A notification covers the middle of the window.
            press(page, "Control+End", "t")
            expect(ghost(page).first).to_be_visible()
            report("suggested")
            press(page, "Tab")
            wait_until(lambda: file.read_text().startswith(f"{code}turn a - b"))

            [record] = (tmp_path / "home").rglob("[0-9]*.json")
            server = psutil.Process(json.loads(record.read_text())["pid"])
            assert Path(server.exe()).is_relative_to(extensions)
            assert "/usr/bin" not in server.environ()["PATH"]
    finally:
        bundled.printed("stop")
