"""Holds each language's tree-sitter query for scopes and bindings. `locals/README.md` describes them."""

import re
from functools import cache
from pathlib import Path


@cache
def locals_query(name: str) -> str:
    """Gives "" if the language has none."""
    file = Path(__file__).parent / "locals" / f"{name}.scm"
    text = file.read_text(encoding="utf-8") if name.isidentifier() and file.is_file() else ""
    parents = re.match(r"; inherits: (.*)", text)
    return "".join(map(locals_query, parents[1].split() if parents else ())) + text
