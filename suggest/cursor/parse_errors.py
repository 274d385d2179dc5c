"""Finds syntax errors. Each function gives their byte offsets, or None if it cannot tell."""

import ast
import re
import warnings
from functools import cache

from tree_sitter import LogType

from ...grammars import parse

_PROCESS = re.compile(r"process version:.* row:(\d+), col:(\d+)")
_SPACE = re.compile(rb"\s*")
_FILE = "<suggestion>"


def grammar_errors(language: str, source: bytes) -> list[int] | None:
    """Finds the tokens that cannot continue the text before them.

    A tree's ERROR nodes say what recovery gave up, which may begin far from the fault, and cannot tell
    a wrong line from an unfinished one. The parser's log says where each recovery began.
    """
    if (tree := parse(language, source)) is None:
        return None
    if not tree.root_node.has_error:
        return []
    points: list[tuple[int, int]] = []
    here = furthest = (0, 0)

    def log(_: LogType, message: str) -> None:
        nonlocal here, furthest
        if found := _PROCESS.match(message):
            here = int(found[1]), int(found[2])
        elif message.startswith("detect_error"):  # One of the parser's alternatives has failed.
            furthest = max(furthest, here)
        elif message.startswith("resume"):  # All of them have failed, and recovery starts.
            points.append(furthest)

    if parse(language, source, log) is None or not points:
        return None
    return _offsets(source, points)


def python_errors(source: bytes, is_strict: bool = False) -> list[int] | None:
    """Asks Python's own parser, since tree-sitter accepts much that Python does not, such as `f(a=1, b)`.

    A fault of indentation is often reported far from its cause, and counts only if `is_strict`.
    """
    try:
        python_tree(source.decode())
    except SyntaxError as error:
        is_elsewhere = (isinstance(error, IndentationError) and not is_strict) or "never closed" in error.msg
        lines = source.split(b"\n")
        if is_elsewhere or not error.lineno or not error.offset or error.lineno > len(lines):
            return None
        row, column = error.lineno - 1, max(error.offset - 1, 0)
        return [_line_starts(source)[row] + len(lines[row].decode()[:column].encode())]
    except (MemoryError, RecursionError, ValueError):
        return None
    return []


def python_tree(text: str) -> ast.Module:
    _mute_warnings()
    return ast.parse(text, _FILE)


@cache
def _mute_warnings() -> None:
    warnings.filterwarnings("ignore", module=_FILE)  # Warnings would quote the user's code in the log.


def _offsets(source: bytes, points: list[tuple[int, int]]) -> list[int]:
    starts = _line_starts(source)
    gaps = (_SPACE.match(source, starts[row] + column) for row, column in points)
    return sorted({gap.end() for gap in gaps if gap})


def _line_starts(source: bytes) -> list[int]:
    return [0, *(newline.end() for newline in re.finditer(b"\n", source))]
