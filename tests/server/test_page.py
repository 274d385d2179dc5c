"""The page at `/`, in Chromium."""

import os
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import pytest
from playwright.sync_api import expect

from foretype.engine.backend import EngineError
from foretype.models.prompts.chat_format import NoChat

from support.browser import chromium
from support.commands import wait_until
from support.engines import served
from support.scripted_model import scripted

pytestmark = pytest.mark.slow

MARKUP = '<script>window.ran = true</script><img src="x" onerror="window.ran = true">'


@pytest.fixture(scope="module")
def browser():
    with chromium() as launched:
        yield launched


@pytest.fixture
def script(tiny_folder):
    with scripted(tiny_folder, chat_template="chatml") as server:
        yield server


@contextmanager
def opened(browser, url, **options):
    with browser.new_context(**options) as context:
        page, faults = context.new_page(), []
        page.on("pageerror", faults.append)
        page.on("console", lambda message: "Content Security" in message.text and faults.append(message.text))
        page.on("request", lambda request: request.url.startswith(url) or faults.append(request.url))
        page.goto(url)
        yield page
        assert not faults


def code(page):
    return page.evaluate(
        """async () => (await import("./foretype/static/codemirror.js"))
            .EditorView.findFromDOM(document.querySelector(".cm-editor")).state.doc.toString()"""
    )


def start_over(page, text):
    page.keyboard.press("Control+a")
    page.keyboard.type(text)


def test_the_real_model_completes_what_is_typed(browser, tuned_model):
    with served(tuned_model) as server, opened(browser, server.url, viewport={"width": 1100, "height": 480}) as page:
        expect(page.locator(".ghost")).to_contain_text("return")
        expect(page.locator("#median")).to_contain_text("s")
        if screenshot := os.environ.get("PAGE_SCREENSHOT"):
            page.screenshot(path=Path(screenshot))
        start_over(page, "import numpy a")
        expect(page.locator(".ghost")).to_have_text("s np")
        page.keyboard.press("Tab")
        assert code(page) == "import numpy as np"
        expect(page.locator("#model")).to_have_text(tuned_model.name)
        expect(page.locator("#device")).to_have_text("cpu, int8")
        expect(page.locator("#hits")).to_contain_text("%")


def test_ghost_text_follows_typing_and_stays_text(browser, script):
    script.reply = lambda call: f"name, '{MARKUP}')\n" if call.prompt == "print(" else ""
    with opened(browser, script.url) as page:
        expect(page.locator("#outcome")).to_contain_text("nothing to add")
        start_over(page, "print(")
        expect(page.locator(".ghost")).to_have_text(f"name, '{MARKUP}'")
        asked = len(script.calls)
        page.keyboard.type("na")
        expect(page.locator(".ghost")).to_have_text(f"me, '{MARKUP}'")
        assert (code(page), len(script.calls)) == ("print(na)", asked)
        page.get_by_role("button", name="Accept").click()
        assert (code(page), page.evaluate("window.ran")) == (f"print(name, '{MARKUP}')", None)


def test_an_answer_for_a_place_that_the_cursor_has_left_is_dropped(browser, script):
    script.reply, script.delay_s = " + ".join(map(str, range(90))), 0.5
    with opened(browser, script.url) as page:
        wait_until(lambda: script.calls)
        page.keyboard.press("ArrowUp")
        wait_until(lambda: script.calls[0].state == "stopped")
        expect(page.locator("#outcome")).to_be_empty()
        assert page.locator(".ghost").count() == 0

        script.reply, script.delay_s = "return 1", 0
        page.keyboard.press("ArrowDown")
        page.keyboard.press("End")
        page.keyboard.press("Alt+\\")
        expect(page.locator(".ghost")).to_have_text("return 1")
        script.reply, script.delay_s = " + ".join(map(str, range(90))), 0.5
        page.keyboard.press("Alt+\\")
        wait_until(lambda: len(script.calls) == 3)
        page.keyboard.type("re")
        wait_until(lambda: script.calls[2].state == "stopped")
        expect(page.locator(".ghost")).to_have_text("turn 1")


