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


def test_changes_are_previewed_and_applied_and_the_chat_takes_files_and_gives_code(model, tmp_path):
    text = "def f(a):\r\n    b = a\r\n    return b\r\n"
    write(tmp_path / "shop", {"app.py": text, "my lib.py": "from_lib = 1\n", "lib-secrets.yaml": "a: b"})
    file = tmp_path / "shop/app.py"
    code = "if a:\n    b = '${1} ```'"
    replies = {"Be direct": "```python\nif a:\n  return a\n```", "Why?": f"{MARKUP}\n````python\n{code}\n````"}
    replies["documentation"] = '```python\ndef f(a):\n    """Echoes."""\n    b = a\n    return b\n```'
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

        press(page, "Control+Home", "ArrowDown")  # With nothing selected, the action takes the function.
        run_command(page, "Foretype: Write the Doc Comment")
        expect(page.locator(".monaco-diff-editor .editor.modified")).to_contain_text("Echoes")
        page.get_by_role("tab", name="app.py").first.click()
        page.locator(".view-lines:visible").first.click()
        page.keyboard.type("#")
        page.get_by_role("button", name="Apply", exact=True).click()
        expect(page.locator(".notification-list-item.expanded")).to_contain_text("because app.py has changed")
        page.get_by_role("button", name="OK", exact=True).click()
        page.locator(".view-lines:visible").first.click()
        press(page, "Control+z")
        page.get_by_role("tab", name="proposed").click()
        page.get_by_role("button", name="Apply the Change").click()
        wait_until(lambda: file.read_bytes().decode() == text.replace(":", ':\r\n    """Echoes."""'))

        page.locator(".view-lines:visible").first.click()
        press(page, "Control+z", "Control+Home", "ArrowDown", "Shift+ArrowDown")
        run_command(page, "Foretype: Open the Chat")
        chat = page.frame_locator("iframe.webview").frame_locator("#active-frame")
        chat.get_by_label("Message").press_sequentially("Why? See @")
        expect(chat.get_by_role("option")).to_have_text(["app.py", "my lib.py"])
        chat.get_by_label("Message").press_sequentially("LIB\n")
        expect(chat.get_by_label("Message")).to_have_value('Why? See @"my lib.py" ')
        chat.get_by_role("button", name="Send").click()
        expect(chat.locator(".note")).to_have_text("Read my lib.py, app.py")
        expect(chat.locator("p.answer").first).to_have_text(MARKUP)
        assert all(sent in model.calls[-1].prompt for sent in ("from_lib", "b = a"))
        chat.get_by_role("button", name="Insert").click()
        wait_until(lambda: file.read_bytes().decode() == text.replace("b = a", "if a:\r\n        b = '${1} ```'"))
        page.context.grant_permissions(["clipboard-read", "clipboard-write"])
        chat.get_by_role("button", name="Copy").click()
        wait_until(lambda: page.evaluate("navigator.clipboard.readText()") == code)
        chat.get_by_role("button", name="Clear", exact=True).click()
        expect(chat.locator("pre")).to_have_count(0)
        chat.get_by_role("button", name="Undo").click()
        expect(chat.locator("pre")).to_have_text(code)
