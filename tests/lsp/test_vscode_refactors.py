"""Refactors that cross files in the packaged extension, in code-server, with VS Code's own TypeScript server."""

import os
import re

import pytest
from playwright.sync_api import expect

from support.benchmarks import benchmark_with_oracles
from support.commands import wait_until
from support.network import isolated
from support.repositories import repository
from support.scripted_model import scripted
from support.vscode import DRAWN, SHOWN, await_hint, await_no_hint, editing, ghost, press, run_command

pytestmark = pytest.mark.slow

UNSAVED = {"files.autoSave": "off", "typescript.disableAutomaticTypeAcquisition": True}
PRICES = '''"""Works out what an order costs."""


def total(order):
    return sum(item.price for item in order.items)
'''
USES = {
    "checkout.py": """from prices import total


def checkout(order, card):
    card.charge(total(order))
    return f"Paid {total(order):.2f}"
""",
    "report.py": "import prices\r\n\r\nprint('😀', prices.total(None))\r\n",
}


@pytest.fixture
def shop(script, tmp_path):
    script.reply = ""
    return repository(tmp_path / "shop", {"prices.py": PRICES} | USES)


def go_after(page, path, text):
    """Puts the cursor after this text in the current file."""
    expect(page.locator(f'.monaco-editor.focused[data-uri$="/{path.name}"]')).to_be_visible()
    lines = (path.read_text().partition(text)[0] + text).split("\n")
    press(page, "Control+g")
    page.keyboard.type(f"{len(lines)}:{len(lines[-1]) + 1}\n")
    expect(page.locator(".statusbar")).to_contain_text(f"Ln {len(lines)}, Col {len(lines[-1]) + 1}")


def unsaved(page):
    return page.locator(".tab.dirty")


def save_all(page):
    run_command(page, "File: Save All Files")
    expect(unsaved(page)).to_have_count(0)


def on_disk(shop):
    return {name: (shop / name).read_bytes().decode() for name in USES}


def tab_to_the_end(page):
    """Presses Tab once for each new hint, until the last place is accepted."""
    hints = [""]

    def has_new_hint():
        hints.extend(text for text in page.evaluate(DRAWN) if " · Tab " in text)
        return hints[-1] != answered

    while not re.match(r"(\d+) of \1 · Tab accepts", answered := hints[-1]):
        wait_until(has_new_hint)
        press(page, "Tab")
    await_no_hint(page)


def test_a_take_all_changes_closed_files_without_saving_them_and_one_undo_takes_it_back(script, shop):
    with editing(script, shop / "prices.py", settings=UNSAVED) as page:
        page.set_viewport_size({"width": 1120, "height": 290})
        go_after(page, shop / "prices.py", "def total")
        press(page, "Control+b", *"_price")  # With the side bar closed, the picture has room for the hint.
        await_hint(page, "1 of 4 · Tab to checkout.py")
        press(page, "Tab")
        await_hint(page, "1 of 4 · Tab accepts")
        press(page, "Tab")
        await_hint(page, "2 of 4 · Tab to line 5")
        if picture := os.environ.get("SCREENSHOT"):
            page.screenshot(path=picture)
        before = page.evaluate(SHOWN)
        press(page, "Shift+Tab")
        expect(unsaved(page)).to_have_count(3)
        assert on_disk(shop) == USES
        press(page, "Control+z")
        expect(unsaved(page)).to_have_count(2)
        wait_until(lambda: page.evaluate(SHOWN) == before)
        press(page, "Control+Shift+z")
        expect(unsaved(page)).to_have_count(3)
        save_all(page)
    assert on_disk(shop) == {name: text.replace("total", "total_price") for name, text in USES.items()}


def test_tab_leads_to_an_added_argument_and_adds_an_import(script, shop):
    with editing(script, shop / "prices.py", settings=UNSAVED) as page:
        go_after(page, shop / "prices.py", "(order")
        page.keyboard.type(", card")
        await_hint(page, "1 of 3 · Tab to checkout.py")
        press(page, "Shift+Tab")
        await_hint(page, "3 of 3 · Tab to write card at report.py")
        script.reply = "7))\n"
        press(page, "Tab")
        expect(ghost(page)).to_contain_text("7")
        script.reply = ""
        press(page, "Tab", "Control+End")
        page.keyboard.type("print(json.dumps(")
        await_hint(page, "Tab adds import json")
        press(page, "Tab")
        await_no_hint(page)
        press(page, "1")
        save_all(page)
    assert on_disk(shop) == {
        "checkout.py": USES["checkout.py"].replace("total(order)", "total(order, card)"),
        "report.py": "import json\r\n\r\n" + USES["report.py"].replace("None", "None, 7") + "print(json.dumps(1))",
    }


@isolated
def test_tab_alone_finishes_refactors_of_rxjs_and_its_checker_agrees(tiny_folder, tmp_path):
    projects = benchmark_with_oracles("neovim_session")
    projects.copy_project("rxjs", root := tmp_path / "rxjs")
    known = projects.errors_with({}, root, "typescript")
    subject, removal = root / "src/internal/Subject.ts", root / "src/internal/util/arrRemove.ts"
    with scripted(tiny_folder) as script, editing(script, subject, root, UNSAVED) as page:
        script.reply = ""
        go_after(page, subject, "      arrRem")
        press(page, "F12")  # It opens the definition, and so shows that the language server is ready.
        expect(page.locator(".statusbar")).to_contain_text("Ln 6, Col 17")
        go_after(page, removal, "arrRemove<T>(")
        press(page, "Shift+End", *["Shift+ArrowLeft"] * len(") {"))
        page.keyboard.insert_text("item: unknown, arr: unknown[] | undefined | null")
        tab_to_the_end(page)
        save_all(page)
        page.get_by_role("tab", name=re.compile("^Subject.ts")).click()
        go_after(page, subject, "  asObservable")  # Only that server knows all the objects on which it is called.
        page.wait_for_timeout(1000)
        page.keyboard.type("Only")
        await_hint(page, "1 of 6")
        tab_to_the_end(page)
        save_all(page)
    assert "asObservableOnly()" in (root / "src/internal/operators/window.ts").read_text()
    assert "arrRemove(subscriber, observers)" in subject.read_text()
    assert projects.errors_with({}, root, "typescript") == known
