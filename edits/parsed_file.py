"""A version of an open file with its syntax tree, and a replacement that may be offered in it."""

import re
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from rapidfuzz.distance import LCSseq
from tree_sitter import Node, Tree

from ..languages.language import Language
from ..syntax.errors import errors_in
from ..syntax.parsing import parse
from ..text import Point
from .log import Edit, Lines

MAX_LINE_CHARS = 500
_EXCERPT_ROWS = 120  # The stricter checks of syntax read at most this much code around a change.
_MAX_DIFFERENCES = 20
_TEXT_NODE = re.compile(r"comment|string|heredoc|regex|jsx_text|^text$|char(?:acter)?_literal|rune")
_CODE_IN_TEXT = re.compile(r"interpolation|substitution|expansion")


@dataclass(frozen=True)
class Replacement:
    file: str
    start: Point
    end: Point
    text: str  # with LF line ends
    nodes: tuple[range, ...] = ()  # the parts of `text` that must each parse as one node, such as a moved argument

    def point_at(self, offset: int) -> Point:
        """Gives the place that an offset into `text` will have."""
        *above, last = self.text[:offset].split("\n")
        return self.start[0] + len(above), len(last) + (0 if above else self.start[1])


class ParsedFile:
    """The tree is built when it is first needed. If an earlier version had one, only the difference is parsed."""

    def __init__(self, name: str, language: Language, lines: Lines, earlier: "ParsedFile | None" = None) -> None:
        self.name, self.language, self.lines = name, language, lines
        self._tried: ParsedFile | None = None  # The latest offer's result, which is the next version if it is accepted.
        self._earlier: ParsedFile | None
        self._earlier = earlier if earlier is None or "tree" in vars(earlier) else earlier._earlier

    @cached_property
    def source(self) -> bytes:
        return _encoded(self.lines)

    @cached_property
    def tree(self) -> Tree | None:
        earlier, self._earlier = self._earlier, None
        if earlier is None or earlier.tree is None or earlier.language is not self.language:
            return parse(self.language, self.source)
        if earlier._tried is not None and earlier._tried is not self and earlier._tried.lines == self.lines:
            return earlier._tried.tree
        old_tree = earlier.tree.copy()
        for edit in reversed(list(_differences(earlier.lines, self.lines))):  # From the end, the offsets stay true.
            start = len(_encoded(earlier.lines[: edit.row]))
            ends = start + len(_encoded(edit.before)), start + len(_encoded(edit.after))
            old_tree.edit(start, *ends, (edit.row, 0), (edit.old_rows.stop, 0), (edit.rows.stop, 0))
        return parse(self.language, self.source, old_tree)

    def node(self, start: Point, end: Point) -> Node | None:
        """Gives the smallest named node that covers the range."""
        root = self.tree and self.tree.root_node
        return root and root.named_descendant_for_point_range(self._in_bytes(start), self._in_bytes(end))

    def exact_node(self, start: Point, end: Point) -> Node | None:
        node = self.node(start, end)
        is_exact = node and (node.start_point, node.end_point) == (self._in_bytes(start), self._in_bytes(end))
        return node if is_exact else None

    def is_in_text(self, point: Point) -> bool:
        """Tells whether the point is inside a comment or a string. At the very start or end of one, it is not."""
        at = self._in_bytes(point)
        for node in ancestors(self.node(point, point)):
            if node.start_point < at < node.end_point:
                if _CODE_IN_TEXT.search(node.type):
                    return False
                if _TEXT_NODE.search(node.type) and node.type != "concatenated_string":
                    return True
        return False

    def is_sole_body(self, start: Point, end: Point) -> bool:
        """Tells whether these lines are the body of an `if` or a loop that has no braces."""
        line = self.lines[start[0]]
        node = self.node((start[0], len(line) - len(line.lstrip())), (start[0], len(line.rstrip())))
        parent = node.parent if node and end[0] > start[0] else None
        return parent is not None and (
            parent.type == "else_clause" or node in map(parent.child_by_field_name, ("body", "consequence"))
        )

    def text(self, start: Point, end: Point) -> str:
        whole = "\n".join([*self.lines[start[0] : end[0]], self.lines[end[0]][: end[1]]])
        return whole[start[1] :]

    def rows_with(self, text: str, rows: range | None = None) -> list[int]:
        start, stop = (0, len(self.lines)) if rows is None else (rows.start, rows.stop)
        lines = enumerate(self.lines[start:stop], start)
        return [row for row, line in lines if text in line and len(line) <= MAX_LINE_CHARS]

    def as_edit(self, offer: Replacement) -> Edit:
        (first, start), (last, end) = offer.start, offer.end
        after = self.lines[first][:start] + offer.text + self.lines[last][end:]
        return Edit.between(self.name, first, self.lines[first : last + 1], after.split("\n"))

    def edited(self, edit: Edit) -> "ParsedFile":
        lines = (*self.lines[: edit.row], *edit.after, *self.lines[edit.old_rows.stop :])
        self._tried = ParsedFile(self.name, self.language, lines, self)
        return self._tried

    def adds_syntax_error(self, edit: Edit, edited: "ParsedFile") -> bool:
        """A file that takes too long to parse counts as broken, and one with no grammar as whole."""
        if (grammar := self.language.grammar) is None:
            return False
        if self.tree is None or edited.tree is None:
            return True
        rows = self._excerpt(edit.old_rows)
        new_rows = range(rows.start, rows.stop + len(edit.after) - len(edit.before))
        if len(errors_in(grammar, edited.tree, new_rows)) > len(errors_in(grammar, self.tree, rows)):
            return True
        if grammar.own_parser is None:
            return False
        old, new = (
            textwrap.dedent(_encoded(lines).decode()).encode()
            for lines in (self.lines[rows.start : rows.stop], edited.lines[new_rows.start : new_rows.stop])
        )
        return grammar.own_parser(old, True) == [] and grammar.own_parser(new, True) != []

    def _excerpt(self, rows: range) -> range:
        """Gives the rows of the largest node around these that is still short."""
        first, last = max(0, min(rows.start, rows.stop - 1)), min(max(rows.start, rows.stop - 1), len(self.lines) - 1)
        start = first, len(self.lines[first]) - len(self.lines[first].lstrip())
        for node in ancestors(self.node(start, max(start, (last, len(self.lines[last].rstrip()))))):
            if node.end_point.row - node.start_point.row <= _EXCERPT_ROWS:
                first, last = min(first, node.start_point.row), max(last, node.end_point.row)
        return range(first, last + 1)

    def _in_bytes(self, point: Point) -> Point:
        row, column = point
        return row, len(self.lines[row][:column].encode(errors="replace")) if row < len(self.lines) else 0


def ancestors(node: Node | None) -> Iterator[Node]:
    """Yields the node, and then each node around it."""
    while node is not None:
        yield node
        node = node.parent


def _differences(old: Lines, new: Lines) -> Iterator[Edit]:
    """Yields the changed runs of lines, so that the code between two distant edits is not parsed again."""
    whole = Edit.between("", 0, old, new)
    blocks = LCSseq.opcodes(whole.before, whole.after).as_matching_blocks()
    if len(blocks) > _MAX_DIFFERENCES:
        blocks = blocks[-1:]  # The last block is empty, and marks the end.
    old_at = new_at = 0
    for block in blocks:
        if block.a > old_at or block.b > new_at:
            yield Edit("", whole.row + old_at, whole.before[old_at : block.a], whole.after[new_at : block.b])
        old_at, new_at = block.a + block.size, block.b + block.size


def _encoded(lines: Lines) -> bytes:
    return "\n".join([*lines, ""]).encode(errors="replace")
