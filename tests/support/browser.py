"""Chromium, kept to loopback."""

from contextlib import contextmanager

from playwright.sync_api import expect, sync_playwright

from support.editor import real_editor

OFFLINE = ["--disable-background-networking", "--disable-component-update", "--disable-quic", "--disable-sync"]
ONLY_LOOPBACK = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"

expect.set_options(timeout=90_000)


@contextmanager
def chromium():
    program = real_editor("chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=[*OFFLINE, ONLY_LOOPBACK])