def test_chat_by_keyboard_alone_shows_markup_as_text(browser, script):
    script.reply = lambda call: f"{MARKUP}\n```html\n{MARKUP}\n```\n" if "<|im_start|>" in call.prompt else "return 1"
    with opened(browser, script.url) as page:
        expect(page.locator(".ghost")).to_be_visible()
        before = code(page)
        for key in ("Escape", "Shift+Tab", "Shift+Tab", "Shift+Tab", "ArrowRight", "Tab", "Tab"):
            page.keyboard.press(key)
        expect(page.get_by_label("Message")).to_be_focused()
        for count, question in ((2, "<b>one</b>"), (4, "two")):
            page.keyboard.type(f"{question}\n")
            expect(page.locator('.message:not([aria-busy="true"])')).to_have_count(count)
        expect(page.locator(".message pre").first).to_have_text(MARKUP)
        assert page.locator(".message").all_text_contents()[:2] == ["<b>one</b>", MARKUP * 2]
        assert (page.locator("#messages :is(script, img, b)").count(), page.evaluate("window.ran")) == (0, None)
        assert (code(page), MARKUP in script.calls[-1].prompt) == (before, True)


def test_a_failed_chat_says_why_and_gives_the_question_back(browser, script):
    def fail(call):
        raise EngineError("The model failed to run.")

    script.reply = fail
    with opened(browser, script.url) as page:
        expect(page.locator("#outcome")).to_have_text("The model failed to run.")
        page.get_by_role("tab", name="Chat").click()
        page.get_by_label("Message").fill("why?")
        page.get_by_role("button", name="Send").click()
        expect(page.locator("#chat-error")).to_have_text("The model failed to run.")
        expect(page.get_by_label("Message")).to_have_value("why?")
        script.service.model = replace(script.service.model, chat=NoChat("Use --chat-model."))
        expect(page.locator("#chat-error")).to_contain_text("cannot chat. Use --chat-model.")
        expect(page.get_by_role("button", name="Send")).to_be_disabled()


def test_the_page_follows_the_server_from_loading_to_gone(browser, tiny_folder):
    with browser.new_context() as context:
        with scripted(tiny_folder) as script:
            model, script.service.model, script.reply = script.service.model, None, "return 1"
            script.service.activity = "Downloading <b>"
            (page := context.new_page()).goto(script.url)
            expect(page.locator("#notice")).to_contain_text("Downloading <b>")
            script.service.model = model
            expect(page.locator(".ghost")).to_have_text("return 1")
            expect(page.locator("#notice")).to_be_hidden()
        expect(page.locator("#notice")).to_contain_text("foretype serve")


@pytest.mark.parametrize("width", [320, 1280])
def test_the_page_fits_its_window_and_follows_light_and_dark(width, browser, script):
    script.reply = "return " + "_".join(map(str, range(100))).join("''")
    with opened(browser, script.url, viewport={"width": width, "height": 700}) as page:
        expect(page.locator(".ghost")).to_be_visible()
        assert page.evaluate("document.documentElement.scrollWidth") == width
        reds = []
        for scheme in ("light", "dark"):
            page.emulate_media(color_scheme=scheme)
            reds.append(page.evaluate("+getComputedStyle(document.body).backgroundColor.match(/\\d+/)[0]"))
        assert reds[0] > 200 > 50 > reds[1]


def test_a_server_with_keys_asks_for_one(browser, tiny_folder):
    with scripted(tiny_folder, api_key=("right",)) as script, opened(browser, script.url) as page:
        script.reply = "return 1"
        expect(page.locator("#notice")).to_contain_text("needs a key")
        page.get_by_label("Key").fill("right")
        page.keyboard.press("Enter")
        expect(page.locator(".ghost")).to_have_text("return 1")
        page.get_by_role("button", name="Accept").click()
        wait_until(
            lambda: "accepted_total 1" in script.http.get("/metrics", headers={"Authorization": "Bearer right"}).text
        )


def test_only_the_packages_own_files_are_served(script):
    page = script.http.get("/")
    assert "default-src 'self'" in page.headers["content-security-policy"]
    assert script.http.get("/", headers={"If-None-Match": page.headers["etag"]}).status_code == 304
    assert script.http.get("/foretype/static/..%2Fpage.py").status_code == 404
