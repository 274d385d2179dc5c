"""Tells at which places a repeated change still makes sense, by making it there and resolving the names around it."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice

from tree_sitter import Node

from ...syntax.changes import Change
from ...syntax.lexer import indent_of
from ...syntax.names.occurrences import Occurrence
from ...syntax.names.scopes import Binding, Scopes
from ...syntax.parsing import ancestors
from ...syntax.snapshot import Snapshot
from ...syntax.tokens import is_word
from ...text import Point
from ..plan import Place
from .contexts import fits_context, function_at
from .rewriting import Rewrite
from .search import Repeat

_MAX_CALLERS = 30
_DEFINED = frozenset({"local", "global", "member"})  # the kinds of name that the file defines
_WORD = re.compile(r"[^\W\d][\w$]*")


def sensible(rewrites: Sequence[Rewrite], repeat: Repeat, files: Mapping[str, Snapshot]) -> list[Place]:
    """Takes the rewrites in one file. They are all made at once, so that it is parsed only once."""
    apart: list[Rewrite] = []
    for rewrite in sorted(rewrites, key=lambda rewrite: (rewrite.place.start, rewrite.place.end)):
        name = files[rewrite.place.file].name_at(rewrite.place.start) if repeat.examples[0].swap else None
        # A changed definition would make the names at the other places mean something else.
        if not (name and name.is_definition) and (not apart or apart[-1].place.end < rewrite.place.start):
            apart.append(rewrite)
    if not apart:
        return []
    file = files[apart[0].place.file]
    edited = file.edit(*(rewrite.place for rewrite in apart))
    if edited.adds_syntax_error(file):  # One error may hide another, so each half is tried by itself.
        halves = (apart[: len(apart) // 2], apart[len(apart) // 2 :]) if len(apart) > 1 else ()
        return [place for half in halves for place in sensible(half, repeat, files)]
    places = []
    for at, rewrite in enumerate(apart):
        moved = rewrite.place
        for above in reversed(apart[:at]):
            moved = moved.after(above.place)
        if _Trial(repeat, files, rewrite, file, edited, moved).makes_sense():
            places.append(rewrite.place)
    return places


@dataclass(frozen=True)
class _Trial:
    repeat: Repeat
    files: Mapping[str, Snapshot]
    rewrite: Rewrite
    before: Snapshot
    after: Snapshot
    moved: Place  # the rewrite's place, which begins where its text does in `after`

    def makes_sense(self) -> bool:
        if not self._keeps_structure():
            return False
        if (new := self.after.scopes) is None:
            return True
        return (
            self._names_fit(new)
            and self._replaces_same_name()
            and self._keeps_to_locals()
            and self._keeps_bindings(new)
            and fits_context(self.repeat.examples, self.files, self.after, self.moved.start)
        )

    def _keeps_structure(self) -> bool:
        place, moved = self.rewrite.place, self.moved
        # `a or b` would fall apart in `assert a or b == c`.
        for part in self.rewrite.nodes:
            if not self.after.is_node(moved.point_at(part.start), moved.point_at(part.stop)):
                return False
        if not place.text and _is_sole_body(self.before, place):
            return False
        roles = {_role(self.files[example.file], example.start, example.end) for example in self.repeat.examples}
        if len(roles) == 1 and _role(self.after, moved.start, moved.new_end) not in roles:
            return False
        # An argument that was added to two calls does not belong in the function's definition.
        in_calls = (example for example in self.repeat.examples if example.call)
        lists = {_is_in_parameters(self.files[example.file], example.start) for example in in_calls}
        return self.repeat.callee is None or len(lists) > 1 or _is_in_parameters(self.after, moved.start) in lists

    def _names_fit(self, scopes: Scopes) -> bool:
        """Each name that the change brings must mean here what it meant in the examples."""
        theirs: defaultdict[str, set[str]] = defaultdict(set)
        for example in self.repeat.examples:
            file = self.files[example.file]
            for name in self._brought(file, example.start, example.end):
                theirs[file.between(*file.span(name))].add(_kind(file.scopes, name))
        for name in self._brought(self.after, self.moved.start, self.moved.new_end):
            binding, kinds = scopes.resolve(name), theirs[scopes.spelling(name)]
            is_circular = isinstance(binding, Binding) and _is_circular(scopes, name, binding)
            if is_circular or (kinds and _kind(scopes, name) not in kinds):
                return False
        return True

    def _brought(self, file: Snapshot, start: Point, end: Point) -> Iterator[Occurrence]:
        """Leaves out the names that were carried over. Adding or removing `a.` changes the next name's meaning too."""
        example = self.repeat.examples[0]
        yield from (name for name in _names(file, start, end) if file.between(*file.span(name)) in example.new)
        if "." in (*example.old[-1:], *example.new[-1:]) and (following := file.name_at(end)):
            yield following

    def _replaces_same_name(self) -> bool:
        """Putting one variable for another says nothing about the first one's other uses, unless it is called."""
        example = self.repeat.examples[0]
        file, ours = self.files[example.file], self.before.name_at(self.rewrite.place.start)
        if example.swap is None or ours is None or file.scopes is None or not (theirs := file.name_at(example.start)):
            return True
        was = _kind(file.scopes.respelled({theirs: example.swap[0]}), theirs)
        are_variables = {was, _kind(file.scopes, theirs)} <= _DEFINED and "type" not in theirs.role.labels
        return was == _kind(self.before.scopes, ours) and not (are_variables and example.right[:1] != ("(",))

    def _keeps_to_locals(self) -> bool:
        """A change that names one function's variables says nothing about their namesakes in another."""
        place, examples = self.rewrite.place, self.repeat.examples
        functions = {function_at(self.files[example.file], example.start) for example in examples}
        if len(functions) > 1 or function_at(self.before, place.start) in functions:
            return True
        names = _names(self.before, place.start, place.end)
        fixed = (name for name in names if self.before.between(*self.before.span(name)) in examples[0].old)
        return all(_kind(self.before.scopes, name) != "local" for name in fixed)

    def _keeps_bindings(self, scopes: Scopes) -> bool:
        """What the changed lines define must keep all its uses, and a constant must not be assigned."""
        place, moved = self.rewrite.place, self.moved
        ends_with_line = place.end[1] == 0 and place.end[0] > place.start[0]
        were = _definitions(self.before, place.start[0], place.end[0] - ends_with_line)
        are = _definitions(self.after, moved.start[0], moved.new_end[0] - moved.text.endswith("\n"))
        if any(len(are[text][1] if text in are else ()) < len(uses) for text, (_, uses) in were.items()):
            return False
        on_line = _names(self.after, (moved.start[0], 0), (moved.start[0], len(self.after.lines[moved.start[0]])))
        removed = were.keys() - are.keys()
        if removed and any(scopes.spelling(name) in removed and _kind(scopes, name) == "free" for name in on_line):
            return False
        for text, (name, uses) in are.items():
            earlier = were[text][0] if text in were else None
            is_new_constant = name.is_marked("constant") and not (earlier and earlier.is_marked("constant"))
            if is_new_constant and any(use.is_marked("assigned") or use.is_marked("mutated") for use in uses):
                return False
            if name.is_marked("invalid") and not (earlier and earlier.is_marked("invalid")):
                return False
            is_new = earlier is None or earlier.role.pattern != name.role.pattern
            if is_new and any(use.is_definition or _runs_before(use, name) for use in uses):
                return False
        return True


