"""Next edits and chat in the packaged extension, in code-server."""

import os

import pytest
from playwright.sync_api import expect

from support.browser import MARKUP
from support.commands import wait_until
from support.repositories import write
from support.scripted_model import scripted
from support.vscode import code_server, status

pytestmark = pytest.mark.slow

DRAWN = """() => [...document.querySelectorAll(".view-line span")]
    .flatMap((span) => ["::before", "::after"].map((part) => getComputedStyle(span, part).content))
    .filter((content) => content.startsWith('"')).map((content) => content.slice(1, -1).replaceAll("\u00a0", " "))"""
PRICES = '''def total_price(lst, tax):
    """Adds up an order."""
    if not lst:
        return 0
    subtotal = sum(item.price for item in lst)
    return subtotal * (1 + tax)


def count(lst):
    return len(lst)
'''


@pytest.fixture
def model(tiny_folder):
    with scripted(tiny_folder, chat_template="chatml") as script:
        yield script
        script.hurry()


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def go_to(page, line, column):
    press(page, "Control+Home", *["ArrowDown"] * (line - 1), *["ArrowRight"] * column)


def await_drawn(page, text):
    wait_until(lambda: text in page.evaluate(DRAWN))


def run_command(page, title):
    page.keyboard.press("F1")
    page.keyboard.type(title)
    page.get_by_role("option", name=title).first.click()


def test_tab_goes_through_a_rename_and_an_added_argument_and_keeps_its_other_uses(model, tmp_path):
    calls = "\n" * 5 + "send(a)\nsend(b)\n" + "\n" * 51 + "send(c)\nsend(d)\nsend(e)\n"
    write(tmp_path / "shop", {"prices.py": PRICES + calls})
    file = tmp_path / "shop/prices.py"
    with code_server(tmp_path / "home", file, {"foretype.server": model.url}) as page:
        expect(status(page)).to_contain_text("ready")
        page.locator(".view-lines").first.click()
        go_to(page, 1, 19)
        press(page, *["Backspace"] * 3)
        page.keyboard.type("items")
        for line in (3, 5):
            await_drawn(page, f"Tab to jump to the edit on line {line} ↓")
            await_drawn(page, "items")
            if line == 5 and (picture := os.environ.get("SCREENSHOT")):
                page.screenshot(path=picture)
            press(page, "Tab")
            await_drawn(page, "Tab to accept")
            press(page, "Tab")
        renamed = PRICES.replace("lst", "items", 3)
        wait_until(lambda: file.read_text() == renamed + calls)

        for line in (16, 17):
            go_to(page, line, 6)
            page.keyboard.type(", ctx")
        await_drawn(page, "Tab to jump to the edit on line 69 ↓")
        press(page, "Tab", "Tab", "Tab", "Tab")  # The third comes before its offer does.
        await_drawn(page, "Tab to jump to the edit on line 71 ↓")
        press(page, "Escape")
        wait_until(lambda: not any("Tab" in text for text in page.evaluate(DRAWN)))
        press(page, "Home", "Tab")
        wait_until(
            lambda: file.read_text() == renamed + calls.replace(")", ", ctx)", 4).replace("send(d", "    send(d")
        )


def test_a_rewrite_is_previewed_applied_and_undone_and_the_chat_shows_text(model, tmp_path):
    text = "def f(a):\r\n    b = a\r\n    return b\r\n"
    write(tmp_path / "shop", {"app.py": text, "lib.py": "from_lib = 1\n"})
    file = tmp_path / "shop/app.py"
    replies = {"Be direct": "```python\nif a:\n  return a\n```", "Why?": f"{MARKUP}\n```\nb = a\n```"}
    model.reply = lambda call: next((reply for asked, reply in replies.items() if asked in call.prompt), "")
    with code_server(tmp_path / "home", file, {"foretype.server": model.url}) as page:
        expect(status(page)).to_contain_text("ready")
        page.locator(".view-lines").first.click()
        press(page, "Control+Home", "ArrowDown", "Shift+ArrowDown", "Shift+End", "Control+Shift+R")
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
