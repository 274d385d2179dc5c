"""The page's chat, in Chromium."""

import json
from dataclasses import replace

import pytest
from playwright.sync_api import expect

from foretype.engine.backend import EngineError
from foretype.models.prompts.chat_format import NoChat

from support.browser import MARKUP, await_refreshes, code, opened, send_message
from support.commands import wait_until
from support.scripted_model import scripted
from support.slots import alter_model

pytestmark = pytest.mark.slow


@pytest.fixture
def script(tiny_folder):
    with scripted(tiny_folder, chat_template="chatml") as server:
        yield server
        server.hurry()


@pytest.fixture
def page(browser, script):
    """The page, once the editor's first request has been answered."""
    with opened(browser, script.url) as page:
        expect(page.locator("#outcome")).to_contain_text("nothing to add")
        yield page


def ask(page, question):
    """Gives the model's message, once it is complete."""
    count = page.locator(".message").count()
    send_message(page, question)
    answer = page.locator(".message").nth(count + 1)
    expect(answer).to_have_attribute("aria-busy", "false")
    return answer


def fail(call):
    raise EngineError("The model failed to run.")


def start_long_answer(page, script):
    script.reply, script.chars, script.delay_s = "First.\n\n" + "word " * 5000, 20, 0.2
    send_message(page, "why?")
    expect(page.locator(".message").last).to_contain_text("word")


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
        assert page.locator(".message p").all_text_contents()[:2] == ["<b>one</b>", MARKUP]
        assert (page.locator("#messages :is(script, img, b)").count(), page.evaluate("window.ran")) == (0, None)
        assert (code(page), MARKUP in script.calls[-1].prompt) == (before, True)


def test_a_failed_chat_says_why_and_gives_the_question_back(browser, script):
    script.reply = fail
    with opened(browser, script.url) as page:
        expect(page.locator("#outcome")).to_have_text("The model failed to run.")
        page.get_by_role("tab", name="Chat").click()
        page.get_by_label("Message").fill("why?")
        page.get_by_role("button", name="Send").click()
        expect(page.locator("#chat-error")).to_have_text("The model failed to run.")
        expect(page.get_by_label("Message")).to_have_value("why?")
        alter_model(script.service, chat=NoChat("Use --chat-model."))
        expect(page.locator("#chat-error")).to_contain_text("cannot chat. Use --chat-model.")
        expect(page.get_by_role("button", name="Send")).to_be_disabled()


def test_an_error_goes_when_the_model_works_again(page, script):
    script.reply = fail
    send_message(page, "why?")
    expect(page.locator("#state")).to_have_text("Failing")
    expect(page.locator("#chat-error")).to_be_visible()
    script.reply = "Because."
    expect(page.locator("#chat-error")).to_be_hidden()


@pytest.mark.parametrize("step", ["edit", "Send", "Clear"])
def test_the_error_of_one_question_stays_until_the_users_next_step(step, page, script):
    script.reply = lambda call: fail(call) if "why?" in call.prompt else "x"
    send_message(page, "why?")
    await_refreshes(page)
    expect(page.locator("#chat-error")).to_be_visible()
    expect(page.locator("#state")).to_have_text("Ready")
    script.reply = "Because."
    page.keyboard.type("!") if step == "edit" else page.get_by_role("button", name=step).click()
    expect(page.locator("#chat-error")).to_be_hidden()


def test_only_a_reply_that_reached_the_limit_is_marked_as_cut_off(page, script):
    model = script.service.code.model
    alter_model(script.service, chat_defaults=replace(model.chat_defaults, max_tokens=5))
    script.reply = "```py\nabcdefghijklmnopqrstuvwxyz"
    expect(ask(page, "one").locator(".note")).to_contain_text("cut off at the length limit")
    script.reply = "Short."
    expect(ask(page, "two")).to_have_text("Short.")
    expect(page.locator(".note")).to_have_count(1)
    assert "length limit" not in script.calls[-1].prompt


