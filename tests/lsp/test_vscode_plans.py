"""Plans of edits in the packaged extension, in code-server, with VS Code's own completion menu turned on."""

import pytest
from playwright.sync_api import expect

from support.commands import wait_until
from support.renaming import RENAMED, REPORT, SKIPPED, TOO_MANY_TABS, TYPED, in_quick_succession
from support.repositories import write
from support.vscode import DRAWN, SHOWN, await_hint, await_no_hint, editing, ghost, go_to, press, run_command, status

pytestmark = pytest.mark.slow


@pytest.fixture
def file(tmp_path):
    write(tmp_path / "shop", {"report.py": REPORT})
    return tmp_path / "shop/report.py"


@pytest.fixture
def page(script, file):
    """VS Code, with ghost text after the name that is to be changed."""
    script.reply = "_ghost"
    with editing(script, file) as page:
        go_to(page, 2, 7)
        press(page, "Alt+\\")
        expect(ghost(page)).to_have_text("_ghost")
        yield page


def await_text(file, text):
    wait_until(lambda: file.read_text() == text)


def menu(page):
    return page.locator(".suggest-widget.visible")


def test_quick_tabs_finish_a_rename_and_only_a_later_one_indents(page, file):
    page.keyboard.type("ults")
    in_quick_succession(page.keyboard.press, TOO_MANY_TABS)
    await_text(file, RENAMED)
    await_no_hint(page)
    press(page, "Tab")
    await_text(file, RENAMED.replace("return results", "return results  "))


def test_esc_skips_one_place_and_shift_tab_takes_the_rest_as_one_undo_step(page, file):
    press(page, *"ults")
    await_hint(page, "1 of 4 · Tab to line 4")
    expect(ghost(page).or_(menu(page))).to_have_count(0)
    press(page, "Tab", "Escape")
    await_hint(page, "2 of 4 · Tab to line 5")
    press(page, "Shift+Tab")
    await_text(file, SKIPPED)
    press(page, "Control+z")
    wait_until(lambda: page.evaluate(SHOWN) == TYPED)  # VS Code does not save an undo that overtakes a save.


def test_a_plan_takes_tab_from_the_menu_but_not_from_indenting_or_a_suggestion_that_is_asked_for(page, file):
    page.keyboard.type("e")  # The menu has `reserve` for this.
    await_hint(page, "1 of 4")
    expect(menu(page)).to_have_count(0)
    press(page, "Control+Space")
    expect(menu(page)).to_contain_text("reserve")
    press(page, "Tab", "Tab")
    await_hint(page, "2 of 4")
    expect(menu(page)).to_have_count(0)
    text = REPORT.replace("res =", "rese =").replace("res.", "rese.")
    press(page, "Control+End")
    wait_until(lambda: page.evaluate(DRAWN) == ["rese"])
    press(page, "Tab")
    await_text(file, text + "    ")
    press(page, "ArrowUp", "End")
    await_hint(page, "2 of 4")
    press(page, "Alt+\\")
    expect(ghost(page)).to_have_text("_ghost")
    await_no_hint(page)
    press(page, "Tab")
    wait_until(lambda: file.read_text().rstrip() == text.rstrip() + "_ghost")


def test_with_no_plan_tab_keeps_its_place_among_the_keys_and_accepts_from_the_menu(script, file):
    with editing(script, file) as page:
        press(page, "Control+End")
        page.keyboard.type("# 0")
        await_text(file, REPORT + "# 0")
        press(page, "Backspace", "7", "Tab", "1", "Tab", "Tab", "2")
        await_text(file, REPORT + "# 7 1       2")
        go_to(page, 3, 20)
        press(page, "Enter", "r")
        expect(menu(page)).to_contain_text("report")  # Typing on before this could put our own `repo` in the menu.
        press(page, *"epo")
        expect(menu(page)).to_contain_text("report")
        press(page, "Backspace", "Tab")  # After a deletion, this might have been a rename.
        wait_until(lambda: file.read_text().count("report") == 2)


def test_a_plan_reaches_a_restored_tab_and_shift_esc_drops_it(script, file):
    write(file.parent, {"first.py": "send(a)\nsend(b)\nsend(c)\n", "second.py": "send(d)\nsend(e)\n"})
    with editing(script, file) as page:
        for name in ("second.py", "first.py"):
            page.get_by_role("treeitem", name=name).dblclick()
            expect(page.get_by_role("tab", name=name, selected=True)).to_be_visible()
        page.evaluate("history.replaceState(null, '', location.href.split('&payload')[0])")  # It stops the restoring.
        with page.expect_event("load"):
            run_command(page, "Developer: Reload Window")
        expect(status(page)).to_contain_text("ready")
        page.locator(".view-lines", has_text="send(a)").click()
        for line in (1, 2):
            go_to(page, line, 6)
            page.keyboard.type(", ctx")
        await_hint(page, "1 of 3 · Tab to line 3")
        press(page, "Tab", "Tab")
        await_hint(page, "2 of 3 · Tab to second.py")
        press(page, "Tab")
        await_hint(page, "2 of 3 · Tab accepts")
        press(page, "Tab")
        await_hint(page, "3 of 3")
        press(page, "Shift+Escape")
        await_no_hint(page)
        await_text(file.with_name("first.py"), "send(a, ctx)\nsend(b, ctx)\nsend(c, ctx)\n")
        await_text(file.with_name("second.py"), "send(d, ctx)\nsend(e)\n")
