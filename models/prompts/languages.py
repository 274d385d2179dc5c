"""Names programming languages in the way that CodeGeeX was trained to expect."""

import json
from functools import cache
from importlib.resources import files
from pathlib import PurePath
from typing import Any

from ...languages.registry import language_of
from .prompt import Document


@cache
def trained_strings() -> dict[str, Any]:
    strings: dict[str, Any] = json.loads((files(__package__) / "trained_strings.json").read_bytes())
    return strings


def language_tag(document: Document) -> str:
    """Returns the comment that CodeGeeX2 expects on a file's first line, such as `# language: Python`, or ""."""
    language, tags = language_of(document.language, document.path), trained_strings()["codegeex2_language_tags"]
    given = (document.language or PurePath(document.path).suffix[1:]).lower()
    names = (given, language.name, *language.ids.split(), language.dialect_of)
    return next((str(tags[name]) for name in names if name in tags), "")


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
