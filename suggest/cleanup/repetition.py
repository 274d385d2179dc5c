"""Tells a model that is stuck in a loop from code that is merely regular."""

import re
from collections.abc import Sequence

# The shorter the unit, the more copies real code has. A rule of dashes can fill a line.
_LOOPS = [re.compile(pattern) for pattern in (r"(.{1,4})\1{23,}", r"(.{5,12})\1{11,}", r"(.{13,60})\1{5,}")]
_RULE_CHARS, _WORD_CHARS = 160, 66  # A real hash may be 64 times `f`.
_TABLE_ROWS = 12
_NUMBERS = re.compile(r"\W*\d[\d\W]*")
_CUT_LOOP = re.compile(r"(\S.{2,39}?)\1{4,}.{0,39}$")
_COPIES = {1: 4, 2: 3, 3: 3, 4: 3, 5: 3, 6: 3}  # a group's length in lines: the copies that make it a loop


def loops(line: str, *, is_cut: bool = False) -> bool:
    """Tells whether one line repeats itself. Fewer copies are enough if it ran into the token limit."""
    runs = (run for pattern in _LOOPS for run in pattern.finditer(line.lstrip()))
    if any(
        len(run[0]) >= _RULE_CHARS or (len(run[0]) >= _WORD_CHARS and any(map(str.isalpha, run[1]))) for run in runs
    ):
        return True
    return is_cut and _CUT_LOOP.search(line[-400:]) is not None


def loop_start(lines: Sequence[str]) -> int | None:
    """If the lines end in a loop, gives how many to keep. A group keeps one copy, and a single line none."""
    least = _TABLE_ROWS if _NUMBERS.fullmatch(lines[-1]) else 0
    for period, copies in _COPIES.items():
        if (repeated := _repeated(lines, period)) >= max(least, period * (copies - 1)):
            return len(lines) - repeated - (period == 1)
    return None


def safe_lines(lines: Sequence[str]) -> int:
    """Counts the lines that would be kept even if a loop were found later, and so are safe to send."""
    return len(lines) - max(_repeated(lines, period) + (period == 1) for period in _COPIES)


def _repeated(lines: Sequence[str], period: int) -> int:
    count = 0
    while count + period < len(lines) and lines[-1 - count] == lines[-1 - count - period]:
        count += 1
    return count
