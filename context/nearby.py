"""Chooses the snippets that go just above the cursor: the places that look most like the code there.

The index proposes windows of code by BM25. Within each, the lines are then compared one by one, to find the exact line
that would come next.
"""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from ..protocol import ContextSnippet
from .index.windows import WINDOW_LINES
from .project import LINE_CHARS, Project

_ROWS_ABOVE = 6  # The model follows the code better if the snippets do not part the cursor from the last few lines.
_LINES_BEFORE, _LINES_SHOWN = 2, 4

_WINDOWS = 12
_MATCHES = 3
_MARGIN = 8  # lines around a window, which a match may begin or end in
_LINE_WEIGHTS = (1.0, 0.4)  # for the line directly above the cursor, and the one above that
_WINDOW_WEIGHT = 0.5
_TYPED_WEIGHT = 1.0
_MIN_SCORE = 0.65  # A weaker match almost never has the next line.
_OWN_ROWS = range(-12, 3)  # The lines this near the cursor match themselves best, and tell nothing.

_TOKEN = re.compile(r"\w+|[^\w\s]+")


@dataclass(frozen=True)
class Nearby:
    snippets: list[ContextSnippet] = field(default_factory=list)
    row: int = 0  # They go above this row, wherever the user goes on typing.


def choose_nearby(project: Project) -> Nearby:
    if project.language.is_commit_message:  # The search would find only git's own notes.
        return Nearby()
    snippets = []
    for match in similar_code(project):
        lines = [*match.before[-_LINES_BEFORE:], *match.following[:_LINES_SHOWN]]
        snippets.append(project.snippet(match.path, "\n".join(lines)))
    return Nearby([snippet for snippet in snippets if snippet.text], max(0, project.row - _ROWS_ABOVE))


class Match(NamedTuple):
    score: float
    path: Path
    row: int  # of the first line in `following`
    before: list[str]
    following: list[str]


def similar_code(project: Project) -> list[Match]:
    """Gives the best match first. Of several that go on with the same line, it gives only the best."""
    windows = project.index.windows(project.search_text, project.language, _WINDOWS)
    query = [_tokens(line) for line in reversed(project.lines_above)]
    # The windows that hold the query itself score far above the rest, so they are no measure for those.
    own_rows = range(project.row - 2 * WINDOW_LINES, project.row + 1)
    others = (window for window in windows if window.path != project.own.path or window.row not in own_rows)
    best = max((window.score for window in others), default=math.inf)
    found: list[Match] = []
    for window in windows:
        if (text := project.read(window.path)) is not None:
            start, stop = max(0, window.row - _MARGIN), window.row + WINDOW_LINES + 2 * _MARGIN
            lines = [(row, line) for row, line in enumerate(text.split("\n", stop)[start:stop], start) if line.strip()]
            bonus = _WINDOW_WEIGHT * min(1, window.score / best)
            scored = _scored(project, window.path, lines, query, project.head.strip())
            for score, at in sorted(scored, reverse=True)[:2]:
                texts = [line for _, line in lines]
                found.append(Match(score + bonus, window.path, lines[at][0], texts[:at], texts[at:]))
    chosen: list[Match] = []
    for match in sorted(found, key=lambda match: (-match.score, match.path, match.row)):
        if match.score >= _MIN_SCORE and not any(_repeats(match, other) for other in chosen):
            chosen.append(match)
    return chosen[:_MATCHES]


def _scored(
    project: Project, path: Path, lines: Sequence[tuple[int, str]], query: Sequence[frozenset[str]], typed: str
) -> Iterator[tuple[float, int]]:
    """Scores each line as the one that the user is typing, and yields the score with the line's index."""
    tokens, is_own = [_tokens(line) for _, line in lines], path == project.own.path
    for at, (row, line) in enumerate(lines[:-1] if len(lines) > WINDOW_LINES else lines):
        if not (is_own and row - project.row in _OWN_ROWS):
            pairs = zip(_LINE_WEIGHTS, query, reversed(tokens[max(0, at - len(_LINE_WEIGHTS)) : at]), strict=False)
            score = sum(weight * _similarity(ours, theirs) for weight, ours, theirs in pairs)
            if typed:
                score += _TYPED_WEIGHT * (line.lstrip().startswith(typed) + _similarity(_tokens(typed), tokens[at]))
            yield score, at


def _repeats(match: Match, other: Match) -> bool:
    is_same_place = match.path == other.path and abs(match.row - other.row) < 4
    return is_same_place or match.following[0].strip() == other.following[0].strip()


def _tokens(line: str) -> frozenset[str]:
    return frozenset(_TOKEN.findall(line[:LINE_CHARS]))


def _similarity(first: frozenset[str], second: frozenset[str]) -> float:
    """Gives the Jaccard index."""
    shared = len(first & second)
    return shared and shared / (len(first) + len(second) - shared)
