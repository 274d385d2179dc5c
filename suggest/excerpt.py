"""Many clients send only the lines near the cursor, and those may begin or end inside a docstring."""

import re
from itertools import pairwise

from .lexer import indent_of, is_code
from .lexicon import Lexicon

_REACH_CHARS = 6000
_QUOTES = '"""'
_BEFORE_OPENER = re.compile(r"(?:(?:[)\]]|\b(?:class|->) ?[\w.]+| None):\s*|[=(][ \t]*)[bfrBFR]{0,2}\Z")
_BEFORE_CLOSER = re.compile(r"(?:[.!?)]|\w{3})\Z")


def with_whole_docstrings(lexicon: Lexicon, prefix: str, suffix: str) -> tuple[str, str]:
    """Adds a line of quotes at an end that lacks them. Without it, code would be read as text and text as code."""
    if lexicon.language and not lexicon.is_python:
        return prefix, suffix
    start = (prefix[:_REACH_CHARS] + suffix[:_REACH_CHARS])[:_REACH_CHARS]
    indent = indent_of(next((line for line in start.split("\n") if is_code(lexicon, line)), ""))
    if indent and _first_quotes_close(start):  # a whole file begins at the margin
        prefix = f"{indent}{_QUOTES}\n{prefix}"
    before, has_quotes, after = suffix.partition("\n")[2].rpartition(_QUOTES)
    if has_quotes and _BEFORE_OPENER.search(before[-200:]) and after[:1].isalnum():
        suffix += _QUOTES
    return prefix, suffix


def _first_quotes_close(text: str) -> bool:
    """Quotes open and close in turn, so any that can be told tell the first."""
    parts = text.split(_QUOTES)
    for count, (before, after) in enumerate(pairwise(parts)):
        if after[:1].isalnum() or _BEFORE_OPENER.search(before[-200:]):
            return count % 2 == 1
        if _BEFORE_CLOSER.search(before[-3:]):
            return count % 2 == 0
    return len(parts) > 1 and bool(parts[0].strip())
