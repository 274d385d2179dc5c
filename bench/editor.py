#!/usr/bin/env python3
"""Times keystrokes through the language server, from the edit to the answer, with the test model."""

import os
import statistics
import sys
import sysconfig
import tempfile
import time
from collections import defaultdict
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))  # for the editor that the tests drive

from editing import Editor, end_servers
from replay import FILES, is_code

MODEL = "HuggingFaceTB/SmolLM2-135M"
SIZES = (5_000, 50_000)
LINES_TYPED = 3
PAUSE_S = 0.1

Times = dict[str, list[float]]


def type_lines(editor: Editor, name: str, size: int, times: Times) -> None:
    """Retypes a few lines of a real file, in the middle of as many copies of it as make `size` lines."""
    rows = (Path(sysconfig.get_path("stdlib")) / name).read_text(encoding="utf-8").splitlines(keepends=True)
    at = next(at for at in range(400, len(rows)) if all(map(is_code, rows[at : at + LINES_TYPED])))
    copies = rows * (size // len(rows) + 1)
    above, below = (copies + rows[:at])[-size // 2 :], (rows[at + LINES_TYPED :] + copies)[: size // 2]
    target = {"uri": editor.open("".join([*above, "\n", *below]), f"{size}/{name}").uri}
    position, offered = {"line": len(above), "character": 0}, None
    for line in rows[at : at + LINES_TYPED]:
        code = line.strip()
        indent = line[: line.index(code)]
        for text in [indent if offered is None else f"\n{indent}", *code]:
            change = {"range": {"start": position, "end": position}, "text": text}
            is_new_line = text.startswith("\n")
            column = len(indent) if is_new_line else position["character"] + len(text)
            position = {"line": position["line"] + is_new_line, "character": column}
            started = time.perf_counter()
            editor.notify("textDocument/didChange", {"textDocument": target, "contentChanges": [change]})
            items = editor.call("textDocument/inlineCompletion", {"textDocument": target, "position": position})[
                "items"
            ]
            elapsed_ms = (time.perf_counter() - started) * 1000
            if offered is not None and offered != text:  # neither the cold request nor the end of a suggestion
                times["along" if offered.startswith(text) else "miss"].append(elapsed_ms)
            offered = items[0]["insertText"] if items else ""
            time.sleep(PAUSE_S)
    editor.notify("textDocument/didClose", {"textDocument": target})


def main() -> None:
    times: dict[int, Times] = {size: defaultdict(list) for size in SIZES}
    with tempfile.TemporaryDirectory() as folder:
        os.environ.update(XDG_STATE_HOME=folder, XDG_CONFIG_HOME=folder, FORETYPE_MODEL=MODEL)
        for size in SIZES:  # each has a server of its own, or the second would find the first one's cache
            try:
                with Editor(root=Path(folder)) as editor:
                    editor.wait_ready()
                    for name in FILES.split(",")[:3]:
                        type_lines(editor, name, size, times[size])
            finally:
                end_servers()
    medians = {size: {kind: statistics.median(values) for kind, values in times[size].items()} for size in SIZES}
    print("| Lines | Typing along, ms | Warm miss, ms | Along as a share of a miss |\n|---|---|---|---|")
    for size, median in medians.items():
        along, miss = (f"{median[kind]:.1f} ({len(times[size][kind])} keys)" for kind in ("along", "miss"))
        print(f"| {size:,} | {along} | {miss} | {median['along'] / median['miss']:.3f} |")
    small, large = medians.values()
    print(f"| Large over small | {large['along'] / small['along']:.2f} | {large['miss'] / small['miss']:.2f} | |")


if __name__ == "__main__":
    main()
