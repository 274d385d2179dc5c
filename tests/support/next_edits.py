"""Types into a buffer of the test editor, and asks its language server for next edits."""

from support.editor import replaced
from support.typist import retyping

METHOD = "textDocument/copilotInlineEdit"


def set_text(buffer, text, cursor):
    """Sends the smallest change that gives this text."""
    old = buffer.text
    head = next(
        (at for at, pair in enumerate(zip(old, text, strict=False)) if pair[0] != pair[1]), min(len(old), len(text))
    )
    head -= old[head - 1 : head] == "\r"
    tail = next(
        count for count in range(min(len(old), len(text)) - head, -1, -1) if text.endswith(old[len(old) - count :])
    )
    tail -= tail > 0 and old[len(old) - tail] == "\n"
    buffer.before, buffer.after = old[: len(old) - tail], old[len(old) - tail :]
    buffer.type(text[head : len(text) - tail], erase=len(old) - tail - head)
    buffer.before, buffer.after = text[:cursor], text[cursor:]


def retype(buffer, *changes):
    for marked in changes:
        for text, cursor in retyping(buffer.text, marked):
            set_text(buffer, text, cursor)


def ask(buffer, version=None):
    params = buffer.at_cursor | {"textDocument": {"uri": buffer.uri, "version": version or buffer.version}}
    return buffer.editor.send(METHOD, params)


def offer(buffer, **options):
    return next(iter(ask(buffer, **options).result(60)["result"]["edits"]), None)


def accept(buffer, edit):
    assert edit["textDocument"] == {"uri": buffer.uri, "version": buffer.version}
    set_text(buffer, replaced(buffer.text, edit["range"], edit["text"]), len(buffer.before))
    buffer.editor.call("workspace/executeCommand", edit["command"])
