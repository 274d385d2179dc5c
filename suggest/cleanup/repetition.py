"""Finds what a model repeats: a loop, as against code that is merely regular, and a key that a data file has."""

import re
from collections.abc import Iterable, Iterator, Sequence

from ...syntax.lexer import indent_of, is_code
from ...syntax.lexicon import compiled
from ..cursor.cursor import Cursor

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


def repeats_key(cursor: Cursor, earlier: list[str], line: str) -> bool:
    """Tells whether `line`, which follows the suggestion's `earlier` lines, has the key of one of its siblings.

    A second key is an error in TOML, and elsewhere overrides the first.
    """
    language, typed = cursor.language, 0 if earlier else len(cursor.head)
    if not language.key:
        return False
    above = [*cursor.above, *earlier]
    if language.section and (section := compiled(language.section).match(line)):
        if section.lastindex is None or section.end() < typed:
            return False
        # Each element of TOML's `[[a]]` may have its own `[a.b]`.
        arrays = (other.strip("[] ") for other in above if other.startswith("[["))
        is_in_array = any(section[1].startswith(f"{array}.") for array in arrays)
        return not is_in_array and any(other.startswith(section[0]) for other in (*above, *cursor.below))
    if (key := compiled(language.key).match(line)) is None or key.end() < typed:
        return False
    indent = indent_of(line)
    return key[0] in (*_sibling_keys(cursor, indent, reversed(above)), *_sibling_keys(cursor, indent, cursor.below))


def _sibling_keys(cursor: Cursor, indent: str, lines: Iterable[str]) -> Iterator[str]:
    language = cursor.language
    for line in (line for line in lines if is_code(cursor.lexicon, line)):
        is_section = language.section and compiled(language.section).match(line.lstrip())
        is_shallower = len(indent_of(line).expandtabs()) < len(indent.expandtabs())
        if is_shallower or is_section or line.startswith((f"{indent}{{", f"{indent}}}, {{")):
            return
        if key := compiled(language.key).match(line):
            yield key[0]
