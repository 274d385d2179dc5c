"""Parses code with tree-sitter. A grammar is loaded from its wheel when it is first needed."""

import time
from collections.abc import Iterator
from functools import cache, partial
from importlib import import_module

import tree_sitter
from tree_sitter import Node, Parser, Query, QueryCursor, Tree

from ..languages.language import Grammar, Language

_PARSE_BUDGET_S = 0.25  # CPU time; tree-sitter's error recovery can take seconds on junk
_PARSE_BUDGET_S_PER_BYTE = 1e-6  # Valid code takes a quarter of this.
_QUERY_BUDGET_S = 0.25  # A long run of unclosed brackets takes quadratic time to search.
_CHUNK_BYTES = 1024


def parse(language: Language, source: bytes, old_tree: Tree | None = None) -> Tree | None:
    """Gives the syntax tree, or None if the language has no grammar or the parse runs out of time.

    `old_tree` is that of an earlier text, already told of the edit. Its unchanged parts are reused.
    """
    if language.grammar is None:
        return None
    parser = Parser(loaded(language.grammar))
    deadline = time.thread_time() + max(_PARSE_BUDGET_S, _PARSE_BUDGET_S_PER_BYTE * len(source))
    # tree-sitter calls `progress_callback` only when it reads the source through a function.
    run = partial(
        parser.parse,
        lambda offset, _: source[offset : offset + _CHUNK_BYTES],
        progress_callback=lambda *_: time.thread_time() > deadline,
    )
    try:
        return run(old_tree) if old_tree else run()  # The binding does not take None.
    except ValueError:  # The callback stopped the parse.
        return None


def captures(grammar: Grammar, query: str, node: Node, *, rows: range | None = None) -> dict[str, list[Node]]:
    """Runs a query, and gives the nodes that it captures under each name until it runs out of time."""
    if not query:
        return {}
    cursor, deadline = QueryCursor(compiled_query(grammar, query)), time.thread_time() + _QUERY_BUDGET_S
    if rows is not None:
        cursor.set_point_range((rows.start, 0), (rows.stop, 0))
    return cursor.captures(node, progress_callback=lambda _: time.thread_time() > deadline)


def ancestors(node: Node | None) -> Iterator[Node]:
    """Yields the node, and then each node around it."""
    while node is not None:
        yield node
        node = node.parent


def is_keyword(language: Language, word: str) -> bool:
    return language.grammar is not None and bool(loaded(language.grammar).id_for_node_kind(word, False))


@cache
def compiled_query(grammar: Grammar, query: str) -> Query:
    return Query(loaded(grammar), query)


@cache
def loaded(grammar: Grammar) -> tree_sitter.Language:
    return tree_sitter.Language(getattr(import_module(grammar.module), grammar.function)())


def is_reserved(language: Language, word: str) -> bool:
    """Tells whether the word is a keyword that cannot also be a name."""
    return is_keyword(language, word) and word not in language.soft_keywords.split()