def _names(file: Snapshot, start: Point, end: Point) -> Iterator[Occurrence]:
    for row in range(start[0], end[0] + 1):
        line = file.lines[row]
        words = _WORD.finditer(line, start[1] if row == start[0] else 0, end[1] if row == end[0] else len(line))
        yield from filter(None, (file.name_at((row, word.start())) for word in words))


def _definitions(file: Snapshot, first_row: int, last_row: int) -> dict[str, tuple[Occurrence, list[Occurrence]]]:
    """Gives the definitions in these rows by their names, each with its binding's other occurrences."""
    found = {}
    for name in _names(file, (first_row, 0), (last_row, len(file.lines[last_row]))):
        if name.is_definition and file.scopes and isinstance(binding := file.scopes.resolve(name), Binding):
            found[file.scopes.spelling(name)] = name, [use for use in file.scopes.references(binding) if use != name]
    return found


def _kind(scopes: Scopes | None, name: Occurrence) -> str:
    """Tells what sort of thing a name is, in terms that compare between functions and files."""
    if name.is_definition or scopes is None:
        return name.role.kind
    if not isinstance(binding := scopes.resolve(name), Binding):
        return binding
    return "member" if binding.first.is_member else "global" if binding.first.owner == scopes.marks.root else "local"


def _is_circular(scopes: Scopes, use: Occurrence, binding: Binding) -> bool:
    """Tells whether a name would be used in its own definition, or in code that runs before that."""
    definition = binding.definitions[0]
    if use.is_definition or definition.is_import or (definition.named("class") and use.enclosing("function")):
        return False
    if (function := definition.named("function")) is not None:
        return _is_called_from(scopes, use, function)
    if definition.role.detail("in") is not None:
        return False
    statement = next(node for node in definition.path[1:] if node.end_byte > definition.end)
    has_body = scopes.marks.of(statement, "scope", "function") or statement.child_by_field_name("body")
    return _runs_before(use, definition) or (not has_body and statement in use.path)


