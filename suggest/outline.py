"""Leaves out the finished statements far above a cursor: they slow a parser, and their errors mislead it."""

import re
from collections.abc import Sequence

from .lexer import State, indent_of

_NEAR_LINES = 30
_STARTS = re.compile(r"\s*(?!(?:case|catch|default|elif|else|except|finally|where|while)\b)[@\w/#]")


def needed_rows(lines: Sequence[str], states: Sequence[State], is_python: bool) -> list[int]:
    """The lines near the end, and the headers of all that encloses them. `states[n]` holds at the start of line n."""

    def is_boundary(row: int) -> bool:
        state, line = states[row], lines[row]
        is_apart = not lines[row - 1].strip() or (end - row > 3 * _NEAR_LINES and (is_python or state.last in ";})"))
        if state.literal is not None or not is_apart or not _STARTS.match(line):
            return False
        if is_python:
            return state.starts_statement and state.last != ":" and indent_of(line) in state.blocks and "#" not in line
        if state.brackets:
            return state.brackets[-1].closer == "}" and state.last in ";}"
        return not indent_of(line) and state.last not in "=,"

    def header_end(row: int) -> int:
        if not is_python:
            return states[row].brackets[-1].spot[0] + 1 if states[row].brackets else 0
        depth = len(indent_of(lines[row]))
        outer = (at for at in range(row, 0, -1) if states[at].last == ":" and len(states[at].indent) < depth)
        return next((at for at in outer if states[at].starts_statement), 0) if depth else 0

    rows: list[int] = []
    end, last = len(lines), states[-1].last_spot[0]
    while end:
        # At the top level nothing above matters. Deeper, a label or a clause may belong to something near.
        starts = (row for row in range(last, 0, -1) if end - row > _NEAR_LINES or not indent_of(lines[row]))
        start = next(filter(is_boundary, starts), 0)
        rows[:0] = range(start, end)
        end = header_end(start) if start else 0
        last = end - 1
    return rows
