"""The page's editor, in Chromium."""

import json
from typing import get_args

import pytest
from playwright.sync_api import expect

from foretype.protocol import SUGGEST_PATH, Reason

from support.browser import MARKUP, await_refreshes, code, opened, start_over
from support.commands import wait_until
from support.scripted_model import scripted, writing

pytestmark = pytest.mark.slow


@pytest.fixture
def script(tiny_folder):
    """A server for this test alone. A page can send a request as it closes, which the next test would count."""
    with scripted(tiny_folder) as server:
        yield server
        server.hurry()


@pytest.fixture
def page(browser, script):
    """The page, once its first request has had an empty answer."""
    with opened(browser, script.url, viewport={"width": 1000, "height": 500}) as page:
        expect(page.locator("#outcome")).to_contain_text("nothing to add")
        yield page


def suggest(page, document, text, replaced=""):
    """Sets the editor's text, and answers its request in the server's place. Other places get no suggestion."""

    def is_wanted(request):
        body = request.post_data_json or {}
        return body.get("may_replace") is True and f"{body['prefix']}|{body['suffix']}" == document

    def answer(route):
        suggestion = {"text": text, "replaced": replaced} if is_wanted(route.request) else {"text": ""}
        route.fulfill(json={"suggestions": [suggestion]})

    page.route(f"**{SUGGEST_PATH}", answer)
    with page.expect_request(is_wanted):
        start_over(page, document)
        if document.partition("|")[2][:1].isalpha():
            page.keyboard.press("Alt+\\")
    expect(page.locator("#outcome")).not_to_have_text("Thinking…")


def drawn(page):
    """Gives the editor's text as it is drawn, with ghost text between « and »."""
    return page.locator(".cm-line").evaluate_all(
        """(lines) => lines.map((line) => {
            const copy = line.cloneNode(true);
            for (const ghost of copy.querySelectorAll(".ghost")) ghost.replaceWith(`«${ghost.textContent}»`);
            return copy.textContent;
        }).join("\\n")"""
    )


def test_ghost_text_follows_typing_and_stays_text(browser, script):
    script.reply = lambda call: f"name, '{MARKUP}')\n" if call.prompt == "print(" else ""
    with opened(browser, script.url) as page:
        expect(page.locator("#outcome")).to_contain_text("nothing to add")
        page.keyboard.press("Control+a")
        page.keyboard.type("print(")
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


@pytest.mark.parametrize(
    ("document", "text", "replaced", "shown"),
    [
        ("foo(|)", "a, b);", ")", "foo(«a, b»)«;»"),
        ("f(g(|))", "a), b);", "))", "f(g(«a»)«, b»)«;»"),
        ("foo(|)", "g(a), h(b));", ")", "foo(«g(a), h(b)»)«;»"),
        ("foo(|)", "a) + bar(b)", ")", "foo(«a»)« + bar(b)»"),
        ("foo(|)", ");", ")", "foo()«;»"),
        ("if (|)\nend", "a) {\n  b();\n}", ")", "if («a»)« {\n  b();\n}»\nend"),
        ('say("|")  # hi', '😀", 2)', '")', 'say("«😀»"«, 2»)  # hi'),
        ("f(|😀)", "😁, 😀, 1)", "😀)", "f(«😁, »😀«, 1»)"),
        ("f(|x)", "max, x);", "x)", "f(«max, »x)«;»"),
        ("a[|]", "f(i)", "", "a[«f(i)»]"),
    ],
)
def test_only_new_characters_are_grey_and_accepting_is_one_undo_step(document, text, replaced, shown, page):
    suggest(page, document, text, replaced)
    assert drawn(page) == shown
    page.keyboard.press("Tab")
    accepted = shown.replace("«", "").replace("»", "")
    assert code(page) == accepted
    page.keyboard.type("@")
    assert code(page) == document.replace(f"|{replaced}", f"{text}@")
    page.keyboard.press("Control+z")
    assert code(page) == accepted
    page.keyboard.press("Control+z")
    assert code(page) == document.replace("|", "")


def test_the_servers_suggestion_goes_on_past_a_bracket_that_the_editor_closed(page, script):
    script.reply = lambda call: "a, b);\n" if call.prompt.endswith("foo(") else ""
    page.get_by_label("Language").select_option("javascript")
    page.keyboard.press("Control+a")
    page.keyboard.type("foo(")
    expect(page.locator(".ghost")).to_have_text(["a, b", ";"])
    page.keyboard.press("Tab")
    assert code(page) == "foo(a, b);"


