"""The page at `/` in Chromium: the server's state, keys and the layout."""

import os
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import pytest
from playwright.sync_api import expect

from foretype.engine.backend import EngineError
from foretype.server import health

from support.browser import MARKUP, await_refreshes, code, opened, send_message, start_over
from support.commands import wait_until
from support.engines import served
from support.scripted_model import scripted
from support.slots import alter_model, slot_with, unload
from support.upstream import event, forwarding, stream

pytestmark = pytest.mark.slow


@pytest.fixture
def script(tiny_folder):
    """A server for this test alone. A page can send a request as it closes, which the next test would count."""
    with scripted(tiny_folder) as server:
        yield server
        server.hurry()


def test_the_real_model_completes_what_is_typed(browser, tuned_model):
    tuned_model = replace(tuned_model, name="SmolLM2-135M")
    with served(tuned_model) as server, opened(browser, server.url, viewport={"width": 1100, "height": 500}) as page:
        expect(page.locator(".ghost")).to_contain_text("return")
        expect(page.locator("#median")).to_contain_text("s")
        if screenshot := os.environ.get("PAGE_SCREENSHOT"):
            page.screenshot(path=Path(screenshot))
        page.keyboard.press("Control+a")
        page.keyboard.type("import numpy a")
        expect(page.locator(".ghost")).to_have_text("s np")
        page.keyboard.press("Tab")
        assert code(page) == "import numpy as np"
        expect(page.locator("#model")).to_have_text(tuned_model.name)
        expect(page.locator("#device")).to_have_text("cpu, int8")
        expect(page.locator("#hits")).to_contain_text("%")


def test_the_page_follows_the_server_from_loading_to_gone(browser, tiny_folder):
    with browser.new_context() as context:
        with scripted(tiny_folder) as script:
            model, script.reply = unload(script.service, "Downloading <b>"), "return 1"
            (page := context.new_page()).goto(script.url)
            expect(page.locator("#notice")).to_contain_text("Downloading <b>")
            script.service.code.swap(model)
            expect(page.locator(".ghost")).to_have_text("return 1")
            expect(page.locator("#notice")).to_be_hidden()
        expect(page.locator("#notice code")).to_have_text("foretype serve")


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


def test_a_link_gives_its_key_to_an_open_tab_and_leaves_no_address_with_it(browser, tiny_folder):
    with scripted(tiny_folder, api_key=("ri+ght/&=",)) as script, opened(browser, script.url) as page:
        script.reply = "return 1"
        for key, state in (("old", "Wrong key"), ("ri+ght/%26%3D", "Ready")):
            page.goto(f"{script.url}/#key={key}")
            expect(page.locator("#state")).to_have_text(state)
            assert page.url == f"{script.url}/"
        expect(page.locator(".ghost")).to_have_text("return 1")
        entries = page.context.new_cdp_session(page).send("Page.getNavigationHistory")["entries"]
        assert [entry["url"] for entry in entries if "key" in entry["url"]] == []
        page.go_back()
        page.reload()
        expect(page.locator("#state")).to_have_text("Ready")
        assert "ght" not in page.evaluate("JSON.stringify([sessionStorage, localStorage])")


def test_a_message_shows_code_as_code_and_a_proxys_page_as_a_plain_sentence(browser, tiny_folder):
    html = "<!DOCTYPE html><html><body><h1>nginx</h1>\n\n</body></html>"
    answers = [
        ({"status": 502, "content_type": "text/html", "body": html}, "The server answered 502."),
        ({"status": 200, "content_type": "text/html", "body": html}, "Something other than Foretype answered"),
        ({"status": 401, "content_type": "text/html", "body": html}, "A proxy wants you to sign in"),
        ({"status": 504, "json": {"error": {"message": html}}}, "The server answered 504."),
        ({"status": 500, "json": {"error": {"message": f"Run `{MARKUP}` now, it`s late."}}}, f"Run {MARKUP} now, it`s"),
    ]
    with scripted(tiny_folder, chat_template="chatml") as script, opened(browser, script.url) as page:
        expect(page.locator("#state")).to_have_text("Ready")
        page.route("**/v1/**", lambda route: route.fulfill(**answer))
        for answer, said in answers:  # noqa: B007 (the route reads it)
            page.get_by_role("tab", name="Code").click()
            page.get_by_role("button", name="Suggest").click()
            send_message(page, "why?")
            for place in ("#notice", "#outcome", "#chat-error"):
                expect(page.locator(place)).to_contain_text(said)
                assert "nginx" not in page.locator(place).text_content()
        expect(page.locator(":is(#notice, #outcome, #chat-error) code")).to_have_text([MARKUP] * 3)
        assert (page.locator("img").count(), page.evaluate("window.ran")) == (0, None)


