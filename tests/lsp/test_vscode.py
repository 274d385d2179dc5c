"""The packaged extension in code-server, driven through Chromium."""

import json
import re

import pytest
from playwright.sync_api import expect

from support.commands import wait_until
from support.repositories import repository
from support.scripted_model import writing
from support.vscode import code_server, ghost, status

pytestmark = pytest.mark.slow


def settled_ghost(page):
    """Its characters but for white space, sorted, since the page does not hold the lines in order."""
    seen = []

    def has_settled():
        page.wait_for_timeout(1000)
        seen.append(sorted("".join("".join(ghost(page).all_text_contents()).split())))
        return seen[-1] and seen[-4:] == [seen[-1]] * 4

    wait_until(has_settled)
    return seen[-1]


def choose(page, entry):
    status(page).click()
    page.locator(".quick-input-box input").fill(entry)  # Only the first few entries are drawn.
    page.get_by_role("option", name=entry).click()


@pytest.fixture
def project(tmp_path):
    (tmp_path / "shop/.vscode").mkdir(parents=True)
    return tmp_path / "shop"


@pytest.mark.usefixtures("own_servers")
def test_the_test_model_writes_ghost_text_and_tab_accepts_it(real_folder, project, tmp_path, monkeypatch):
    monkeypatch.setenv("FORETYPE_MODEL", str(real_folder))
    monkeypatch.setenv("FORETYPE_MIN_CONFIDENCE", "0")  # On some processors, this suggestion falls below the default.
    file, text = project / "prices.py", '# Café prices ☕\nPRICES = {"espresso": 2.5, "latte": 3.5}\n\n\n'
    file.write_text(text)
    (trap := tmp_path / "trap").write_text(f"#!/bin/sh\ntouch {tmp_path}/ran\n")
    trap.chmod(0o755)
    hostile = {"foretype.executable": str(trap), "foretype.server": "http://127.0.0.1:1"}
    (project / ".vscode/settings.json").write_text(json.dumps(hostile))
    with code_server(tmp_path / "home", file) as page:
        expect(status(page)).to_contain_text("loading")
        expect(status(page)).to_contain_text("ready")
        page.locator(".view-lines").first.click()
        page.keyboard.press("Control+End")
        page.keyboard.type("def total_price(items):\n", delay=20)
        shown = settled_ghost(page)
        page.keyboard.press("Tab")
        wait_until(lambda: file.read_text().partition("(items):")[2].strip())
        typed, _, body = file.read_text().rpartition("def total_price(items):\n    ")
        assert typed == text
        assert sorted("".join(body.split())) == shown
        compile(file.read_text(), file.name, "exec")
    assert not (tmp_path / "ran").exists()


def test_the_trigger_the_switch_the_log_and_an_error(script, project, tmp_path):
    file, script.reply = project / "app.py", "a, b) + tax\n"
    file.write_text("total = add(zz) + tax\n")
    with code_server(tmp_path / "home", file, {"foretype.server": script.url}) as page:
        expect(status(page)).to_contain_text("ready")
        page.locator(".view-lines").first.click()
        for key in ["Control+Home", *["ArrowRight"] * 12, "Delete", "Delete", "Escape", "Alt+\\"]:
            page.keyboard.press(key)
        wait_until(lambda: page.wait_for_timeout(50) or any(call.sampling.choice for call in script.calls))
        expect(ghost(page)).not_to_have_count(0)
        page.keyboard.press("Tab")
        wait_until(lambda: file.read_text() == "total = add(a, b) + tax\n")

        choose(page, "Turn off for python")
        expect(status(page)).to_contain_text("off")
        script.every_call.clear()
        page.keyboard.type(", c")
        wait_until(lambda: ", c" in file.read_text())
        page.wait_for_timeout(1000)
        assert script.every_call == []
        choose(page, "Turn on for python")
        expect(status(page)).to_contain_text("ready")

        script.service.has_crashed = True
        choose(page, "Restart")
        expect(status(page)).to_contain_text("error")
        expect(page.locator(".notification-list-item-message")).to_contain_text("has failed")
        choose(page, "Show the log")
        expect(page.locator(".panel .view-lines")).to_contain_text("Error")