def test_a_reply_that_breaks_off_is_marked_and_the_cause_is_shown(page):
    events = [{"choices": [{"delta": {"content": "Half"}}]}, {"error": {"message": "The upstream hung up."}}]
    body = "".join(f"data: {json.dumps(event)}\n\n" for event in events)
    page.route("**/v1/chat/completions", lambda route: route.fulfill(body=body))
    expect(ask(page, "why?").locator(".note")).to_contain_text("interrupted")
    expect(page.locator("#chat-error")).to_have_text("The upstream hung up.")


def test_exactly_the_rounds_that_the_model_did_not_see_are_marked(page, script):
    script.reply = "Yes."
    questions = [f"Q{number}: " + "😀" * 10 * (10 - number) for number in range(9)]
    for count, question in enumerate(questions, 1):
        answer = ask(page, question)
        unseen = [one for one in questions[:count] if one not in script.calls[-1].prompt]
        assert page.locator('.dropped[data-name="You"]').all_text_contents() == unseen
        assert answer.locator(".note").count() == bool(unseen)
    assert len(unseen) > 1
    page.reload()
    expect(answer.locator(".note")).to_contain_text(f"did not see the first {len(unseen)} questions")
    expect(page.locator(".dropped")).to_have_count(2 * len(unseen))


def test_markdown_in_a_reply_is_rendered(page, script):
    cases = [
        ("Use `a*b*c`, **now** or *later*.", {"code": ["a*b*c"], "strong": ["now"], "em": ["later"]}),
        ("````md\n```py\nx\n```\n````\nafter", {"pre": ["```py\nx\n```\n"], "p": ["after"]}),
        ("~~~\n# a\n~~~", {"pre": ["# a\n"], "h1": []}),
        ("1. Run:\n   ```sh\n   ls\n   ```\n2. Done", {"ol > li pre": ["ls\n"]}),
        ('```c++ title="a b"\r\n\r\n  x\r\n```\r\nafter', {"pre": ["\n  x\n"], "p": ["after"]}),
        ("```\na\n```\n```\nb", {"pre": ["a\n", "b"]}),
        ("Write ```x``` or snake_case_name.", {"pre": [], "code": ["x"], "em": []}),
        ("# Title\n> said\n\n| a |\n|---|\n| b |", {"h1": ["Title"], "blockquote p": ["said"], "td": ["b"]}),
        ("A List<String> & <b>", {"p": ["A List<String> & <b>"]}),
        ("[a]: https://example.com", {"p": ["[a]: https://example.com"]}),
    ]
    for script.reply, parts in cases:
        answer = ask(page, "show").locator(".text")
        assert {selector: answer.locator(selector).all_text_contents() for selector in parts} == parts


def test_a_reply_loads_nothing_and_links_only_to_the_web_in_a_new_tab(page, script):
    script.reply = (
        '[a](https://example.com/?"x) ![b](https://example.com/b.png) ![c](/health) [d](javascript:alert(1)) '
        '[e](data:text/html,x) ![f]() <iframe src="/health"></iframe>'
    )
    answer = ask(page, "show")
    links = answer.locator("a").evaluate_all("(links) => links.map((a) => [a.text, a.href, a.target, a.rel])")
    assert links == [
        ["a", "https://example.com/?%22x", "_blank", "noopener noreferrer"],
        ["Image: b", "https://example.com/b.png", "_blank", "noopener noreferrer"],
    ]
    assert answer.locator("[src]").count() == 0
    expect(answer).to_contain_text("[d](javascript:alert(1))")


def test_code_pasted_into_a_question_keeps_every_character(page, script):
    script.reply, pasted = "Yes.", "  def __init__(*a, **b):\n\n    # 1. c\n    x = 2*3*4"
    ask(page, f"{pasted}\n````\n```\n````\nWhy?")
    question = page.locator(".message").first
    assert question.locator("p, pre").all_text_contents() == [pasted, "```\n", "Why?"]


