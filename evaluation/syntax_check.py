"""Whether a suggestion breaks its file, by a parse of the whole file. It shares no rule with the clean-up."""

from collections.abc import Callable, Iterator
from functools import lru_cache

from ..grammars import parse
from ..suggest.cursor.lexer import LexerState, indent_of, lex
from ..suggest.cursor.lexicon import lexicon_of
from ..suggest.cursor.parse_errors import python_tree
from .holes import Hole

Parses = Callable[[str, str], bool | None]
"""(language, text). None if there is no parser."""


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
    """None if the file did not parse to begin with. A last line that only opens a block is no break."""
    language = hole.file.language
    if not parses(language, hole.file.text):
        return None
    typed, (rest, _, below) = hole.prefix + text, hole.suffix.partition("\n")
    if (verdict := parses(language, typed + hole.suffix)) is not False:
        return None if verdict is None else False
    endings = _block_endings(language, (typed + rest).rpartition("\n")[2])
    return not any(parses(language, f"{typed}{rest}{ending}\n{below}") for ending in endings)


def _block_endings(language: str, line: str) -> Iterator[str]:
    """The least that would finish the block which `line` opens."""
    indent, state = indent_of(line), lex(lexicon_of(language), LexerState(), line).state
    if language == "python" and state.last == ":":
        yield f"\n{indent} pass"
        yield f"\n{indent} pass\n{indent}finally: pass"
        yield f"\n{indent} case _: pass"
    elif language != "python" and state.last == "{":
        for more in ("", ";", " finally {}", " while (0);"):
            yield "\n" + "".join(bracket.closer for bracket in reversed(state.brackets)) + more
