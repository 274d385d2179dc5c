"""One version of a file. It never changes, so any thread may read it, and each part is computed when first needed."""

import re
import textwrap
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path

from tree_sitter import Node, Tree

from ..languages.language import Language
from ..text import Point, joined_lines, utf16_length
from .changes import Change, Lines, differences
from .errors import errors_in
from .lexer import LexerState, indent_of, lex
from .lexicon import lexicon_of
from .parsing import ancestors, parse
from .tokens import Tokens

_EXCERPT_ROWS = 120  # The stricter checks of syntax read at most this much code around a change.
_TEXT_NODE = re.compile(r"comment|string|heredoc|regex|jsx_text|^text$|char(?:acter)?_literal|rune")
_CODE_IN_TEXT = re.compile(r"interpolation|substitution|expansion")


class Snapshot:
    def __init__(self, language: Language, lines: Sequence[str], path: Path = Path()) -> None:
        """`lines` have no line ends, so a file that ends with one has an empty last line."""
        self.language, self.lines, self.path = language, tuple(lines), path
        self._parsed_earlier: Snapshot | None = None  # the latest earlier version that has a tree

    def edit(self, *changes: Change) -> "Snapshot":
        """Gives the next version. The changes all refer to this one, and must not overlap."""
        lines = list(self.lines)
        for change in sorted(changes, key=lambda change: (change.start, change.end), reverse=True):
            lines[change.start[0] : change.end[0] + 1] = change.new_lines(lines)
        return self.with_lines(lines)

    def with_lines(self, lines: Sequence[str]) -> "Snapshot":
        """Gives the next version. When its tree is needed, only the lines that differ are parsed."""
        following = Snapshot(self.language, lines, self.path)
        following._parsed_earlier = self if "tree" in vars(self) else self._parsed_earlier
        return following

    @cached_property
    def text(self) -> str:
        """Gives the text with LF line ends and no byte-order mark."""
        return joined_lines(self.lines)

    @cached_property
    def source(self) -> bytes:
        """Gives the bytes that the tree's offsets count."""
        return _encoded(self.lines)

    def between(self, start: Point, end: Point) -> str:
        return "\n".join([*self.lines[start[0] : end[0]], self.lines[end[0]][: end[1]]])[start[1] :]

    def point_from_utf16(self, row: int, units: int) -> Point:
        """Gives the nearest valid point. Inside a surrogate pair, it rounds down."""
        if row >= len(self.lines):
            return len(self.lines) - 1, len(self.lines[-1])
        line = self.lines[row]
        if line.isascii():
            return row, min(units, len(line))
        head = line.encode("utf-16-le", "surrogatepass")[: 2 * units].decode("utf-16-le", "surrogatepass")
        return row, len(head) - (not line.startswith(head))

    def utf16_column(self, point: Point) -> int:
        return utf16_length(self.lines[point[0]][: point[1]])

    def byte_point(self, point: Point) -> Point:
        """Gives the point with its column in bytes, as the tree counts."""
        row, column = point
        return row, len(self.lines[row][:column].encode(errors="replace")) if row < len(self.lines) else 0

    def point_from_bytes(self, row: int, byte_column: int) -> Point:
        return row, len(self.lines[row].encode(errors="replace")[:byte_column].decode(errors="ignore"))

    @cached_property
    def lexer_states(self) -> list[LexerState]:
        """Gives the lexer's state at the start of each line, and after the last."""
        lexicon, states = lexicon_of(self.language.name), [LexerState()]
        for line in self.lines:
            states.append(lex(lexicon, states[-1], line).state)
        return states

    def tokens(self, rows: range) -> Tokens:
        return Tokens(self.language, self.lines[rows.start : rows.stop], rows.start)

    @cached_property
    def tree(self) -> Tree | None:
        """Gives None if the language has no grammar, or the parse runs out of time."""
        earlier, self._parsed_earlier = self._parsed_earlier, None
        if earlier is None or earlier.tree is None:
            return parse(self.language, self.source)
        old_tree, offset, row = earlier.tree.copy(), 0, 0
        for old, new in differences(earlier.lines, self.lines):
            offset += len(_encoded(self.lines[row : new.start]))
            old_end = offset + len(_encoded(earlier.lines[old.start : old.stop]))
            new_end = offset + len(_encoded(self.lines[new.start : new.stop]))
            old_tree.edit(offset, old_end, new_end, (new.start, 0), (new.start + len(old), 0), (new.stop, 0))
            offset, row = new_end, new.stop
        return parse(self.language, self.source, old_tree)

    def node(self, start: Point, end: Point) -> Node | None:
        """Gives the smallest named node that covers the range."""
        root = self.tree and self.tree.root_node
        return root and root.named_descendant_for_point_range(self.byte_point(start), self.byte_point(end))

    def is_node(self, start: Point, end: Point) -> bool:
        node = self.node(start, end)
        return node is not None and (node.start_point, node.end_point) == (self.byte_point(start), self.byte_point(end))

    def is_in_text(self, point: Point) -> bool:
        """Tells whether the point is inside a comment or a string. At the very start or end of one, it is not."""
        at = self.byte_point(point)
        for node in ancestors(self.node(point, point)):
            if node.start_point < at < node.end_point:
                if _CODE_IN_TEXT.search(node.type):
                    return False
                if _TEXT_NODE.search(node.type) and node.type != "concatenated_string":
                    return True
        return False

    def new_errors(self, earlier: "Snapshot") -> Iterator[range]:
        """Yields each run of changed rows at which this version has a syntax error that the earlier one lacked.

        A file that takes too long to parse counts as broken, and one with no grammar as whole.
        """
        for old, new in differences(earlier.lines, self.lines) if self.language.grammar else ():
            around = earlier._excerpt(old)
            above, below = old.start - around.start, around.stop - old.stop
            if self._is_worse(range(max(0, new.start - above), new.stop + below), earlier, around):
                yield new

    def _is_worse(self, rows: range, earlier: "Snapshot", earlier_rows: range) -> bool:
        if (grammar := self.language.grammar) is None or self.tree is None or earlier.tree is None:
            return True
        if len(errors_in(grammar, self.tree, rows)) > len(errors_in(grammar, earlier.tree, earlier_rows)):
            return True
        if grammar.own_parser is None:
            return False
        old, new = (
            textwrap.dedent(_encoded(lines).decode()).encode()
            for lines in (earlier.lines[earlier_rows.start : earlier_rows.stop], self.lines[rows.start : rows.stop])
        )
        return grammar.own_parser(old, True) == [] and grammar.own_parser(new, True) != []

    def _excerpt(self, rows: range) -> range:
        """Gives the rows of the largest node around these that is still short."""
        last = min(max(rows.start, rows.stop - 1), len(self.lines) - 1)
        first = max(0, min(rows.start, rows.stop - 1))
        start = first, len(indent_of(self.lines[first]))
        for node in ancestors(self.node(start, max(start, (last, len(self.lines[last].rstrip()))))):
            if node.end_point.row - node.start_point.row <= _EXCERPT_ROWS:
                first, last = min(first, node.start_point.row), max(last, node.end_point.row)
        return range(first, last + 1)


def _encoded(lines: Lines) -> bytes:
    return "\n".join([*lines, ""]).encode(errors="replace")