def test_typing_along_keeps_a_suggestion_through_brackets_that_the_editor_closes(page):
    suggest(page, "foo(|)", "g(a), b);", ")")
    for keys, shown in [
        ("g", "foo(g«(a), b»)«;»"),
        ("(", "foo(g(«a»)«, b»)«;»"),
        ("a)", "foo(g(a)«, b»)«;»"),
        (", b", "foo(g(a), b)«;»"),
        ("x", "foo(g(a), bx)"),
    ]:
        page.keyboard.type(keys)
        assert drawn(page) == shown


@pytest.mark.parametrize(("text", "replaced"), [("a];", "]"), ("a;", ")"), (")", ")")])
def test_a_replacement_that_would_lose_text_or_add_none_is_not_offered(text, replaced, page):
    suggest(page, "foo(|)", text, replaced)
    expect(page.locator("#outcome")).to_contain_text("No suggestion.")
    expect(page.get_by_role("button", name="Accept")).to_be_disabled()
    assert drawn(page) == "foo()"


def test_undo_takes_back_an_accepted_suggestion_and_leaves_what_was_typed(page, script):
    script.reply = lambda call: "1 + 2\n" if call.prompt == "total = " else ""
    page.clock.set_fixed_time("2030-01-01")  # CodeMirror joins edits that are close in time, so all of these are.
    page.keyboard.press("Control+a")
    page.keyboard.type("total = ")
    expect(page.locator(".ghost")).to_have_text("1 + 2")
    page.keyboard.press("Tab")
    page.keyboard.type("3")
    for remains in ("total = 1 + 2", "total = "):
        page.keyboard.press("Control+z")
        assert code(page) == remains


def test_accepting_inserts_the_indentation_that_was_shown(page):
    page.get_by_label("Language").select_option("javascript")
    suggest(page, "if (a) {|", "\n      b();\n   }")
    page.keyboard.press("Tab")
    assert code(page) == "if (a) {\n      b();\n   }"


def test_a_selection_is_given_as_the_reason_for_no_suggestion(page, script):
    page.keyboard.press("Control+a")
    expect(page.locator("#outcome")).to_contain_text("text is selected")
    page.get_by_role("button", name="Suggest").click()
    expect(page.locator("#outcome")).to_contain_text("text is selected")
    page.keyboard.press("ArrowRight")
    expect(page.locator("#outcome")).to_be_empty()
    assert len(script.calls) == 1


@pytest.mark.parametrize("word", ["nums", "été", "数", "_a", "9"])
def test_a_following_word_is_given_as_the_reason_and_suggest_still_asks(word, page, script):
    start_over(page, f"x = |{word}")
    expect(page.locator("#outcome")).to_contain_text("before a word")
    assert len(script.calls) == 1
    with page.expect_request(f"**{SUGGEST_PATH}"):
        page.get_by_role("button", name="Suggest").click()


def test_every_reason_is_put_into_words_of_its_own(page):
    # The route that the page calls never gives the other two.
    reasons, said = [reason for reason in get_args(Reason) if reason not in ("superseded", "error")], []
    answers = iter(reasons)
    page.route(
        f"**{SUGGEST_PATH}", lambda route: route.fulfill(json={"suggestions": [{"reason": next(answers), "text": ""}]})
    )
    for _ in reasons:
        page.keyboard.press("Alt+\\")
        expect(page.locator("#outcome")).to_contain_text("No suggestion.")
        expect(page.locator("#outcome")).not_to_have_text(said[-1] if said else "")
        said.append(page.locator("#outcome").text_content())
    assert len(set(said)) == len(reasons)
    expect(page.locator("#recent td").last).to_have_text("Nothing to add")


def test_escape_tab_enter_and_the_links_leave_the_page_open(page):
    start_over(page, "mine = 1")
    for key in ("Escape", "Tab", "Enter"):
        page.keyboard.press(key)
    expect(page.get_by_role("complementary")).to_be_focused()
    for name in ("CodeMirror", "markdown-it"):
        with page.expect_popup() as popup:
            page.get_by_role("link", name=name).click()
        expect(popup.value.locator("body")).to_contain_text("Permission is hereby granted")
    assert code(page) == "mine = 1"