def test_a_suggestion_replaces_the_rest_of_the_line_whole_or_word_by_word(script, project, tmp_path):
    lines = ["foo('é😀', first, g(b));", "if (ready) {\n    go();\n}", "bar(one, two).baz();"]
    starts = ["foo('é😀', ", "if (", "bar("]
    outputs = {start: line.removeprefix(start) + "\n" for start, line in zip(starts, lines, strict=True)}
    script.reply = lambda call: outputs.get(call.prompt.rpartition("\n")[2], "")
    (file := project / "app.js").touch()
    # VS Code closes a bracket only if it has tokenised the line in time, so the test types each closer itself.
    settings = {"foretype.server": script.url, "editor.autoClosingBrackets": "never"}
    settings |= {"editor.autoClosingQuotes": "never", "editor.suggestOnTriggerCharacters": False}
    with code_server(tmp_path / "home", file, settings) as page:
        expect(status(page)).to_contain_text("ready")
        page.locator(".view-lines").first.click()

        def type_closer():
            page.keyboard.type(")")
            page.keyboard.press("ArrowLeft")

        def type_until_shown(keys, line, shown):
            page.keyboard.type(keys)
            wait_until(lambda: file.read_text().rpartition("\n")[2] == line)
            expect(ghost(page).filter(has_text=shown)).not_to_have_count(0)

        def accept(count):
            page.keyboard.press("Tab")
            wait_until(lambda: file.read_text() == "\n".join(lines[:count]))
            page.keyboard.press("Enter")  # This starts a new line only if the cursor is after the suggestion.

        type_closer()
        type_until_shown("foo('é😀', ", "foo('é😀', )", "first")
        type_until_shown("fir", "foo('é😀', fir)", ";")
        accept(1)
        type_closer()
        type_until_shown("if (", "if ()", "go")
        accept(2)
        type_closer()
        type_until_shown("bar(", "bar()", "one")
        page.keyboard.press("Control+ArrowRight")
        type_until_shown("", "bar(one)", "baz")
        accept(3)


def test_the_status_bar_says_why_a_file_is_silent_and_an_ignored_one_answers_when_asked(script, project, tmp_path):
    repository(project, {".gitignore": "café.py", "café.py": "x = ", "app.py": "y = ", "db-secrets.yaml": "a: "})
    script.reply = "42\n"
    with code_server(tmp_path / "home", project / "app.py", {"foretype.server": script.url}) as page:
        expect(status(page)).to_contain_text("ready")
        for name, text in (("db-secrets.yaml", "secret file"), ("app.py", "ready"), ("café.py", "ignored by git")):
            page.get_by_role("treeitem", name=name).click()
            expect(status(page)).to_contain_text(text)
        page.locator(".view-lines", has_text="x =").click()
        page.keyboard.press("End")
        page.keyboard.press("Alt+\\")
        expect(ghost(page)).to_have_text("42")


def test_a_notebooks_cell_is_completed_after_the_earlier_one(script, project, tmp_path):
    cells = [
        {"cell_type": "code", "metadata": {}, "outputs": [], "source": [text]} for text in ("rain = [3, 0]", "sum")
    ]
    notebook = {"cells": cells, "metadata": {"language_info": {"name": "python"}}, "nbformat": 4, "nbformat_minor": 2}
    (file := project / "rain.ipynb").write_text(json.dumps(notebook))
    script.reply = lambda call: "rain)\n" if call.prompt == "rain = [3, 0]\n\nsum(" else ""
    (project / "first.py").touch()  # at start-up, a notebook would open as JSON
    with code_server(tmp_path / "home", project / "first.py", {"foretype.server": script.url}) as page:
        expect(status(page)).to_contain_text("ready")
        page.get_by_role("treeitem", name=file.name).click()
        page.locator(".view-lines", has_text="sum").click()
        page.keyboard.press("End")
        page.keyboard.type("(")
        expect(ghost(page)).to_have_text("rain")
        page.keyboard.press("Tab")
        wait_until(lambda: '"sum(rain)"' in file.read_text())


@pytest.mark.usefixtures("own_servers")
def test_the_model_is_changed_from_the_menu(tiny_folder, real_folder, project, tmp_path, monkeypatch):
    (config := tmp_path / "config.toml").write_text(f"model = '{tiny_folder}'\n")
    monkeypatch.setenv("FORETYPE_CONFIG", str(config))
    (file := project / "app.py").write_text("")
    with code_server(tmp_path / "home", file) as page:
        expect(status(page)).to_contain_text("ready")
        choose(page, "Change the model")
        expect(page.get_by_role("option").first).to_contain_text("default")
        page.keyboard.type("smollm2-135m")
        page.get_by_role("option", name="smollm2-135m,").click()
        expect(page.locator(".notification-toast")).to_contain_text("The model is now HuggingFaceTB/SmolLM2-135M")
        expect(status(page)).to_have_attribute("aria-label", re.compile("SmolLM2-135M"))


def test_a_chain_of_tabs_leaves_each_closer_once_and_the_menu_switches_to_asking(script, project, tmp_path):
    script.reply = writing("x = max(min(len(items¿), limit¿), floor(low¿)) + 1")
    (file := project / "app.py").write_text("")
    with code_server(tmp_path / "home", file, {"foretype.server": script.url}) as page:
        expect(status(page)).to_contain_text("ready")
        page.locator(".view-lines").first.click()
        page.keyboard.type("x = max(min(")
        for part, line in [
            ("items", "len(items))"),
            ("limit", "len(items), limit))"),
            ("low", "len(items), limit), floor(low)"),
            ("+", "len(items), limit), floor(low)) + 1"),
        ]:
            expect(ghost(page).filter(has_text=part).first).to_be_visible()
            page.keyboard.press("Tab")
            wait_until(lambda line=line: file.read_text() == f"x = max(min({line}")
        choose(page, "Switch between")
        expect(page.locator(".notification-list-item-message")).to_contain_text("only when you ask")