def _runs_before(use: Occurrence, definition: Occurrence) -> bool:
    is_same_function = use.enclosing("function") == definition.enclosing("function")
    return use.start < definition.start and is_same_function and not definition.is_member


def _is_called_from(scopes: Scopes, use: Occurrence, function: Node) -> bool:
    """Tells whether the code at a name may run when the function does, directly or through the file's other ones."""
    uses = [use]
    for current in uses:  # It grows by the callers.
        if function in current.path:
            return True
        around = current.enclosing("function")
        name = around and scopes.members.name_of(around, "function")
        if name and len(uses) < _MAX_CALLERS and isinstance(binding := scopes.resolve(name), Binding):
            uses += [caller for caller in scopes.references(binding) if not caller.is_definition and caller not in uses]
    return False


def _role(file: Snapshot, start: Point, end: Point) -> tuple[str, ...]:
    """Gives the type of the node around a text, and for a name also that of its parent."""
    text = file.between(start, end)
    stop = Change(start, end, text).point_at(len(text.rstrip()))
    node = file.node(start, stop) if text.strip() and "\n" not in text else None
    if node is not None and text.rstrip() == "await" and node.named_children:
        return node.type, node.named_children[-1].type  # `await f(a)` is not `await f(a).b`.
    return tuple(around.type for around in islice(ancestors(node), 2 if is_word(text.rstrip()) else 1))


def _is_sole_body(file: Snapshot, place: Place) -> bool:
    """Tells whether these lines are the body of an `if` or a loop that has no braces."""
    row, line = place.start[0], file.lines[place.start[0]]
    node = file.node((row, len(indent_of(line))), (row, len(line.rstrip())))
    parent = node.parent if node and place.end[0] > row else None
    return parent is not None and (
        parent.type == "else_clause" or node in map(parent.child_by_field_name, ("body", "consequence"))
    )


def _is_in_parameters(file: Snapshot, point: Point) -> bool:
    """Tells whether the nearest list around the point is one of parameters rather than arguments."""
    kinds = (re.search("parameter|argument", node.type) for node in ancestors(file.node(point, point)))
    return next((kind[0] == "parameter" for kind in kinds if kind), False)
