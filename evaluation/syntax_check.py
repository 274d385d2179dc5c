"""Checks whether a suggestion breaks its file's syntax, by parsing the whole file. It uses no clean-up rule."""

from collections.abc import Callable, Iterator
from functools import lru_cache

from ..grammars import parse
from ..suggest.cursor.lexer import LexerState, indent_of, lex
from ..suggest.cursor.lexicon import lexicon_of
from ..suggest.cursor.parse_errors import python_tree
from .holes import Hole

Parses = Callable[[str, str], bool | None]
"""Takes a language and a text, and tells whether the text parses. Gives None if there is no parser."""


@lru_cache(8)
def parses(language: str, text: str) -> bool | None:
    if language == "python":
        try:
            return bool(python_tree(text))
        except (MemoryError, RecursionError, SyntaxError, ValueError):
            return False
    tree = parse(language, text.encode())
    return None if tree is None else not tree.root_node.has_error


def breaks(hole: Hole, text: str, parses: Parses = parses) -> bool | None:
    """Tells whether `text` breaks the file, or None if it never parsed. Ending on an open block (`if x:`) is fine."""
    language = hole.file.language
    if not parses(language, hole.file.text):
        return None
    typed, (rest, _, below) = hole.prefix + text, hole.suffix.partition("\n")
    if (verdict := parses(language, typed + hole.suffix)) is not False:
        return None if verdict is None else False
    endings = _block_endings(language, (typed + rest).rpartition("\n")[2])
    return not any(parses(language, f"{typed}{rest}{ending}\n{below}") for ending in endings)


def _block_endings(language: str, line: str) -> Iterator[str]:
    """Yields minimal texts that might complete the block which `line` opens, such as `pass` or `}`."""
    indent, state = indent_of(line), lex(lexicon_of(language), LexerState(), line).state
    if language == "python" and state.last == ":":
        yield f"\n{indent} pass"
        yield f"\n{indent} pass\n{indent}finally: pass"
        yield f"\n{indent} case _: pass"
    elif language != "python" and state.last == "{":
        for more in ("", ";", " finally {}", " while (0);"):
            yield "\n" + "".join(bracket.closer for bracket in reversed(state.brackets)) + more
