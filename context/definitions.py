"""Lists a file's top-level definitions, with the bodies of functions replaced by `...`."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

from tree_sitter import Node

from ..languages.parsing import parse
from ..languages.registry import language_of
from ..text import with_line_feeds

_CONTAINERS = ("preproc_if", "preproc_else", "namespace_definition", "linkage_specification", "declaration_list")
_NOT_DEFINITIONS = ("import", "package", "use_", "mod_", "comment", "preproc_include")
_NAMING_FIELDS = ("name", "declarator", "declaration", "definition", "left", "type")
_FUNCTIONS = ("function", "method", "constructor")
_MAX_DEPTH = 8


@dataclass(frozen=True)
class Definition:
    name: str
    text: str


@lru_cache(64)
def definitions_in(language: str, text: str) -> tuple[Definition, ...]:
    source = with_line_feeds(text).encode(errors="replace")
    if (tree := parse(language_of(language), source)) is None:
        return ()
    named = ((_name(node, source), node) for node in _top_level_nodes(tree.root_node, _MAX_DEPTH))
    return tuple(Definition(name, _outline(node, source, language)) for name, node in named if name)


def _top_level_nodes(parent: Node, depth: int) -> Iterator[Node]:
    for node in parent.named_children:
        if node.type.startswith(_CONTAINERS):
            yield from _top_level_nodes(node, depth - 1) if depth else ()
        elif node.named_child_count and not node.type.startswith(_NOT_DEFINITIONS):
            yield node


def _name(node: Node, source: bytes) -> str:
    for _ in range(_MAX_DEPTH):
        if node.type.endswith("identifier"):
            return source[node.start_byte : node.end_byte].decode()
        inner = next(filter(None, map(node.child_by_field_name, _NAMING_FIELDS)), None)
        if inner is None and node.type.endswith(("_declaration", "expression_statement")):
            inner = node.named_children[0] if node.named_child_count else None
        if inner is None:
            break
        node = inner
    return ""


def _outline(item: Node, source: bytes, language: str) -> str:
    parts, at = [], item.start_byte
    for body in _function_bodies(item, _MAX_DEPTH):
        parts += [source[at : body.start_byte].rstrip(), b" ..." if language == "python" else b" { ... }"]
        at = body.end_byte
    text = b"".join([*parts, source[at : item.end_byte]]).decode()
    return "\n".join(line for line in text.splitlines() if line.strip())


def _function_bodies(node: Node, depth: int) -> Iterator[Node]:
    body = node.child_by_field_name("body")
    if body is not None and any(kind in node.type for kind in _FUNCTIONS):
        yield body
    elif depth:
        for child in node.named_children:
            yield from _function_bodies(child, depth - 1)
