#!/usr/bin/env python3
"""Times next edits through the language server in a short and a long file, and what the log adds to a keystroke."""

import asyncio
import random
import re
import statistics
import sysconfig
import time
from pathlib import Path
from unittest.mock import patch

from foretype.context.exclusions import FileFilter
from foretype.edits.planner import Planner
from foretype.evaluation.next_edits.editor import Editor, started_editor
from foretype.lsp.messages import Change, DocumentId, DocumentItem
from foretype.lsp.workspace import Workspace
from foretype.text import Point

SHORT, LONG, ROUNDS, ACCEPTED, KEYSTROKES = 2000, 20_000, 40, 4, 5000
PATH = Path("/project/module.py")
MODULES = "_pydecimal argparse tarfile inspect pydoc doctest mailbox zipfile _pyio"


def long_file(length: int) -> list[str]:
    """Joins modules of the standard library, and cuts them at the start of a method."""
    texts = (
        (Path(sysconfig.get_path("stdlib")) / f"{name}.py").read_text(encoding="utf-8") for name in MODULES.split()
    )
    lines = "".join(texts).split("\n")
    return [*lines[: next(row for row in range(length, len(lines)) if lines[row].startswith("    def "))], ""]


def short_functions(length: int) -> list[str]:
    """Many statements at the top level are the hardest case for an incremental parse."""
    function = "def f{}(self, n):\n    total = n + 1\n    return total * n\n\n"
    return "".join(map(function.format, range(length // 4))).split("\n")


# Each has its file, the pattern after which to type, the number of examples, and the text to type.
KINDS = {
    "A renamed parameter": (long_file, r"def \w+\(self, \w+", 1, "_x{}"),
    "The same, among short functions": (short_functions, r"def \w+\(self, \w+", 1, "_x{}"),
    "A renamed method": (long_file, r"    def _[a-z]+_\w+", 1, "_x{}"),
    "An added argument": (long_file, r"[^.] context\._raise_error\(", 2, "{}, "),
}


def places(lines: list[str], pattern: str) -> list[Point]:
    return [(row, found.end()) for row, line in enumerate(lines) if (found := re.search(pattern, line))]


async def type_and_accept(editor: Editor, examples: list[Point], text: str) -> list[float]:
    """Gives the time of each request that got an offer. The first is the one that works out the plan."""
    editor.times_ms = []
    for cursor in examples:
        for key in text:
            cursor = editor.replace(PATH, cursor, cursor, key)
    for _ in range(ACCEPTED):
        if (offer := await editor.next_edit(PATH, cursor)) is None:
            break
        cursor = editor.replace(PATH, offer.start, offer.end, offer.text)
        await editor.answer(offer, is_accepted=True)
    return editor.times_ms


async def times_ms(editor: Editor, lines: list[str], pattern: str, count: int, text: str) -> tuple[float, float]:
    """Gives the median for a plan's first offer, and for its later ones. Both files get the same edits."""
    rng, first, later = random.Random(0), [], []
    editor.open(PATH, lines)
    for number in range(ROUNDS):
        found = places(editor.lines[PATH][:SHORT], pattern)
        start = rng.randrange(len(found) - count)
        times = await type_and_accept(editor, found[start : start + count], text.format(number))
        first += times[:1]
        later += times[1:]
    editor.close(PATH)
    return statistics.median(first), statistics.median(later)


async def time_offers() -> None:
    print(f"| Edit | Offer | {SHORT:,} lines, ms | {LONG:,} lines, ms | Ratio |\n|---|---|---|---|---|")
    async with started_editor(PATH.parent) as editor:
        for name, (file_of, *edit) in KINDS.items():
            short, long = [await times_ms(editor, file_of(length), *edit) for length in (SHORT, LONG)]
            for at, offer in enumerate(("First", "Later")):
                print(f"| {name} | {offer} | {short[at]:.1f} | {long[at]:.1f} | {long[at] / short[at]:.1f} |")


def keystroke_us() -> float:
    """The typist moves every 20 keys, so the log is full."""
    workspace, rng = Workspace(FileFilter(), None), random.Random(0)
    workspace.open(DocumentItem.model_validate({"uri": PATH.as_uri(), "text": "\n".join(long_file(SHORT))}))
    rows = [row for _ in range(KEYSTROKES // 20) for row in [rng.randrange(SHORT)] * 20]
    spans = (dict.fromkeys(("start", "end"), {"line": row, "character": 0}) for row in rows)  # noqa: RUF024
    changes = [Change.model_validate({"range": span, "text": rng.choice("abcdefghi\n")}) for span in spans]
    target, began = DocumentId.model_validate({"uri": PATH.as_uri()}), time.perf_counter()
    for change in changes:
        workspace.change(target, [change])
    return 1e6 * (time.perf_counter() - began) / len(changes)


def main() -> None:
    asyncio.run(time_offers())
    with patch.object(Planner, "record", lambda *_: None):
        without = keystroke_us()
    print(f"\nApplying a keystroke takes {keystroke_us():.0f} µs with the log, and {without:.0f} µs without it.")


if __name__ == "__main__":
    main()
