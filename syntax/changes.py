"""Describes a change to a file's text, and finds the changes between two versions."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import compress, count
from operator import ne

from rapidfuzz.distance import LCSseq

from ..text import Point

Lines = tuple[str, ...]
"""Lines of a file, without their line ends."""


@dataclass(frozen=True)
class Change:
    start: Point
    end: Point
    text: str  # with LF line ends

    def new_lines(self, lines: Sequence[str]) -> list[str]:
        """Gives what becomes of the lines that the change touches."""
        return (lines[self.start[0]][: self.start[1]] + self.text + lines[self.end[0]][self.end[1] :]).split("\n")

    def point_at(self, offset: int) -> Point:
        """Gives the place that an offset into `text` will have."""
        *above, last = self.text[:offset].split("\n")
        return self.start[0] + len(above), len(last) + (0 if above else self.start[1])

    @property
    def new_end(self) -> Point:
        return self.point_at(len(self.text))

    def moved(self, point: Point) -> Point:
        """Gives the new place of a point. One that is inside the changed range goes to its start."""
        if point < self.end:
            return min(point, self.start)
        row, column = self.new_end
        return point[0] + row - self.end[0], point[1] + (column - self.end[1] if point[0] == self.end[0] else 0)


def common_ends(first: Sequence[object], second: Sequence[object]) -> tuple[int, int]:
    """Counts the items that the two share at their start, and then at the end of what is left."""
    shorter = min(len(first), len(second))
    head = next(compress(count(), map(ne, first, second)), shorter)
    return head, min(shorter - head, next(compress(count(), map(ne, reversed(first), reversed(second))), shorter))


def differences(old: Sequence[str], new: Sequence[str]) -> Iterator[tuple[range, range]]:
    """Yields each run of items that differs, as its indices in the old sequence and in the new one."""
    head, tail = common_ends(old, new)
    old_at = new_at = 0
    for block in LCSseq.opcodes(old[head : len(old) - tail], new[head : len(new) - tail]).as_matching_blocks():
        if block.a > old_at or block.b > new_at:
            yield range(head + old_at, head + block.a), range(head + new_at, head + block.b)
        old_at, new_at = block.a + block.size, block.b + block.size
