"""Checks whether a suggestion breaks its file's syntax, by parsing the whole file.

It judges the clean-up, so it uses none of the clean-up's code.
"""

import re
from collections.abc import Callable, Iterator
from functools import lru_cache
from itertools import product

from ..languages.registry import language_of
from ..syntax.parsing import captures, parse
from .holes import Hole

Parses = Callable[[str, str], bool | None]
"""Takes a language and a text, and tells whether the text parses. Gives None if there is no parser."""

_CLOSERS = {"(": ")", "[": "]", "{": "}"}
_STRING = re.compile(r""""[^"]*"|'[^']*'""")


@lru_cache(8)
def parses(language: str, text: str) -> bool | None:
    record = language_of(language)
    if (grammar := record.grammar) is None or grammar.is_partial:
        return None
    if grammar.own_parser is not None:
        return grammar.own_parser(text.encode(), True) == []
    if (tree := parse(record, text.encode())) is None:
        return None
    return not tree.root_node.has_error and not captures(grammar, grammar.errors, tree.root_node)


def breaks(hole: Hole, text: str, replaced: str = "", parses: Parses = parses) -> bool | None:
    """Tells whether `text` breaks the file, or None if it never parsed. Ending on an open block (`if x:`) is fine."""
    language = hole.file.language
    if not parses(language, hole.file.text):
        return None
    rest, has_below, below = hole.suffix.removeprefix(replaced).partition("\n")
    typed = hole.prefix + text + rest
    if (verdict := parses(language, typed + has_below + below)) is not False:
        return None if verdict is None else False
    endings = _block_endings(language, typed.rpartition("\n")[2])
    return not any(parses(language, f"{typed}{ending}\n{below}") for ending in endings)


def _block_endings(language: str, line: str) -> Iterator[str]:
    """Yields minimal texts that might complete the block which `line` opens, such as `pass`, `}` or `end`."""
    record, indent = language_of(language), line.removesuffix(line.lstrip())
    code = _STRING.sub("", line).partition(record.line_comment or "\n")[0].strip()
    bodies = [body.replace("{indent}", indent) for body in record.bodies]
    if record.offside:
        yield from bodies if code.endswith(":") else ()
    elif code.endswith("{"):
        yield from (
            f"{body}\n{_missing_closers(code)}{tail}"
            for body in ("", *bodies[:1])
            for tail in ("", *record.block_tails)
        )
    elif record.kind == "code":
        ends = dict.fromkeys(pair.closer for pair in record.keyword_pairs if "{name}" not in pair.closer)
        yield from (f"{body}\n{end}{_missing_closers(code)}" for body, end in product(["", *bodies[:1]], ends))


def _missing_closers(code: str) -> str:
    closers = ""
    for character in code:
        closers = _CLOSERS[character] + closers if character in _CLOSERS else closers.removeprefix(character)
    return closers
