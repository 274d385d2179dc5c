#!/usr/bin/env python3
"""Times next edits in a file of 5,000 lines through the language server, and what the edit log adds to a keystroke."""

import asyncio
import random
import re
import statistics
import sysconfig
import time
from pathlib import Path
from unittest.mock import patch

from foretype.context.exclusions import FileFilter
from foretype.edits.log import EditLog
from foretype.evaluation.next_edits.editor import Editor, started_editor
from foretype.lsp.messages import Change, DocumentId, DocumentItem
from foretype.lsp.workspace import Workspace
from foretype.text import Point

LINES, ROUNDS, ACCEPTED, KEYSTROKES = 5000, 60, 4, 5000
PATH = Path("/project/decimal.py")


def long_file() -> list[str]:
    lines = (Path(sysconfig.get_path("stdlib")) / "_pydecimal.py").read_text(encoding="utf-8").split("\n")
    return [*lines[: next(row for row in range(LINES, len(lines)) if lines[row].startswith("    def "))], ""]


def places(lines: list[str], pattern: str) -> list[Point]:
    return [(row, found.end()) for row, line in enumerate(lines) if (found := re.search(pattern, line))]


async def type_and_accept(editor: Editor, examples: list[Point], text: str) -> None:
    for cursor in examples:
        for key in text:
            cursor = editor.replace(PATH, cursor, cursor, key)
    for _ in range(ACCEPTED):
        if (offer := await editor.next_edit(PATH, cursor)) is None:
            return
        cursor = editor.replace(PATH, offer.start, offer.end, offer.text)
        await editor.answer(offer, is_accepted=True)


async def time_offers() -> None:
    kinds = {
        "A renamed parameter": (r"def \w+\(self, \w+", 1, "_x{}"),
        "A renamed method": (r"    def _[a-z]+_\w+", 1, "_x{}"),
        "An added argument": (r"[^.] context\._raise_error\(", 2, "x{}, "),
    }
    rng = random.Random(0)
    print("| Edit | Offers | p50, ms | p95, ms | Slowest, ms |\n|---|---|---|---|---|")
    async with started_editor(PATH.parent) as editor:
        for name, (pattern, count, text) in kinds.items():
            editor.open(PATH, long_file())
            for number in range(ROUNDS):
                found = places(editor.lines[PATH], pattern)
                first = rng.randrange(len(found) - count)
                await type_and_accept(editor, found[first : first + count], text.format(number))
            editor.close(PATH)
            times, editor.times_ms = editor.times_ms, []
            cells = (statistics.median(times), statistics.quantiles(times, n=20)[-1], max(times))
            print(f"| {name} | {len(times)} |", " | ".join(f"{cell:.1f}" for cell in cells), "|")


def keystroke_us() -> float:
    """The typist moves every 20 keys, so the log is full."""
    workspace, rng = Workspace(FileFilter(), None), random.Random(0)
    workspace.open(DocumentItem.model_validate({"uri": PATH.as_uri(), "text": "\n".join(long_file())}))
    rows = [row for _ in range(KEYSTROKES // 20) for row in [rng.randrange(LINES)] * 20]
    spans = (dict.fromkeys(("start", "end"), {"line": row, "character": 0}) for row in rows)  # noqa: RUF024
    changes = [Change.model_validate({"range": span, "text": rng.choice("abcdefghi\n")}) for span in spans]
    target, began = DocumentId.model_validate({"uri": PATH.as_uri()}), time.perf_counter()
    for change in changes:
        workspace.change(target, [change])
    return 1e6 * (time.perf_counter() - began) / len(changes)


def main() -> None:
    asyncio.run(time_offers())
    with patch.object(EditLog, "record", lambda *_: None):
        without = keystroke_us()
    print(f"\nApplying a keystroke takes {keystroke_us():.0f} µs with the log, and {without:.0f} µs without it.")


if __name__ == "__main__":
    main()
