"""Python, and the languages that are written like it."""

import builtins
import symtable
import warnings
from dataclasses import replace
from functools import cache

from ..language import Grammar, Language, LiteralKind, Offside
from ..modules.python import PythonModules
from . import newer_syntax
from .parts import BRACED, DOUBLE_QUOTED, TRIPLE_QUOTED, TRIPLE_SINGLE_QUOTED

_FILE = "<suggestion>"
_F_STRINGS = [LiteralKind(rf"{quote}(?<=\b(?i:r?[ft]r?).)", quote, nested=rf"\{{\{{|{BRACED}") for quote in "\"'"]


def _first_error(source: bytes, is_strict: bool) -> list[int] | None:
    """Asks Python's own parser, since tree-sitter accepts much that Python does not, such as `f(a=1, b)`."""
    _mute_warnings()
    try:
        # `ast.parse` would do, but in Python 3.11 it raises SystemError when two threads build their trees at once.
        symtable.symtable(source.decode(), _FILE, "exec")
    except SyntaxError as error:
        if "nonlocal" in error.msg:  # The text has parsed. An excerpt may lack the variable that is meant.
            return []
        lines = source.split(b"\n")
        is_elsewhere = (isinstance(error, IndentationError) and not is_strict) or "never closed" in error.msg
        if is_elsewhere or not error.lineno or not error.offset or error.lineno > len(lines):
            return None
        *above, line = lines[: error.lineno]
        return [sum(len(earlier) + 1 for earlier in above) + len(line.decode()[: max(error.offset - 1, 0)].encode())]
    except (MemoryError, RecursionError, ValueError):
        return None
    return []


@cache
def _mute_warnings() -> None:
    warnings.filterwarnings("ignore", module=_FILE)  # Warnings would quote the user's code in the log.


_LIKE_PYTHON = Language(
    "",
    line_comment="#",
    literals=(TRIPLE_QUOTED, TRIPLE_SINGLE_QUOTED, *_F_STRINGS, DOUBLE_QUOTED, LiteralKind("'", "'")),
    has_docstrings=True,
    assignment_declares=True,
    offside=Offside(
        statement=r"\s*(?:assert|class|def|del|elif|except|import|pass|raise|return|try|while|with)\b",
        function=r"\s*(?:async |static )?(?:c?p?def|func)\b",
        clauses=("else:", "elif ", "except:", "except ", "finally:"),
        unfinished=r"(?m)^([ \t]*)try:.*\n(?!(?s:.*)^\1(?:except|finally)\b)",
        placeholders=("pass", "finally: pass"),
    ),
    bodies=("\n{indent} pass", "\n{indent} pass\n{indent}finally: pass", "\n{indent} case _: pass"),
)

LANGUAGES = (
    replace(
        _LIKE_PYTHON,
        name="python",
        extensions="py pyi pyw ipynb",
        file_names="sconstruct sconscript",
        signature=r"\A#!.*python|\A(?!(?s:.*)```)(?s:.*?)"
        r"(?m:^(?:[ \t]{0,16}(?:async )?def \w+\(.*:|class \w+(?:\(.*\))?:|from [\w.]+ import .*)$)",
        grammar=Grammar("tree_sitter_python", newer=newer_syntax.PYTHON, own_parser=_first_error),
        builtins=" ".join(dir(builtins)),
        soft_keywords="case exec match print type",
        has_explicit_names=True,
        private_member=r"^__.*(?<!__)$",
        modules=PythonModules(),
        has_keyword_arguments=True,
        constructor="__init__",
    ),
    replace(_LIKE_PYTHON, name="cython", ids="pyrex", extensions="pyx pxd", dialect_of="python"),
    replace(_LIKE_PYTHON, name="gdscript", extensions="gd"),
    replace(_LIKE_PYTHON, name="starlark", ids="bazel", extensions="bzl bazel star", file_names="tiltfile"),
)
