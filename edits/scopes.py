"""Tells from a syntax tree which occurrences of a name mean the same variable.

Grammars name their nodes alike, so the same patterns serve all languages. Types are not known, and so neither is the
class that `a.b` belongs to.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import islice

from tree_sitter import Node

from ..syntax.parsing import has_node_type
from ..text import Point
from .parsed_file import ParsedFile, ancestors

_MAX_OCCURRENCES = 200

_NAME = re.compile(r"identifier|^(?:name|word|constant|variable_name)$")
_FUNCTION = re.compile(
    r"(?:(?:anonymous|arrow|generator|local|singleton)_)?(?:closure|constructor|func|function|lambda|method)"
    r"(?:_(?:declaration|definition|expression|item|literal|statement))?|\w+_comprehension|generator_expression"
)
_CLASS = re.compile(
    r"(?:abstract_)?(?:class|enum|impl|interface|object|protocol|record|struct|trait)"
    r"(?:_(?:declaration|definition|item|specifier|type))|class"
)
_BLOCK = re.compile(
    r"(?:do_|statement_)?block|compound_statement|statements|catch_clause|match_arm|(?:for|if|while)_expression"
    r"|\w*(?:for|if|switch)\w*_statement"
)
# A name that is being defined may lie inside some of these, and then inside one of the three kinds below.
_WRAPPER = re.compile(
    r"pattern|_declarator$|^(?:expression|left_assignment|variable)_list$|^(?:assignment_statement|variable_name)$"
)
_PARAMETER = re.compile(r"parameter")
_DECLARATION = re.compile(
    r"declarat|definition|_item$|_spec$|_specifier$|_signature$|^(?:class|method|module|enumerator|enum_variant)$"
    r"|^(?:for_in_statement|for_expression|for_range_loop|enhanced_for_statement|foreach_statement|range_clause)$"
    r"|^(?:catch_clause|let_condition|match_arm|preproc_def|preproc_function_def)$"
)
_ASSIGNMENT = re.compile(
    r"assignment(?:_expression)?$|^(?:for|for_statement|for_in_clause|named_expression|as_pattern)$"
)
# In these fields of such a node, a name is only used.
_USED_IN = ("body", "condition", "default_value", "result", "return_type", "returns", "right", "size", "type", "value")
_LABEL = re.compile(
    r"keyword_argument|pair(?:_pattern)?|field(?:_initializer)?|jsx_attribute|keyed_element|argument"
    r"|value_argument(?:_label)?"
)
_ACCESS = re.compile(r"(?:([\w$]+)[?!]?|[)\]\"'][?!]?|^)\s*(?:(?<!\.)\.|->|::)\s*$")
RECEIVERS = ("self", "this", "cls", "Self", "$this")


@dataclass(frozen=True)
class Occurrence:
    file: ParsedFile
    start: Point
    end: Point
    node: Node

    @classmethod
    def at(cls, file: ParsedFile, start: Point, end: Point) -> "Occurrence | None":
        """Gives None for a word that is no name, such as a keyword or a word in a comment."""
        node = file.exact_node(start, end)
        return cls(file, start, end, node) if node and _NAME.search(node.type) else None

    @cached_property
    def receiver(self) -> str | None:
        """Gives `a` for the `b` of `a.b`, "" for that of `f().b`, and None for a name that stands alone."""
        found = _ACCESS.search(self.file.lines[self.start[0]][max(0, self.start[1] - 40) : self.start[1]])
        is_type = found and "->" in found[0] and found[0].endswith(" ")  # as in `def f() -> Name`
        return (found[1] or "") if found and not is_type else None

    @property
    def is_own_member(self) -> bool:
        return self.receiver in RECEIVERS

    @cached_property
    def is_label(self) -> bool:
        """Tells whether it names an argument or a key, as the first `a` does in `f(a=a)`."""
        node = self.node.parent if self.node.parent and self.node.parent.type == "literal_element" else self.node
        if (parent := node.parent) is None or not _LABEL.fullmatch(parent.type) or parent.child(0) != node:
            return False
        is_expression = parent.type == "pair" and node.type == "identifier"  # as a key is in Python
        return not is_expression and (parent.child_count > 1 or parent.type.endswith("label"))

    @property
    def namespace(self) -> str:
        """In Java and PHP, a function and a variable may have the same name."""
        parent = self.node.parent
        if parent is not None and parent.type == "variable_name":
            return "variable"
        is_called = self.file.lines[self.end[0]][self.end[1] :].startswith("(")
        return "method" if is_called and has_node_type(self.file.language, "method_invocation") else ""

    @cached_property
    def is_imported(self) -> bool:
        return any(re.match("import|use_decl|using_dir", node.type) for node in islice(ancestors(self.node), 5))

    @cached_property
    def is_declared_outside(self) -> bool:
        return (parent := self.node.parent) is not None and parent.type.startswith(("global", "nonlocal"))

    @cached_property
    def scope(self) -> Node | None:
        """Gives the function, block, class or file in which this occurrence defines its name, if it does."""
        if self.receiver is not None or self.is_label or self.is_imported:
            return None
        node, parent = self.node, self.node.parent
        while parent is not None and (_field(parent, node) not in _USED_IN or parent.type == "pair_pattern"):
            if _PARAMETER.search(parent.type):
                return parent.parent if parent.type == "block_parameters" else _around(parent, _FUNCTION)
            if _field(parent, node) in ("parameter", "parameters"):
                return parent
            if _ASSIGNMENT.search(parent.type) and self.file.language.assignment_declares:
                is_target = _field(parent, node) in ("left", "name", "alias")
                return _around(parent, _FUNCTION, _CLASS) if is_target else None
            if _DECLARATION.search(parent.type) and not parent.type.endswith("declarator"):
                is_loop = _BLOCK.fullmatch(parent.type) is not None
                blocks = () if self.file.language.assignment_declares else (_BLOCK,)
                return _around(parent if is_loop else parent.parent or parent, _FUNCTION, _CLASS, *blocks)
            if not _WRAPPER.search(parent.type):
                return None
            node, parent = parent, parent.parent
        return None

    @property
    def is_member(self) -> bool:
        is_defined = self.scope is not None and (is_class(self.scope) or self.node.type == "field_identifier")
        return is_defined or self.receiver is not None

    @property
    def is_assigned(self) -> bool:
        return bool(re.match(r"\s*(?::[^=()]+)?=(?!=)", self.file.lines[self.end[0]][self.end[1] :]))

    @cached_property
    def own_class(self) -> Node:
        return _around(self.scope or self.node, _CLASS)

    @property
    def class_name(self) -> str:
        """A Rust struct and its `impl` blocks are different nodes, but one class."""
        name = self.own_class.child_by_field_name("name") or self.own_class.child_by_field_name("type")
        return text_of(self.file, name).partition("<")[0] if name else str(self.own_class.id)

    def enclosing_scopes(self) -> Iterator[Node]:
        """Yields the scopes whose names it can use, the innermost first and the file last."""
        sees_members = self.file.language.names is None  # Python and JavaScript need `self.` or `this.` for those.
        for node in ancestors(self.scope or self.node):
            is_scope = _FUNCTION.fullmatch(node.type) or _BLOCK.fullmatch(node.type) or node.parent is None
            if is_scope or (is_class(node) and sees_members):
                yield node


def occurrences(file: ParsedFile, name: str, within: Node | None = None) -> list[Occurrence]:
    rows = within and range(within.start_point.row, within.end_point.row + 1)
    pattern = re.compile(rf"(?<!\w){re.escape(name)}(?![\w$])")
    spans = ((row, *one.span()) for row in file.rows_with(name, rows) for one in pattern.finditer(file.lines[row]))
    found = (Occurrence.at(file, (row, start), (row, end)) for row, start, end in islice(spans, _MAX_OCCURRENCES))
    return [one for one in found if one and (within is None or holds(within, one.node))]


def text_of(file: ParsedFile, node: Node) -> str:
    return file.source[node.start_byte : node.end_byte].decode(errors="replace")


def holds(outer: Node, inner: Node) -> bool:
    return outer.start_byte <= inner.start_byte and inner.end_byte <= outer.end_byte


def is_class(node: Node) -> bool:
    return _CLASS.fullmatch(node.type) is not None


def _around(start: Node, *kinds: re.Pattern[str]) -> Node:
    """Gives the innermost node of one of these kinds, or else the file's."""
    return next(node for node in ancestors(start) if node.parent is None or any(k.fullmatch(node.type) for k in kinds))


def _field(parent: Node, child: Node) -> str | None:
    return parent.field_name_for_child(parent.children.index(child)) if parent.child_count < 64 else None
