"""Finds the tokens at which a text stops being valid, from its tree-sitter tree.

An ERROR node covers all that the parser gave up in order to recover. That may begin far before the fault, so its
extent cannot tell a wrong line from an unfinished one. Each token records the parser's state when it was read, though,
and the first token that its state does not allow is the fault.
"""

import re
from collections.abc import Callable, Iterator
from functools import lru_cache, partial

from tree_sitter import Node, Tree

from ..languages.language import Grammar, Language
from .lexicon import compiled
from .parsing import captures, loaded, parse

_SPACE = re.compile(rb"\s*")
_RECOVERING = 0  # tree-sitter's state while it skips tokens


def syntax_errors(language: Language, source: bytes) -> list[int] | None:
    """Gives the errors' byte offsets in order, or None if it cannot tell. An unfinished text has one at its end."""
    return allowing_newer(language, partial(_tree_errors, language), source)


def allowing_newer(language: Language, find: Callable[[bytes], list[int] | None], source: bytes) -> list[int] | None:
    """Gives the errors that `find` reports, without those that only come of syntax that is too new for it."""
    errors = find(source)
    if not errors or (older := respelled(language, source)) == source:
        return errors
    remaining = find(older)
    return errors if remaining and remaining[0] < errors[0] else remaining  # A pattern may misread a string.


def respelled(language: Language, source: bytes) -> bytes:
    """Gives a text of the same length, with older syntax in place of what the language's parsers do not know yet."""
    for pattern, older in language.grammar.newer if language.grammar else ():
        text = source.decode()
        spans = [span for match in compiled(f"(?m){pattern}").finditer(text) for span in match.spans(1)]
        for start, end in reversed(spans):
            text = text[:start] + older.ljust(len(text[start:end].encode())) + text[end:]
        source = text.encode()
    return source


def _tree_errors(language: Language, source: bytes) -> list[int] | None:
    if (grammar := language.grammar) is None or (tree := parse(language, source)) is None:
        return None
    gaps = (_SPACE.match(source, offset) for offset in errors_in(grammar, tree))
    return sorted({gap.end() for gap in gaps if gap})


def errors_in(grammar: Grammar, tree: Tree, rows: range | None = None) -> list[int]:
    """Gives an offset for each error. What the grammar wrongly accepts is slow to find, so `rows` can limit that."""
    accepted = captures(grammar, grammar.errors, tree.root_node, rows=rows).get("error", ())
    return [*_faults(grammar, tree.root_node), *(node.start_byte for node in accepted)]


def _faults(grammar: Grammar, root: Node) -> Iterator[int]:
    """Yields an offset for each fault. It may be that of the white space before the token."""
    pending = [root] if root.has_error else []
    while pending:
        node = pending.pop()
        damaged = [child for child in node.children if child.has_error and not (node.is_error and _is_token(child))]
        pending += damaged
        if node.is_error:
            yield from _faults_in_error(grammar, node)
        elif node.is_missing:
            yield node.start_byte
        elif not damaged:  # The missing token is a hidden one, such as the line break that ends a statement.
            yield node.end_byte


def _faults_in_error(grammar: Grammar, error: Node) -> Iterator[int]:
    """An ERROR node holds runs of valid code that was given up, each followed by a run of skipped tokens."""
    previous, is_skipping = error, False
    for child in [child for child in error.children if child.is_error or not child.is_extra] or [error]:
        is_token = _is_token(child)
        is_skipped = is_token and child.parse_state == _RECOVERING
        is_rejected = is_token and (child.is_error or not _is_allowed(grammar, child.parse_state, child.grammar_id))
        if (is_skipped or is_rejected) and not is_skipping:
            yield previous.start_byte if is_skipped and not child.is_error else child.start_byte
        previous, is_skipping = child, is_skipped or is_rejected
    if not is_skipping:
        yield error.end_byte


def _is_token(node: Node) -> bool:
    return not node.child_count and not node.is_missing


@lru_cache(4096)
def _is_allowed(grammar: Grammar, state: int, symbol: int) -> bool:
    """Tells whether a symbol may come next in this state of the parser. Some tokens record no state."""
    lookahead = loaded(grammar).lookahead_iterator(state)
    return lookahead is None or symbol in lookahead.symbols()
