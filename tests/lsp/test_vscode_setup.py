"""A first start of the packaged extension, in code-server."""

import re

import pytest
from playwright.sync_api import expect

from foretype.cli.settings import DEFAULT_MODEL

from support.commands import FORETYPE
from support.editor import FORETYPE_LSP
from support.held_download import PART_WAY, held_download
from support.hub import mock_hub
from support.vscode import choose_file, code_server, run_command, status

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("own_servers")]


def toast(page, text):
    return page.locator(".notification-toast", has_text=text)


def test_from_a_wrong_path_to_a_downloaded_model(tmp_path, monkeypatch):
    (config := tmp_path / "config.toml").write_text("device = 'cpu'\n")
    monkeypatch.setenv("FORETYPE_CONFIG", str(config))
    (project := tmp_path / "shop").mkdir()
    (file := project / "app.py").write_text("")
    (broken := project / "cut [short](command:x).foretype").write_text("rubbish")
    with (
        mock_hub(tmp_path, monkeypatch) as hub,
        code_server(tmp_path / "home", file, {"foretype.executable": str(link := tmp_path / "foretype-lsp")}) as page,
    ):
        expect(toast(page, "it was not found")).to_contain_text('"foretype.executable" in your Remote settings')
        page.get_by_role("button", name="Open Remote Settings").click()
        expect(page.locator(".view-lines", has_text="foretype.executable")).to_be_visible()
        page.keyboard.press("Escape")
        link.symlink_to(FORETYPE_LSP)
        link.with_name("foretype").symlink_to(FORETYPE)
        status(page).click()
        page.get_by_role("option", name="Try again").click()

        expect(toast(page, DEFAULT_MODEL)).to_contain_text("(about 990 MB) from 127.0.0.1?")
        page.get_by_role("button", name="Use a Packed Model...").click()
        choose_file(page, broken, "Use This Model")
        expect(toast(page, "cut [short]")).to_be_visible()
        expect(toast(page, "cut [short]").locator(".notification-list-item-message a")).to_have_count(0)
        expect(status(page)).to_contain_text("needs a model")
        assert hub.requests == []

        with held_download(hub, DEFAULT_MODEL, tmp_path / "model"):
            status(page).click()
            page.get_by_role("option", name="Download the model").click()
            expect(status(page)).to_contain_text(re.compile(f"downloading{PART_WAY}"))
        expect(status(page)).to_contain_text("ready")
        run_command(page, "Foretype: Open the Settings File")
        expect(page.locator(".view-lines", has_text="device")).to_be_visible()
        run_command(page, "Foretype: Check for Problems")
        expect(page.locator(".panel .view-lines")).to_contain_text("No check failed")
