"""Model-labelled cases of next edits, through the real language server. Each must end as expected, by right offers."""

import json

import pytest

from support import ROOT
from support.editor import offset_of, replaced

CASES = [json.loads(line) for line in (ROOT / "tests/support/fixtures/next_edit_cases.jsonl").read_text().splitlines()]


def change(buffer, start, old, new):
    text = buffer.text
    assert text[start : start + len(old)] == old
    buffer.before, buffer.after = text[: start + len(old)], text[start + len(old) :]
    buffer.type(new, erase=len(old))


def answer(buffers, current, command="foretype.acceptedEdit"):
    """Asks for an offer, and answers it. Gives False if there is none."""
    editor = current.editor
    for edit in editor.call("textDocument/copilotInlineEdit", current.at_cursor)["edits"]:
        if command == "foretype.acceptedEdit":
            target = buffers[edit["textDocument"]["uri"]]
            start, end = (offset_of(target.text, edit["range"][side]) for side in ("start", "end"))
            expected = replaced(target.text, edit["range"], edit["text"])
            change(target, start, target.text[start:end], edit["text"])
            assert target.text == expected
        editor.call("workspace/executeCommand", edit["command"] | {"command": command})
        return True
    return False


@pytest.mark.parametrize("case", CASES, ids=[case["id"] for case in CASES])
def test_accepting_every_offer_gives_the_expected_files(case, editor):
    files = [*case.get("others", ()), case]
    opened = [editor.open(file["before"], file["file"]) for file in files]
    buffers, buffer = {buffer.uri: buffer for buffer in opened}, opened[-1]
    for edit in case["edits"]:
        if edit["do"] in ("accept", "reject"):
            assert answer(buffers, buffer, f"foretype.{edit['do']}edEdit")
            continue
        start = offset_of(buffer.text, edit)
        if edit["do"] == "paste":
            change(buffer, start, edit["old"], edit["new"])
            continue
        for at in reversed(range(len(edit["old"]))):
            change(buffer, start + at, edit["old"][at], "")
        for at, key in enumerate(edit["new"]):
            change(buffer, start + at, "", key)
    for current in reversed(opened):
        assert any(not answer(buffers, current) for _ in range(20))
    assert [buffer.text for buffer in opened] == [file["expected"] for file in files], case["why"]
