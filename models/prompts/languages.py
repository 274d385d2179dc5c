"""Names programming languages in the way that CodeGeeX was trained to expect."""

import json
from functools import cache
from importlib.resources import files
from pathlib import PurePath
from typing import Any

from .prompt import Document

# Editors' ids and file extensions that are not themselves keys of the tag table.
_ALIASES = {
    "c": "h",
    "clojure": "clj",
    "cpp": "cc cxx hpp",
    "csharp": "cs",
    "cuda": "cu cuda-cpp",
    "elixir": "ex exs",
    "erlang": "erl",
    "f-sharp": "fs fsharp",
    "fortran": "f90",
    "haskell": "hs",
    "javascript": "cjs javascriptreact jsx mjs",
    "julia": "jl",
    "kotlin": "kt kts",
    "markdown": "md",
    "objective-c++": "mm objective-cpp",
    "ocaml": "ml",
    "perl": "pl",
    "powershell": "ps1",
    "python": "py pyi",
    "ruby": "rb",
    "rust": "rs",
    "shell": "bash sh shellscript zsh",
    "tex": "latex",
    "typescript": "ts tsx typescriptreact",
    "yaml": "yml",
}


@cache
def trained_strings() -> dict[str, Any]:
    strings: dict[str, Any] = json.loads((files(__package__) / "trained_strings.json").read_bytes())
    return strings


def language_tag(document: Document) -> str:
    """Returns the comment that CodeGeeX2 expects on a file's first line, such as `# language: Python`, or ""."""
    path = PurePath(document.path)
    given = (document.language or path.suffix[1:] or path.name).lower()
    key = next((key for key, aliases in _ALIASES.items() if given in aliases.split()), given)
    return str(trained_strings()["codegeex2_language_tags"].get(key, ""))


def split_tag(text: str) -> tuple[str, str]:
    """Splits a language tag off the text's first line. Returns the tag in its trained spelling, or "", and the rest."""
    line, has_ended, _ = text[:80].partition("\n")
    tags = trained_strings()["codegeex2_language_tags"].values()
    tag = next((tag for tag in tags if has_ended and tag.lower() == line.strip().lower()), "")
    return tag, text[len(line) + 1 :] if tag else text


def language_name(document: Document) -> str:
    """Returns CodeGeeX's name for the document's language. A name that the client has capitalised is kept."""
    name = language_tag(document).partition("language:")[2].strip(" */)}->")
    return name if name and document.language == document.language.lower() else document.language
