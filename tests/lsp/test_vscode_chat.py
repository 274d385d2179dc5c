"""Chat in the packaged extension, in code-server."""

import pytest
from playwright.sync_api import expect

from support.browser import MARKUP
from support.commands import wait_until
from support.repositories import write
from support.scripted_model import scripted
from support.vscode import code_server, press, run_command, status

pytestmark = pytest.mark.slow


@pytest.fixture
def model(tiny_folder):
    with scripted(tiny_folder, chat_template="chatml") as script:
        yield script
        script.hurry()


def test_a_rewrite_is_previewed_applied_and_undone_and_the_chat_shows_text(model, tmp_path):
    text = "def f(a):\r\n    b = a\r\n    return b\r\n"
    write(tmp_path / "shop", {"app.py": text, "lib.py": "from_lib = 1\n"})
    file = tmp_path / "shop/app.py"
    replies = {"Be direct": "```python\nif a:\n  return a\n```", "Why?": f"{MARKUP}\n```\nb = a\n```"}
    model.reply = lambda call: next((reply for asked, reply in replies.items() if asked in call.prompt), "")
    with code_server(tmp_path / "home", file, {"foretype.server": model.url}) as page:
        expect(status(page)).to_contain_text("ready")
        page.locator(".view-lines").first.click()
        press(page, "Control+Home", "ArrowDown", "Shift+ArrowDown", "Shift+End")
        expect(page.locator(".lightBulbWidget")).to_be_visible()  # Its request would cancel the key's.
        press(page, "Control+Shift+R")
        expect(page.locator(".action-widget").first).to_contain_text("Foretype: Rewrite")
        press(page, "ArrowUp", "Enter")  # It is the last entry.
        expect(page.get_by_text("How should the selection change?")).to_be_visible()
        page.keyboard.type("Be direct\n")
        expect(page.locator(".monaco-diff-editor .editor.modified")).to_contain_text("if a:")
        assert file.read_bytes().decode() == text
        page.get_by_role("button", name="Apply", exact=True).click()
        wait_until(lambda: file.read_bytes() == b"def f(a):\r\n    if a:\r\n        return a\r\n")
        expect(page.locator(".monaco-diff-editor")).to_have_count(0)
        page.locator(".view-lines").first.click()
        press(page, "Control+z")
        wait_until(lambda: file.read_bytes().decode() == text)

        press(page, "Control+a")
        run_command(page, "Foretype: Open the Chat")
        chat = page.frame_locator("iframe.webview").frame_locator("#active-frame")
        chat.get_by_label("Message").fill("Why? See @lib.py")
        chat.get_by_role("button", name="Send").click()
        expect(chat.locator(".note")).to_have_text("Read lib.py, app.py")
        expect(chat.locator("p.answer").first).to_have_text(MARKUP)
        expect(chat.locator("pre")).to_have_text("b = a")
        assert all(code in model.calls[-1].prompt for code in ("from_lib", "return b"))
        chat.get_by_role("button", name="Clear").click()
        expect(chat.locator("pre")).to_have_count(0)
        chat.get_by_role("button", name="Undo").click()
        expect(chat.locator("pre")).to_have_text("b = a")
