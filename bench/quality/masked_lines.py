"""Counts the lines of real projects that have a mask, and times the masking of a keystroke's request.

    python bench/quality/masked_lines.py FOLDER... [--show]

It reads the files that `foretype eval` would. Every masked line counts, although some hold real test keys.
"""

import argparse
import statistics
import time
from pathlib import Path

from foretype.evaluation.repository import Repository
from foretype.masking.masks import Masks
from foretype.masking.requests import masked_suggestion_request
from foretype.protocol import PREFIX_CHARS, SUFFIX_CHARS, EditorRequest

KEYSTROKES = 50


def keystroke_ms(text: str) -> float:
    """Types at the end of the longest request that the text gives."""
    cursor = text.rfind("\n", 0, min(2 * PREFIX_CHARS, len(text) * 7 // 8)) + 1
    times = []
    for count in range(KEYSTROKES):
        request = EditorRequest(prefix=text[:cursor] + "x" * count, suffix=text[cursor : cursor + SUFFIX_CHARS])
        began = time.process_time()
        masked_suggestion_request(request)
        times.append(1000 * (time.process_time() - began))
    return statistics.median(times)


def measure(folder: Path, shows_lines: bool) -> None:
    repository = Repository(folder)
    files = list(filter(None, map(repository.file, repository.paths())))
    lines = masked = 0
    began = time.process_time()
    for file in files:
        pairs = zip(file.text.split("\n"), Masks([file.text]).hide(file.text).split("\n"), strict=True)
        changed = [line for line, hidden in pairs if line != hidden]
        lines, masked = lines + file.text.count("\n"), masked + len(changed)
        if shows_lines:
            print(*(f"  {file.name}: {line.strip()[:150]}\n" for line in changed), sep="", end="")
    first_ms = 1000 * (time.process_time() - began) / sum(len(file.text) for file in files) * 100_000
    longest = max((file.text for file in files), key=len)
    print(
        f"{folder.name}: {masked} of {lines:,} lines, or {2000 * masked / lines:.2f} in 2,000. "
        f"{first_ms:.0f} ms for 100,000 new characters, and {keystroke_ms(longest):.1f} ms a keystroke."
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folders", nargs="+", type=Path)
    parser.add_argument("--show", action="store_true", help="print each masked line")
    options = parser.parse_args()
    for project in options.folders:
        measure(project, options.show)
