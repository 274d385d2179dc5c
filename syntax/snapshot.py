"""One version of a file. It never changes, so any thread may read it, and each part is computed when first needed."""

import re
import textwrap
from collections.abc import Iterator, Sequence
from functools import cached_property, partial
from pathlib import Path

from tree_sitter import Node, Tree

from ..languages.language import Language
from ..languages.queries import query_of
from ..text import Point, joined_lines, utf16_length
from .changes import Change, Lines, differences
from .errors import allowing_newer, errors_in, respelled
from .imports import Interface, interface_of
from .lexer import LexerState, indent_of, lex
from .lexicon import lexicon_of
from .names.marks import Marks
from .names.occurrences import Occurrence
from .names.scopes import Resolution, Scopes
from .parsing import ancestors, compiled_query, parse
from .tokens import Tokens

_EXCERPT_ROWS = 120  # The stricter checks of syntax read at most this much code around a change.
_TEXT_NODE = re.compile(r"comment|string|heredoc|regex|jsx_text|^text$|char(?:acter)?_literal|rune")
_CODE_IN_TEXT = re.compile(r"interpolation|substitution|expansion")


class Snapshot:
    def __init__(self, language: Language, lines: Sequence[str], path: Path = Path()) -> None:
        """`lines` have no line ends, so a file that ends with one has an empty last line."""
        self.language, self.lines, self.path = language, tuple(lines), path
        self._parsed_earlier: Snapshot | None = None  # the latest earlier version that has a tree
        self._is_parsed = False  # It is set when the parse begins, since the next edit may come before it ends.

    def edit(self, *changes: Change) -> "Snapshot":
        """Gives the next version. The changes all refer to this one, and must not overlap."""
        lines = list(self.lines)
        for change in sorted(changes, key=lambda change: (change.start, change.end), reverse=True):
            lines[change.start[0] : change.end[0] + 1] = change.new_lines(lines)
        return self.with_lines(lines)

    def with_lines(self, lines: Sequence[str]) -> "Snapshot":
        """Gives the next version. When its tree is needed, only the lines that differ are parsed."""
        following = Snapshot(self.language, lines, self.path)
        following._parsed_earlier = self if self._is_parsed else self._parsed_earlier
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
        self._is_parsed = True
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

    @cached_property
    def scopes(self) -> Scopes | None:
        """Gives None if there is no tree, or the language has no query for scopes."""
        grammar, query = self.language.grammar, query_of("locals", self.language.name)
        if grammar is None or not query or self.tree is None:
            return None
        return Scopes(self.language, self.source, Marks(compiled_query(grammar, query), self.tree.root_node), {})

    @cached_property
    def interface(self) -> Interface:
        """Gives the file's imports and exports."""
        return interface_of(self.language, self.tree.root_node, self.source) if self.tree else Interface()

    @cached_property
    def package_clause(self) -> str:
        """Gives the line that names the file's package, or "" if there is none."""
        clause = re.search(self.language.package_clause, self.text)
        return clause[0] if clause else ""

    def name_at(self, point: Point) -> Occurrence | None:
        """Gives the name that has the character after this point in it."""
        if self.scopes is None or (node := self.node(point, (point[0], point[1] + 1))) is None:
            return None
        row, column = node.start_point
        line_start = node.start_byte - column + len(_encoded(self.lines[row : point[0]]))
        return self.scopes.at(line_start + self.byte_point(point)[1])

    def resolve(self, point: Point) -> Resolution:
        name = self.name_at(point)
        return "unknown" if name is None or self.scopes is None else self.scopes.resolve(name)

    def span(self, name: Occurrence) -> tuple[Point, Point]:
        row = name.node.start_point.row + self.source.count(b"\n", name.node.start_byte, name.start)
        line_start = self.source.rfind(b"\n", 0, name.start) + 1
        return self.point_from_bytes(row, name.start - line_start), self.point_from_bytes(row, name.end - line_start)

    def extent(self, node: Node) -> tuple[Point, Point]:
        return self.point_from_bytes(*node.start_point), self.point_from_bytes(*node.end_point)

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

    def adds_syntax_error(self, earlier: "Snapshot") -> bool:
        return next(self.new_errors(earlier), None) is not None

    def new_errors(self, earlier: "Snapshot") -> Iterator[range]:
        """Yields each run of changed rows at which this version has a syntax error that the earlier one lacked.

        A file that takes too long to parse counts as broken, and one with no grammar as whole.
        """
        hunks = list(differences(earlier.lines, self.lines)) if self.language.grammar else []
        for old, new in hunks:
            around = earlier._excerpt(old)
            above, below = old.start - around.start, around.stop - old.stop
            rows = range(max(0, new.start - above), new.stop + below)
            if self._is_worse(rows, earlier, around):
                before, after = map(Snapshot._in_older_syntax, (earlier, self), zip(*hunks, strict=True))
                if after._is_worse(rows, before, around):
                    yield new

    def _in_older_syntax(self, changed: Sequence[range]) -> "Snapshot":
        """Respells the syntax near these rows that is too new for the parser. The rows keep their numbers."""
        first, stop = max(0, changed[0].start - _EXCERPT_ROWS), changed[-1].stop + _EXCERPT_ROWS
        source, lines = _encoded(self.lines[first:stop]), list(self.lines[:first])
        if (older := respelled(self.language, source)) == source:
            return self
        for line in re.finditer(rb"(.*)\n", older):  # A blank line makes up for each one that was joined to it.
            lines += [line[1].decode(), *[""] * source.count(b"\n", *line.span(1))]
        return self.with_lines([*lines, *self.lines[stop:]])

    def _is_worse(self, rows: range, earlier: "Snapshot", earlier_rows: range) -> bool:
        if (grammar := self.language.grammar) is None or self.tree is None or earlier.tree is None:
            return True
        if len(errors_in(grammar, self.tree, rows)) > len(errors_in(grammar, earlier.tree, earlier_rows)):
            return True
        if (own_parser := grammar.own_parser) is None:
            return False
        old, new = (
            textwrap.dedent(_encoded(lines).decode()).encode()
            for lines in (earlier.lines[earlier_rows.start : earlier_rows.stop], self.lines[rows.start : rows.stop])
        )
        errors = partial(allowing_newer, self.language, lambda source: own_parser(source, True))
        return errors(old) == [] and errors(new) != []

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
