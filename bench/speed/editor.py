#!/usr/bin/env python3
"""Times keystrokes through the language server, from the edit to the answer, with the test model."""

import argparse
import os
import re
import shutil
import statistics
import sys
import sysconfig
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[2] / "tests"))  # for the editor that the tests drive

from replay import FILES, is_code
from side_by_side import MODEL

from foretype.client.records import records_folder
from foretype.models.loading import describe_model
from foretype.models.options import LoadOptions
from foretype.suggest.pipeline import SHORT_WINDOW

from support.editor import Editor, end_servers

SIZES = (5_000, 50_000)
LINES_TYPED = 3
PAUSE_S, THINK_S = 0.1, 1
INDEXING_S = 10
PROMPT_TOKENS, HEAD_START_S = 1000, 5

Times = dict[str, list[float]]
Rows = list[str]


@contextmanager
def fresh_editor(*arguments: str, root: Path | None = None) -> Iterator[Editor]:
    """With a server of its own, so that nothing is cached."""
    with tempfile.TemporaryDirectory() as folder:
        os.environ.update(XDG_STATE_HOME=folder, XDG_CONFIG_HOME=folder, FORETYPE_MODEL=MODEL)
        try:
            with Editor(*arguments, root=root or Path(folder)) as editor:
                editor.wait_ready()
                yield editor
        finally:
            end_servers()


def site(name: str) -> tuple[Rows, Rows, Rows]:
    """The lines above, those to retype, and those below."""
    rows = (Path(sysconfig.get_path("stdlib")) / name).read_text(encoding="utf-8").splitlines(keepends=True)
    at = next(at for at in range(400, len(rows)) if all(map(is_code, rows[at : at + LINES_TYPED])))
    return rows[:at], rows[at : at + LINES_TYPED], rows[at + LINES_TYPED :]


def kind_of_key(offered: str | None, typed: str) -> str:
    if not offered:
        return "first" if offered is None else "after nothing"  # often along a hidden suggestion, which needs no step
    return "along" if offered.startswith(typed) else "miss"


def type_lines(
    editor: Editor, name: str, above: Rows, lines: Rows, below: Rows, times: Times, wait_s: float, think_s: float = 0
) -> None:
    """The cursor is reported `wait_s` before the first key. The typist thinks at each line's start and open bracket."""
    target = {"uri": editor.open("".join([*above, "\n", *below]), name).uri}
    position, offered = {"line": len(above), "character": 0}, None
    editor.notify("foretype/cursor", {"textDocument": target, "position": position})
    time.sleep(wait_s)
    for line in lines:
        code = line.strip()
        indent = line[: line.index(code)]
        for text in [indent if offered is None else f"\n{indent}", *code]:
            change = {"range": {"start": position, "end": position}, "text": text}
            is_new_line = text.startswith("\n")
            column = len(indent) if is_new_line else position["character"] + len(text)
            position = {"line": position["line"] + is_new_line, "character": column}
            started = time.perf_counter()
            editor.notify("textDocument/didChange", {"textDocument": target, "contentChanges": [change]})
            answer = editor.call("textDocument/inlineCompletion", {"textDocument": target, "position": position})
            elapsed_ms = (time.perf_counter() - started) * 1000
            if offered != text:  # which is the end of a suggestion
                times[kind_of_key(offered, text)].append(elapsed_ms)
            offered = answer["items"][0]["insertText"] if answer["items"] else ""
            time.sleep(PAUSE_S + think_s * ((not text.strip("\n ") and text != " ") or text == "("))
    editor.notify("textDocument/didClose", {"textDocument": target})


def prompt_lengths() -> list[int]:
    """Of the answered requests so far, from the server's log."""
    log = (records_folder() / "server.log").read_text()
    return [int(length) for length in re.findall(r"status=200 prompt_tokens=(\d+) .*completion_tokens=[1-9]", log)]


def cell(times: Times, kind: str) -> str:
    return f"{statistics.median(times[kind]):,.1f} ({len(times[kind])} keys)"


def long_files() -> None:
    """Each file is repeated to the size, with the cursor in the middle."""
    print("| Lines | Typing along, ms | A miss, ms | After no suggestion, ms |\n|---|---|---|---|")
    for size in SIZES:
        times: Times = defaultdict(list)
        with fresh_editor() as editor:
            for name in FILES.split(",")[:3]:
                above, lines, below = site(name)
                copies = (above + lines + below) * (size // len(above + below) + 1)
                around = (copies + above)[-size // 2 :], lines, (below + copies)[: size // 2]
                type_lines(editor, name, *around, times, 0)
        print(f"| {size:,} | {cell(times, 'along')} | {cell(times, 'miss')} | {cell(times, 'after nothing')} |")


def first_suggestions() -> None:
    with tempfile.TemporaryDirectory() as cache:
        tokenizer = describe_model(MODEL, LoadOptions(Path(cache)), "").prompt_format.tokenizer
    print("| Cursor reported | First suggestion, ms | A miss | After no suggestion | First over a miss | Short |")
    print("|---" * 6 + "|")
    for wait_s in (HEAD_START_S, 0):
        times: Times = defaultdict(list)
        from_short_window = 0
        with fresh_editor() as editor:
            for name in FILES.split(","):
                above, lines, below = site(name)
                tails = (above[-count:] for count in range(1, len(above) + 1))
                tail = next(tail for tail in tails if len(tokenizer.encode("".join(tail))) >= PROMPT_TOKENS)
                answered = len(prompt_lengths())
                type_lines(editor, name, tail, lines[:2], lines[2:] + below, times, wait_s)
                from_short_window += prompt_lengths()[answered] <= SHORT_WINDOW
        ratio = statistics.median(times["first"]) / statistics.median(times["miss"])
        cells = " | ".join(cell(times, kind) for kind in ("first", "miss", "after nothing"))
        print(f"| {wait_s} s before | {cells} | {ratio:.2f} | {from_short_window} |")


def with_and_without_index() -> None:
    """The workspace is a copy of the standard library, since git may ignore the original. Each file is prefilled."""
    means, skipped = {}, shutil.ignore_patterns("site-packages", "__pycache__", "test", "*.so", "*.a")
    times: dict[str, Times] = {"on": defaultdict(list), "off": defaultdict(list)}
    for label, arguments in (("on", ()), ("off", ("--no-index",))):
        with tempfile.TemporaryDirectory() as folder:
            root = shutil.copytree(sysconfig.get_path("stdlib"), Path(folder, "code"), ignore=skipped)
            with fresh_editor(*arguments, root=root) as editor:
                time.sleep(0 if arguments else INDEXING_S)
                for name in FILES.split(","):
                    type_lines(editor, name, *site(name), times[label], HEAD_START_S, THINK_S)
        if not times[label]["along"]:
            sys.exit("No suggestion was typed along, so the times mean nothing.")
    print("| Index | Warm mean, ms | Keystrokes |\n|---|---|---|")
    for label, by_kind in times.items():
        warm = [ms for kind, some in by_kind.items() if kind != "first" for ms in some]
        means[label] = statistics.fmean(warm)
        print(f"| {label} | {means[label]:.1f} | {len(warm)} |")
    print(f"\nWith the index, the warm mean is {means['on'] / means['off']:.2f} times as long.")


def main() -> None:
    parts = {"first": first_suggestions, "long": long_files, "index": with_and_without_index}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=parts)
    only = parser.parse_args().only
    for name, part in parts.items():
        if only in (None, name):
            part()


if __name__ == "__main__":
    main()