def test_each_languages_text_and_cursor_outlast_a_reload_in_that_tab_only(page, script):
    start_over(page, "mine = '😀'")
    page.get_by_label("Language").select_option("go")
    start_over(page, "var a| = 1")
    page.keyboard.type("b")
    page.reload()
    expect(page.get_by_label("Language")).to_have_value("go")
    page.keyboard.type("c")
    page.goto(f"{script.url}/health")
    page.go_back()
    assert code(page) == "var abc = 1"
    page.get_by_label("Language").select_option("python")
    assert code(page) == "mine = '😀'"
    (other := page.context.new_page()).goto(script.url)
    assert code(other).startswith("def is_even")


@pytest.mark.parametrize(
    ("record", "start"),
    [
        ({"version": 1, "language": "rust", "drafts": {"rust": {"text": "let a", "anchor": 5, "head": 5}}}, "let a"),
        ({"version": 1, "language": "cobol", "drafts": {"python": {"text": "a", "anchor": 99, "head": None}}}, "a"),
        ({"version": 1, "drafts": {"python": {"text": 7}, "go": None}}, "def is_even"),
        ({"version": 2, "drafts": {"python": {"text": "a"}}}, "def is_even"),
        ("{", "def is_even"),
    ],
)
def test_stored_text_is_read_if_it_is_of_version_1_and_never_breaks_the_page(record, start, browser, script):
    stored = json.dumps(record if isinstance(record, str) else json.dumps(record))
    with opened(browser, script.url, f"sessionStorage['foretype.editor'] = {stored}") as page:
        expect(page.locator("#state")).to_have_text("Ready")
        assert code(page).startswith(start)


@pytest.mark.parametrize(
    "fault",
    [
        "Object.defineProperty(window, 'sessionStorage', { get() { throw new Error('denied') } })",
        "Storage.prototype.setItem = () => { throw new Error('full') }",
    ],
)
def test_without_storage_the_page_works_and_warns_before_text_is_lost(fault, browser, script):
    script.reply = "return 1"
    with opened(browser, script.url, fault) as page:
        expect(page.locator(".ghost")).to_have_text("return 1")
        page.keyboard.press("Tab")
        expect(page.locator("#unsaved")).to_be_visible()
        with page.expect_event("dialog") as dialog:
            page.close(run_before_unload=True)
        assert dialog.value.type == "beforeunload"
        dialog.value.accept()


@pytest.mark.parametrize("text", ["(\n    1,\n    2,\n    3,\n)", "1 + " * 80 + "1"], ids=["lines", "wrapped"])
@pytest.mark.parametrize("lines_below", [0, 60])
@pytest.mark.parametrize("width", [1000, 400])
def test_a_suggestion_on_the_last_visible_line_is_scrolled_into_view(text, lines_below, width, page):
    page.set_viewport_size({"width": width, "height": 600})
    suggest(page, "a = 1\n" * 60 + "b = |" + "\nc = 1" * lines_below, text)
    expect(page.locator(".ghost")).to_be_in_viewport(ratio=0.99)
    page.set_viewport_size({"width": width, "height": 570})
    expect(page.locator(".ghost")).to_be_in_viewport(ratio=0.99)


def test_a_suggestion_taller_than_the_editor_is_shown_from_its_start(page):
    suggest(page, "a = 1\n" * 60 + "b = |", "[\n" + "    1,\n" * 60 + "]")
    await_refreshes(page)
    ghost, frame = page.locator(".ghost").bounding_box(), page.locator(".cm-scroller").bounding_box()
    assert 0 <= ghost["y"] - frame["y"] < 20


def test_a_chain_of_tabs_writes_the_line_and_asking_gives_all_of_it(page, script):
    script.reply = writing("x = max(min(len(items¿), limit¿), floor(low¿)) + 1")
    start_over(page, "x = max(min(|))")
    for line in (
        "len(items))",
        "len(items), limit))",
        "len(items), limit), floor(low)",
        "len(items), limit), floor(low)) + 1",
    ):
        expect(page.locator(".cm-line")).to_have_text(f"x = max(min({line}")
        assert code(page) != f"x = max(min({line}"
        page.keyboard.press("Tab")
        assert code(page) == f"x = max(min({line}"
    start_over(page, "x = |")
    expect(page.locator(".ghost")).to_have_text("max(min(len(items")
    page.keyboard.press("Alt+\\")
    expect(page.locator(".ghost")).to_have_text("max(min(len(items), limit), floor(low)) + 1")
