"""Chromium, kept to loopback, and ways to drive Foretype's page in it."""

import shutil
from contextlib import contextmanager

from playwright.sync_api import expect, sync_playwright

from support.editor import real_editor

OFFLINE = ["--disable-background-networking", "--disable-component-update", "--disable-quic", "--disable-sync"]
ONLY_LOOPBACK = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
MARKUP = '<script>window.ran = true</script><img src="x" onerror="window.ran = true">'

_CODEMIRROR = '(await import("./foretype/static/vendor/codemirror.js"))'
_VIEW = f'{_CODEMIRROR}.EditorView.findFromDOM(document.querySelector(".cm-editor"))'

expect.set_options(timeout=90_000)


@contextmanager
def chromium():
    # The whole browser spends a second on its own window for each page. The shell has the same engine, and no window.
    program = shutil.which("chromium-headless-shell") or real_editor("chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=[*OFFLINE, ONLY_LOOPBACK])


@contextmanager
def opened(browser, url, init_script="", **options):
    """Opens Foretype's page. The test fails if the page throws, breaks its own policy or loads from another site."""
    with browser.new_context(**options) as context:
        page, faults = context.new_page(), []
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda message: "Content Security" in message.text and faults.append(message.text))
        page.on("request", lambda request: request.url.startswith(url) or faults.append(request.url))
        page.add_init_script(init_script)
        page.goto(url)
        yield page
        assert not faults, faults


def code(page):
    """Gives the text of the page's editor, without ghost text."""
    return page.evaluate(f"async () => {_VIEW}.state.doc.toString()")


def start_over(page, text):
    """Replaces the editor's text. A `|` marks the cursor, which is otherwise at the end."""
    before, _, after = text.partition("|")
    page.evaluate(
        f"""async ([insert, anchor]) => {{
            const view = {_VIEW};
            const changes = {{ from: 0, to: view.state.doc.length, insert }};
            view.dispatch({{ changes, selection: {{ anchor }}, scrollIntoView: true }});
            view.focus();
        }}""",
        [before + after, len(before.encode("utf-16-le")) // 2],
    )


def send_message(page, text):
    page.get_by_role("tab", name="Chat").click()
    page.get_by_label("Message").fill(text)
    page.get_by_role("button", name="Send").click()


def await_refreshes(page):
    """Waits until the page has asked for the server's state, and has shown the answer."""
    for _ in range(2):
        with page.expect_request("**/foretype/v1/stats"):
            pass
