"""Identifies a file's language, and parses the languages for which we have a tree-sitter grammar."""

import re
import time
from collections.abc import Callable
from functools import cache
from importlib import import_module
from pathlib import PurePosixPath

from tree_sitter import Language, LogType, Parser, Tree

GRAMMARS = frozenset({"python", "javascript", "typescript", "tsx", "go", "rust", "java", "c", "cpp"})

_PARSE_BUDGET_S = 0.25  # CPU time; tree-sitter's error recovery can take seconds on junk
_CHUNK_BYTES = 1024

# Each language's other names: editors' language ids and file extensions.
_ALIASES = {
    "python": "py pyi pyw ipynb",
    "javascript": "js jsx mjs cjs javascriptreact js2",
    "typescript": "ts mts cts",
    "tsx": "typescriptreact",
    "go": "golang",
    "rust": "rs",
    "cpp": "c++ cc cxx h hh hpp hxx",
    "clojure": "clj",
    "csharp": "cs c#",
    "cuda-cpp": "cu",
    "erlang": "erl",
    "fsharp": "fs",
    "haskell": "hs",
    "kotlin": "kt kts",
    "markdown": "md",
    "objective-cpp": "mm",
    "ocaml": "ml",
    "plaintext": "text txt",
    "ruby": "rb",
    "shell": "sh bash zsh shellscript",
    "solidity": "sol",
    "yaml": "yml",
}
_NAMES = {alias: name for name, aliases in _ALIASES.items() for alias in aliases.split()}
_PYTHON = re.compile(
    r"^(?:[ \t]{0,16}(?:async )?def \w+\(.*:|class \w+(?:\(.*\))?:|from [\w.]+ import .*)$", re.MULTILINE
)
_TAG = re.compile(r"\s{0,4}(?:#|//|/\*|--) {0,2}[Ll]anguage: ([\w+#]+)")  # minuet and twinny send this.
_BRACES = re.compile(r"(?:\) \{|\);)$", re.MULTILINE)


def language_of(language_id: str, path: str) -> str:
    """Gives our name for an editor's language id, or else for the path's extension: "rs" gives "rust"."""
    ending = PurePosixPath(path).suffix[1:].lower()
    named, ended = (_NAMES.get(name, name) for name in (language_id.strip().lower(), ending))
    if named == "typescript" and ended == "tsx":
        return ended
    return ended if not named or (named == "plaintext" and ended in GRAMMARS) else named


def language_in(text: str) -> str:
    """Guesses the language from the code: a "Language:" comment's, "python", "braces" for any C-like one, or ""."""
    # Python is singled out because its indentation matters. For the others, the comment syntax is enough.
    if (tag := _TAG.match(text)) and (named := language_of(tag[1], "")) in {*GRAMMARS, *_ALIASES}:
        return named
    if _PYTHON.search(text) and "```" not in text:
        return "python"
    return "braces" if _BRACES.search(text) else ""


def parse(language: str, source: bytes, log: Callable[[LogType, str], None] | None = None) -> Tree | None:
    """Gives the syntax tree, or None if the language has no grammar or the parse runs out of time."""
    if language not in GRAMMARS:
        return None
    parser, deadline = Parser(_grammar(language)), time.thread_time() + _PARSE_BUDGET_S
    if log is not None:
        parser.logger = log
    try:
        # tree-sitter calls `progress_callback` only when it reads the source through a function.
        return parser.parse(
            lambda offset, _: source[offset : offset + _CHUNK_BYTES],
            progress_callback=lambda *_: time.thread_time() > deadline,
        )
    except ValueError:  # The callback stopped the parse.
        return None


@cache
def _grammar(language: str) -> Language:
    if language in ("typescript", "tsx"):
        return Language(getattr(import_module("tree_sitter_typescript"), f"language_{language}")())
    return Language(import_module(f"tree_sitter_{language}").language())