@pytest.mark.parametrize("key", ["wrong", "kl\u00fcch"])
def test_a_wrong_key_is_said_to_be_wrong_until_it_is_put_right(key, browser, tiny_folder):
    with (
        scripted(tiny_folder, api_key=("right",), chat_template="chatml") as script,
        opened(browser, script.url) as page,
    ):
        script.reply = "return 1"
        expect(page.get_by_label("Key")).to_be_focused()
        page.keyboard.type(f"{key}\n")
        expect(page.locator("#state")).to_have_text("Wrong key")
        expect(page.get_by_label("Key")).to_have_attribute("aria-invalid", "true")
        page.get_by_role("button", name="Suggest").click()
        send_message(page, "why?")
        for place in ("#notice", "#outcome", "#chat-error"):
            expect(page.locator(place)).to_contain_text("That key is wrong")

        page.get_by_label("Key").fill("right")
        expect(page.locator("#state")).to_have_text("Ready")
        expect(page.locator("body")).not_to_contain_text("That key is wrong")
        expect(page.get_by_label("Key")).to_have_attribute("aria-invalid", "false")
        page.reload()
        assert "right" not in page.evaluate("JSON.stringify([sessionStorage, localStorage])")


@pytest.mark.parametrize(
    ("answer", "said"),
    [(500, "answered 500"), (400, "answered 400"), (401, "--upstream-key"), ([event("ret")], "ended early")],
)
def test_the_header_follows_an_upstream_that_fails_and_recovers(answer, said, browser, tiny_folder):
    with forwarding(tiny_folder, chat_template="chatml") as upstream:
        upstream.answer = lambda body: answer
        with opened(browser, str(upstream.http.base_url)) as page:
            expect(page.locator("#state")).to_have_text("Failing")
            expect(page.locator("#notice")).to_contain_text(said)
            expect(page.locator("#recent")).to_contain_text("Failed")
            assert upstream.http.get("/health").status_code == 200
            upstream.answer = lambda body: stream("return 1")
            expect(page.locator("#state")).to_have_text("Ready")
            expect(page.locator(".ghost")).to_have_text("return 1")


def test_the_header_shows_that_an_upstream_has_gone_away_under_another_client(browser, tiny_folder):
    with forwarding(tiny_folder) as upstream:
        upstream.answer = lambda body: stream("return 1")
        with opened(browser, str(upstream.http.base_url)) as page:
            expect(page.locator(".ghost")).to_be_visible()
            asked = len(upstream.asked)
            await_refreshes(page)
            assert len(upstream.asked) == asked  # An upstream that works is not probed.
            upstream.shutdown()
            upstream.socket.close()
            assert upstream.ask(prompt="x").status_code == 502
            expect(page.locator("#state")).to_have_text("Failing")
            expect(page.locator("#notice")).to_contain_text("cannot be reached")


def test_the_header_finds_a_failing_upstream_where_the_editor_asks_for_nothing(browser, tiny_folder):
    with forwarding(tiny_folder) as upstream:
        upstream.answer = lambda body: stream("return 1")
        with opened(browser, str(upstream.http.base_url)) as page:
            expect(page.locator(".ghost")).to_be_visible()
            page.keyboard.press("Control+a")
            upstream.answer = lambda body: 500
            page.reload()
            expect(page.locator("#state")).to_have_text("Failing")
            expect(page.locator("#outcome")).to_contain_text("text is selected")


def test_the_header_shows_an_upstream_that_is_silent_but_has_not_timed_out(browser, script, monkeypatch):
    monkeypatch.setattr(health, "_MAX_SILENCE_S", 0.2)
    alter_model(script.service, is_remote=True)
    script.reply, script.delay_s = "return 1", 600
    with opened(browser, script.url) as page:
        expect(page.locator("#notice")).to_contain_text("stopped answering")
        page.keyboard.press("Escape")
        wait_until(lambda: script.calls[0].state == "stopped")
        script.delay_s = 0
        script.hurry()
        expect(page.locator("#state")).to_have_text("Ready")


def test_a_fault_of_one_request_is_not_reported_as_the_upstreams(tiny_folder):
    with forwarding(tiny_folder) as upstream:
        upstream.answer = lambda body: stream("a") if body["max_tokens"] == 1 else 400
        assert upstream.ask(prompt="x\n").status_code == 502
        wait_until(lambda: upstream.http.get("/foretype/v1/stats").json()["problem"] is None)


def test_a_failing_chat_model_is_told_apart_from_the_code_model(browser, tiny_folder):
    async def fail(prompt, sampling):
        raise EngineError("The chat model is down.")
        yield

    with scripted(tiny_folder, chat_template="chatml") as script, opened(browser, script.url) as page:
        script.service.chat = slot_with(replace(script.service.code.model, backend=SimpleNamespace(generate=fail)))
        send_message(page, "why?")
        expect(page.locator("#state")).to_have_text("Chat is failing")
        script.reply = "return 2"
        page.get_by_role("tab", name="Code").click()
        start_over(page, "def two():\n    ")
        expect(page.locator(".ghost")).to_have_text("return 2")
        await_refreshes(page)
        expect(page.locator("#state")).to_have_text("Chat is failing")


def test_only_the_packages_own_files_are_served(script):
    page = script.http.get("/")
    assert "default-src 'self'" in page.headers["content-security-policy"]
    assert script.http.get("/", headers={"If-None-Match": page.headers["etag"]}).status_code == 304
    assert script.http.get("/foretype/static/..%2Fpage.py").status_code == 404
