import pytest
from playwright.sync_api import expect

from foretype.protocol import PAGE_EDIT_PATH

from support.browser import code, opened, start_over
from support.scripted_model import scripted


@pytest.mark.slow
def test_the_page_draws_a_rename_tab_accepts_and_esc_rejects(browser, tiny_folder):
    with scripted(tiny_folder) as script, opened(browser, script.url) as page:
        start_over(page, "def area(w|, h):\n    print('😀', w)\n    g(w)\n    return w\n")
        page.keyboard.type("idth")
        expect(page.locator("#edit-hint")).to_have_text("Tab jumps to the edit on line 2.")
        expect(page.locator(".removed, .inserted")).to_have_text(["w", "width"])
        page.keyboard.press("Tab")
        expect(page.locator("#edit-hint")).to_have_text("Tab accepts the edit.")
        page.keyboard.press("Tab")
        expect(page.locator("#edit-hint")).to_have_text("Tab jumps to the edit on line 3.")
        page.keyboard.press("Escape")
        expect(page.locator(".inserted")).to_have_count(0)
        for key in ("Control+End", "ArrowLeft", *"idth"):
            page.keyboard.press(key)
        with page.expect_response(f"**{PAGE_EDIT_PATH}") as answer:
            pass
        assert answer.value.json() == {"edit": None}
        assert code(page) == "def area(width, h):\n    print('😀', width)\n    g(w)\n    return width\n"


def test_steps_that_do_not_fit_the_text_are_refused(script):
    body = {"language": "python", "text": "a", "steps": [{"row": 3, "count": 1, "text": ""}], "row": 0, "column": 0}
    assert "Reload" in script.http.post(PAGE_EDIT_PATH, json=body).json()["error"]["message"]
