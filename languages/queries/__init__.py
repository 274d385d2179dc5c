"""Holds each language's tree-sitter queries. Each folder's README describes its kind."""

import re
from functools import cache
from pathlib import Path
from typing import Literal


@cache
def query_of(kind: Literal["imports", "locals"], name: str) -> str:
    """Gives "" if the language has none."""
    file = Path(__file__).parent / kind / f"{name}.scm"
    text = file.read_text(encoding="utf-8") if name.isidentifier() and file.is_file() else ""
    parents = re.match(r"; inherits: (.*)", text)
    return "".join(query_of(kind, parent) for parent in (parents[1].split() if parents else ())) + text
