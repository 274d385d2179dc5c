"""Tells whether the keywords of a repeated change are allowed at a place, as `await` is only in an async function.

The examples show where a keyword is allowed. So a place must be like one of them, in the way that matters to it.
"""

import re
from collections.abc import Callable, Hashable, Mapping, Sequence
from itertools import takewhile

from tree_sitter import Node

from ...syntax.parsing import ancestors
from ...syntax.snapshot import Snapshot
from ...text import Point
from .examples import Example

_LOOP = re.compile(r"(?:\A|_)(?:do|for|foreach|loop|until|while)(?:_|\Z)")
_RECEIVER_WORDS = re.compile(rb"\b(?:self|static)\b")


def fits_context(examples: Sequence[Example], files: Mapping[str, Snapshot], file: Snapshot, point: Point) -> bool:
    """`file` has the change made at `point`."""
    example = examples[0]
    changed = set(example.new) ^ set(example.old)
    changes_result = example.left[0] == "return" and "," in changed
    tests: dict[Callable[[Snapshot, Point], Hashable], object] = {
        _asynchrony: changed & {"async", "await"},
        _is_in_loop: changed & {"break", "continue"},
        _receiver: changed & set(example.new) & {"self", "Self", "super", "this"},
        _result_type: changes_result or changed & set(example.new) & {"return", "?"},
        function_at: changed & set(example.new) & {"static"},  # Nothing tells what else a static function may use.
    }
    needed = (test for test, is_needed in tests.items() if is_needed)
    return all(test(file, point) in {test(files[other.file], other.start) for other in examples} for test in needed)


def function_at(file: Snapshot, point: Point) -> Node | None:
    return next((node for node in _around(file, point) if _is_marked(file, node, "function")), None)


def _asynchrony(file: Snapshot, point: Point) -> Hashable:
    """Gives None outside a function. An async function is alike whether or not it awaits anything."""
    if (function := function_at(file, point)) is None:
        return None
    if _is_marked(file, function, "async"):
        return "async"
    words = re.finditer(rb"\b(?:async|await)\b", file.source[function.start_byte : function.end_byte])
    nodes = (
        function.named_descendant_for_byte_range(*(function.start_byte + at for at in word.span())) for word in words
    )
    return "awaits" if any(node and _is_marked(file, node, "await") for node in nodes) else "plain"


def _is_in_loop(file: Snapshot, point: Point) -> bool:
    inside = takewhile(lambda node: not _is_marked(file, node, "function"), _around(file, point))
    return any(_LOOP.search(node.type) for node in inside)


def _receiver(file: Snapshot, point: Point) -> Hashable:
    """Tells whether the place is in a class, and whether its method says `static` or `self`."""
    inside = list(takewhile(lambda node: not _is_marked(file, node, "detached"), _around(file, point)))
    functions = [node for node in inside if _is_marked(file, node, "function")]
    body = functions[-1].child_by_field_name("body") if functions else None
    header = file.source[functions[-1].start_byte : body.start_byte] if body else b""
    return any(_is_marked(file, node, "class") for node in inside), frozenset(_RECEIVER_WORDS.findall(header))


def _result_type(file: Snapshot, point: Point) -> Hashable:
    """Two results are alike if they differ only in their type arguments, as `Result<A>` and `Result<B>` do."""
    if (function := function_at(file, point)) is None or file.scopes is None:
        return None
    written = file.scopes.marks.detail(function, "function", "type")
    return re.sub(r"<.*>", "", file.scopes.text(written)) if written else ""


def _around(file: Snapshot, point: Point) -> list[Node]:
    return list(ancestors(file.node(point, (point[0], point[1] + 1))))


def _is_marked(file: Snapshot, node: Node, kind: str) -> bool:
    return file.scopes is not None and bool(file.scopes.marks.of(node, kind))
