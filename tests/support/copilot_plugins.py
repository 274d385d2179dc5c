"""What Copilot's three editor plugins do when the user accepts, described from their source.

Each function asks as its plugin does, and gives the file after accepting, or None if the plugin would show nothing.
"""

import re
from itertools import takewhile

from support.editor import offset_of, position_after

_WORD = re.compile(rb"\s*[!-/:-@[-`{-~]*[^\s!-/:-@[-`{-~]*\s*")


def copilot_lua(buffer, *, typed="", word_only=False):
    """It counts in bytes. Each time it draws a suggestion of one line, it drops the end that the line has too.

    `typed` is what the user types after the answer, and accepts before the next one.
    """
    doc = {"uri": buffer.uri, "position": position_after(buffer.before)}
    if not (completions := buffer.editor.call("getCompletions", {"doc": doc})["completions"]):
        return None
    one, (above, head, rest, below) = completions[0], (part.encode() for part in _parts(buffer))
    text, start, end = one["text"].encode(), *(one["range"][side]["character"] for side in ("start", "end"))
    for _ in range(0 if "\n" in one["displayText"] else 1 + len(typed)):
        shared = _shared_length(text[::-1], rest[::-1])
        text, end = text[: len(text) - shared], end - shared
    head += typed.encode()
    if word_only:  # `accept_word` cuts the text after its next word, and ends the range at the same column.
        end = _WORD.match(text, len(head)).end()
        text = text[:end]
    if text.endswith(b"\n") and end <= len(head + rest):  # It adds a line break, which Neovim drops only past the end.
        text += b"\n"
    return (above + head[:start] + text + (head + rest)[max(end, len(head)) :] + below).decode()


def copilot_vim(buffer):
    """It deletes from the cursor to the range's end, and then types the text without its final line breaks."""
    if not (items := buffer.items()):
        return None
    above, head, rest, below = _parts(buffer)
    start, end = _columns(head + rest, items[0])
    line = head[:start] + items[0]["insertText"].rstrip("\n")
    if not line.startswith(head):
        return None
    return above + line + rest[max(end - len(head), 0) :] + below


def copilot_el(buffer):
    """It skips what the text and the line have in common, and shows nothing if that takes it past the cursor."""
    if not (items := buffer.items()):
        return None
    above, head, rest, below = _parts(buffer)
    line, text = head + rest, items[0]["insertText"]
    start, end = _columns(line, items[0])
    shared = _shared_length(text, line[start:])
    if start + shared > len(head):
        return None
    return above + head + text[shared:] + line[end:] + below


def _shared_length(one, other):
    return len(list(takewhile(lambda pair: pair[0] == pair[1], zip(one, other, strict=False))))


def _parts(buffer):
    above, break_above, head = buffer.before.rpartition("\n")
    rest, break_below, below = buffer.after.partition("\n")
    return above + break_above, head, rest, break_below + below


def _columns(line, item):
    """Gives the range's columns in characters."""
    offsets = (offset_of(line, item["range"][side] | {"line": 0}) for side in ("start", "end"))
    return [len(line.encode("utf-16-le")[: 2 * offset].decode("utf-16-le")) for offset in offsets]
