"""The packaged extension in code-server, driven through Chromium."""

import json
import os
import re
import signal
import subprocess
from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import expect

from support import ROOT
from support.browser import chromium
from support.commands import foretype, wait_until
from support.editor import real_editor

VSIX = ROOT / "dist/foretype.vsix"
QUIET = {
    "chat.disableAIFeatures": True,
    "editor.minimap.enabled": False,
    "editor.quickSuggestions": {"other": "off"},
    "editor.fontSize": 16,
    "files.autoSave": "afterDelay",
    "files.autoSaveDelay": 100,
    "security.workspace.trust.enabled": False,
    "telemetry.telemetryLevel": "off",
    "workbench.colorTheme": "Dark Modern",
    "workbench.secondarySideBar.defaultVisibility": "hidden",
    "workbench.startupEditor": "none",
}
DRAWN = """() => [...document.querySelectorAll(".view-line span")]
    .flatMap((span) => ["::before", "::after"].map((part) => getComputedStyle(span, part).content))
    .filter((content) => content.startsWith('"')).map((content) => content.slice(1, -1).replaceAll("\u00a0", " "))"""
SHOWN = """() => [...document.querySelectorAll(".view-line")].sort((a, b) => a.offsetTop - b.offsetTop)
    .map((line) => line.textContent.replaceAll("\u00a0", " ")).join("\\n")"""


@contextmanager
def code_server(home, file, settings=(), folder=None):
    program = real_editor("code-server")
    printed = json.loads(re.sub(r"(?m)^//.*", "", foretype("setup", "vscode").stdout.decode()))
    for scope, values in (
        ("User", QUIET),
        ("Machine", printed | dict(settings)),
    ):  # the second has the remote settings
        (home / scope).mkdir(parents=True)
        (home / scope / "settings.json").write_text(json.dumps(values))
    extensions = Path(os.environ["XDG_CONFIG_HOME"], "extensions")  # The tests of one run share the install.
    command = [program, "--user-data-dir", home, "--extensions-dir", extensions, "--config", home / "config"]
    path = f"{Path(program).parent}{os.pathsep}{os.environ['PATH']}"  # for its own Node.js
    environment = os.environ | {"PATH": path, "XDG_DATA_HOME": str(home), "EXTENSIONS_GALLERY": "{}"}
    if not extensions.exists():
        subprocess.run([*command, "--install-extension", VSIX], env=environment, check=True, capture_output=True)
    with window(command, environment, home, file, folder) as page:
        yield page


@contextmanager
def window(command, environment, home, file, folder=None):
    """Starts code-server, and opens the file in a browser."""
    flags = ["--auth", "none", "--bind-addr", "127.0.0.1:0", "--disable-telemetry", "--disable-update-check"]
    with subprocess.Popen(
        [*command, *flags], env=environment, stdout=subprocess.PIPE, start_new_session=True
    ) as server:
        try:
            url = next(
                found[0] for line in server.stdout if (found := re.search(r"http://127.0.0.1:\d+", line.decode()))
            )
            with chromium() as browser:
                page = browser.new_page(viewport={"width": 900, "height": 420})
                payload = json.dumps([["openFile", f"vscode-remote://{url[7:]}{file}"]])
                page.goto(f"{url}/?folder={folder or file.parent}&payload={payload}")
                expect(page.locator(".view-lines").first).to_be_visible()
                try:
                    yield page
                except Exception:
                    page.screenshot(path=home / "failure.png")
                    raise
        finally:
            os.killpg(server.pid, signal.SIGKILL)


def status(page):
    return page.locator('[id="foretype.foretype.foretype.status"]')


def ghost(page):
    return page.locator(".ghost-text-decoration, .ghost-text-decoration-preview, .ghost-text")


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def run_command(page, title):
    page.keyboard.press("F1")
    page.keyboard.type(title)
    page.get_by_role("option", name=title).first.click()


def choose_file(page, path, button):
    expect(page.get_by_role("option", name="..")).to_be_visible()  # The first listing writes over what was typed.
    expect(page.locator(".quick-input-progress .active")).to_have_count(0)
    page.locator(".quick-input-box input").fill(str(path))
    expect(page.get_by_role("option", name=path.name).first).to_be_visible()
    page.get_by_role("button", name=button).click()


@contextmanager
def editing(script, file, folder=None, settings=()):
    settings = {"foretype.server": script.url, "editor.quickSuggestions": {"other": "on"}} | dict(settings)
    with code_server((folder or file.parent).with_name("home"), file, settings, folder) as page:
        expect(status(page)).to_contain_text("ready")
        page.locator(".view-lines").first.click()
        yield page


def go_to(page, line, column):
    press(page, "Control+Home", *["ArrowDown"] * (line - 1), *["ArrowRight"] * column)


def await_hint(page, hint):
    wait_until(lambda: any(text.startswith(hint) for text in page.evaluate(DRAWN)))


def await_no_hint(page):
    wait_until(lambda: not page.evaluate(DRAWN))
