"""Takes code's margin off for the model, and gives its reply the file's indentation. Strings stay as they are."""

import os
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise

from ...syntax.lexer import LexerState, indent_of, lex
from ...syntax.lexicon import lexicon_of
from ...syntax.snapshot import Snapshot

_STEPS = ("\t", "  ", "   ", "    ")


def dedented(file: Snapshot, rows: range) -> list[str]:
    old = file.lines[rows.start : rows.stop]
    code = _code(file, rows.start, old)
    margin = margin_of(list(code.values()))
    return [line.removeprefix(margin) if at in code else line for at, line in enumerate(old)]


def indented_like(new: Sequence[str], file: Snapshot, rows: range) -> list[str]:
    """Gives the new lines the margin of the rows that they replace, and the file's tabs or spaces."""
    old = list(_code(file, rows.start, file.lines[rows.start : rows.stop]).values())
    if not (code := _code(file, rows.start, new)) or not old:
        return list(new)
    margin, their_margin = margin_of(old), margin_of(list(code.values()))
    lines = [line.removeprefix(their_margin) for line in code.values()]
    theirs = _step(lines)
    ours = _step([line for line, state in zip(file.lines, file.lexer_states, strict=False) if not state.is_in_text])
    has_indented_text = any(state.text_floor is not None for state in Snapshot(file.language, new).lexer_states)
    if theirs and ours and theirs not in (ours, _step(old)) and not has_indented_text:
        lines = _with_step(lines, theirs, ours)
    unindented: set[str] = set()
    if not margin and not indent_of(lines[0]):  # A comment or a label in column 0 hid the margin, and stays there.
        margin, unindented = indent_of(old[0]), {line for line in old if not indent_of(line)}
    blank = next((line for line in old if not line.strip()), "")
    moved = (line if line in unindented else margin + line if line.strip() else blank for line in lines)
    return [next(moved) if at in code else line for at, line in enumerate(new)]


def margin_of(lines: Sequence[str]) -> str:
    return os.path.commonprefix([indent_of(line) for line in lines if line.strip()])  # noqa: RUF071


def _code(file: Snapshot, row: int, lines: Sequence[str]) -> dict[int, str]:
    """Gives, by index, the lines whose indent would be no part of a string if they stood at this row."""
    lexicon, state, code = lexicon_of(file.language.name), file.lexer_states[row], {}
    opened = state.literal_point[0]
    is_docstring = _is_in_string(state) and _opens_docstring(file, file.lexer_states[opened], file.lines[opened])
    for at, line in enumerate(lines):
        if is_docstring or not _is_in_string(state):
            code[at] = line
        if state.literal is None:
            is_docstring = _opens_docstring(file, state, line)
        state = lex(lexicon, state, line).state
    return code


def _opens_docstring(file: Snapshot, state: LexerState, line: str) -> bool:
    is_string = line.lstrip().lstrip("rRuU").startswith(('"""', "'''"))
    return is_string and file.language.has_docstrings and state.starts_statement


def _is_in_string(state: LexerState) -> bool:
    literal = state.literal
    return literal is not None and not (literal.is_comment or literal.is_start_tag or literal.is_optional_closer)


def _with_step(lines: Sequence[str], theirs: str, ours: str) -> list[str]:
    """A line that is over one step deeper than the last lines up with something, so it only moves as the last did."""
    levels, moved = 0, []
    for line in lines:
        own = len(indent_of(line)) // len(theirs)
        levels = own if line.strip() and own <= levels + 1 else levels
        moved.append(line.replace(theirs * levels, ours * levels, 1) if line.startswith(theirs * levels) else line)
    return moved


def _step(lines: Sequence[str]) -> str | None:
    """Gives the indentation that a line most often adds to that of the line above."""
    indents = [indent_of(line) for line in lines if line.strip()]
    steps = Counter(below.removeprefix(above) for above, below in pairwise(indents) if below.startswith(above))
    return next((step for step, _ in steps.most_common() if step in _STEPS), None)
