"""Plans of edits on the page, in Chromium, with a model that always has something to suggest."""

import pytest
from playwright.sync_api import expect

from foretype.protocol import PAGE_EDIT_PATH

from support.browser import code, opened, start_over
from support.renaming import RENAMED, REPORT, SKIPPED, TOO_MANY_TABS, TYPED, in_quick_succession
from support.scripted_model import scripted


@pytest.fixture
def page(browser, tiny_folder):
    """The page, with the cursor after the name that is to be changed."""
    with scripted(tiny_folder) as script, opened(browser, script.url) as page:
        script.reply = "_ghost"
        start_over(page, REPORT.replace("res =", "res| ="))
        expect(page.locator(".ghost")).to_have_text("_ghost")
        yield page


def hint(page):
    return page.locator("#edit-hint")


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)


@pytest.mark.slow
@pytest.mark.parametrize("waits_for_hint", [False, True])
def test_quick_tabs_finish_a_rename_and_only_a_later_one_indents(waits_for_hint, page):
    page.keyboard.type("ults")
    if waits_for_hint:
        expect(hint(page)).to_contain_text("1 of 4 · Tab to line 4")
        expect(page.locator(".removed, .inserted, .ghost")).to_have_text(["res", "results"])
    in_quick_succession(page.keyboard.press, TOO_MANY_TABS)
    expect(page.locator(".cm-content")).to_contain_text("return results")
    expect(hint(page)).to_be_empty()
    assert code(page) == RENAMED
    press(page, "Tab")
    assert code(page) == RENAMED.replace("    return", "        return", 1)


@pytest.mark.slow
def test_esc_skips_one_place_and_shift_tab_takes_the_rest_as_one_undo_step(page):
    press(page, *"ults", "Tab", "Escape")
    expect(hint(page)).to_contain_text("2 of 4 · Tab to line 5")
    press(page, "Tab")
    expect(hint(page)).to_contain_text("2 of 4 · Tab accepts")
    expect(page.get_by_label("Code", exact=True).last).to_be_focused()
    with page.expect_response(f"**{PAGE_EDIT_PATH}") as answer:
        press(page, "Shift+Tab")
    assert (code(page), answer.value.json()["remaining"]) == (SKIPPED, [])
    press(page, "Control+z")
    assert code(page) == TYPED


@pytest.mark.slow
def test_a_plan_outlasts_an_indent_gives_way_to_a_suggestion_and_is_dropped(page):
    press(page, *"ults", "Tab", "Tab")
    expect(hint(page)).to_contain_text("2 of 4")
    press(page, "Control+End", "Tab")
    assert code(page).endswith("return res\n    ")
    press(page, "ArrowUp", "End")
    expect(hint(page)).to_contain_text("2 of 4 · Tab to line 5")
    press(page, "Shift+Escape")
    expect(page.locator(".inserted")).to_have_count(0)
    press(page, "Tab")
    expect(page.get_by_role("complementary")).to_be_focused()


@pytest.mark.slow
def test_a_suggestion_that_is_asked_for_takes_tab_from_the_plan(page):
    page.keyboard.type("ults")
    expect(hint(page)).to_contain_text("1 of 4")
    press(page, "Alt+\\")
    expect(page.locator(".removed, .inserted, .ghost")).to_have_text(["_ghost"])
    press(page, "Tab")
    assert code(page) == REPORT.replace("res =", "results_ghost =")


@pytest.mark.slow
def test_an_early_tab_with_no_plan_indents_before_the_keys_that_follow_it(page):
    page.route("**/foretype/v1/suggest", lambda route: route.fulfill(json={"suggestions": [{"text": ""}]}))
    start_over(page, "")
    press(page, "a", "Tab", "Enter", "b", "Tab")
    expect(page.locator(".cm-line").last).to_have_js_property("textContent", "    b")
    assert code(page) == "    a\n    b"


@pytest.mark.slow
def test_a_place_after_an_emoji_is_found(page):
    start_over(page, "def area(w|):\n    print('😀', w)\n    g(w)\n    return w\n")
    press(page, *"idth", "Shift+Tab")
    expect(page.locator(".cm-content")).to_contain_text("print('😀', width)")


@pytest.mark.parametrize(
    "steps",
    [
        [{"kind": "edit", "changes": [{"row": 3, "count": 1, "text": ""}]}],
        [{"kind": "edit", "changes": [{"row": 0, "count": 1, "text": "b"}] * 300}] * 2,
        [{"kind": "edit", "changes": [{"row": 0, "count": 1, "text": "\n" * 30_000}]}],
    ],
    ids=["lines that are missing", "too many changes", "too many lines"],
)
def test_steps_that_do_not_fit_or_would_cost_too_much_are_refused(steps, script):
    body = {"language": "python", "text": "a", "steps": steps, "row": 0, "column": 0}
    assert "Reload" in script.http.post(PAGE_EDIT_PATH, json=body).json()["error"]["message"]


@pytest.mark.slow
def test_on_a_touch_screen_buttons_do_the_work_and_no_hint_names_a_key(browser, tiny_folder):
    phone = {"has_touch": True, "is_mobile": True, "viewport": {"width": 360, "height": 640}}
    with scripted(tiny_folder) as script, opened(browser, script.url, **phone) as page:
        script.reply = "ults"
        start_over(page, REPORT.replace("res =", "res| ="))
        expect(page.locator(".ghost")).to_have_text("ults")
        expect(page.locator("#keys")).to_contain_text("Accept takes")
        page.get_by_role("button", name="Accept").tap()
        expect(hint(page)).to_have_text("1 of 4 · Accept goes to line 4")
        assert "Tab" not in page.locator("#code").text_content()
        for name in ("Skip", "Accept"):
            page.get_by_role("button", name=name).tap()
        expect(hint(page)).to_have_text("2 of 4 · Accept makes this change")
        for name in ("Accept", "Take all"):
            page.get_by_role("button", name=name).tap()
        assert code(page) == SKIPPED
        expect(page.get_by_label("Code", exact=True).last).to_be_focused()
        expect(page.get_by_role("button", name="Skip")).to_be_hidden()
        assert page.evaluate("document.documentElement.scrollWidth") == 360