def test_a_double_click_on_send_asks_once_and_stops_nothing(page, script):
    script.reply, script.delay_s = "Because.", 600
    page.get_by_role("tab", name="Chat").click()
    page.get_by_label("Message").fill("why?")
    page.get_by_role("button", name="Send").dblclick()
    page.keyboard.type("next\n\n")
    wait_until(lambda: len(script.calls) == 2)
    script.hurry()
    expect(page.locator(".message")).to_have_text(["why?", "Because."])
    expect(page.get_by_label("Message")).to_have_value("next")
    assert len(script.calls) == 2


def test_a_double_click_on_stop_marks_the_reply_and_sends_nothing(page, script):
    start_long_answer(page, script)
    page.get_by_label("Message").fill("next")
    page.get_by_role("button", name="Stop").dblclick()
    expect(page.locator(".note")).to_contain_text("You stopped")
    wait_until(lambda: script.calls[1].state == "stopped")
    expect(page.get_by_label("Message")).to_have_value("next")


def test_selected_text_stays_selected_while_the_reply_grows(page, script):
    start_long_answer(page, script)
    page.get_by_text("First.", exact=True).select_text()
    script.hurry()
    expect(page.get_by_role("button", name="Send")).to_be_enabled()
    assert page.evaluate("getSelection().toString().trim()") == "First."


def test_the_conversation_outlasts_a_reload_until_it_is_cleared(page, script):
    start_long_answer(page, script)
    page.get_by_label("Message").fill("half a thou")
    script.reply, script.delay_s = "Yes.", 0
    page.reload()
    expect(page.locator(".note")).to_contain_text("interrupted")
    expect(page.get_by_label("Message")).to_be_visible()
    expect(page.get_by_label("Message")).to_have_value("half a thou")
    ask(page, "go on")
    assert any("First." in call.prompt and "go on" in call.prompt for call in script.calls)

    start_long_answer(page, script)
    page.get_by_role("button", name="Clear").click()
    expect(page.get_by_role("button", name="Send")).to_be_enabled()
    page.reload()
    expect(page.locator("#messages")).to_be_empty()
    expect(page.get_by_label("Message")).to_have_value("")


def test_undo_brings_back_each_cleared_conversation_and_the_latest_after_a_reload(page, script):
    clear, undo = (page.get_by_role("button", name=name) for name in ("Clear", "Undo"))
    messages = page.locator(".message .text")
    script.reply = "Yes."
    for question in ("first", "second"):
        ask(page, question)
        clear.dblclick()
        expect(messages).to_have_count(0)
    undo.click()
    expect(messages).to_have_text(["second", "Yes."])
    undo.click()
    expect(undo).to_be_hidden()
    clear.click()
    page.reload()
    ask(page, "third")
    assert "first" not in script.calls[-1].prompt
    undo.click()
    expect(messages).to_have_text(["first", "Yes.", "second", "Yes.", "third", "Yes."])
    ask(page, "fourth")
    assert any("first" in call.prompt and "fourth" in call.prompt for call in script.calls)


def test_clear_gives_back_a_question_that_has_no_answer_yet(page, script):
    script.reply, script.delay_s = "Yes.", 600
    send_message(page, "why?")
    page.get_by_role("button", name="Clear").click()
    expect(page.get_by_label("Message")).to_have_value("why?")


def test_a_stored_conversation_of_version_1_is_read_without_its_damaged_rounds(browser, script):
    rounds = [None, {"question": 1}, {"question": "why?", "answer": "So.", "ending": "stop", "dropped": 0}]
    stored = json.dumps(json.dumps({"version": 1, "rounds": rounds, "draft": "and"}))
    with opened(browser, script.url, f"sessionStorage['foretype.chat'] = {stored}") as page:
        expect(page.locator(".message")).to_have_text(["why?", "So."])
        expect(page.get_by_label("Message")).to_have_value("and")
