"""Finds the class that a member belongs to, and the function that a keyword argument is passed to.

It follows only what the file itself says: `self`, declared types, constructors and return types.
"""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Literal, NamedTuple

from tree_sitter import Node

from .occurrences import Occurrence

if TYPE_CHECKING:
    from .scopes import Scopes

_MAX_DEPTH = 30  # of a chain of expressions, or of base classes

_Class = Occurrence | Node | str
"""A class is known by its first definition, by its body if it has no name, or by its name if it is not in the file."""

_Definitions = list[list[Occurrence]]
"""A member's definitions in each class that has any, from the nearest class to the topmost base."""


class _Value(NamedTuple):
    kind: Literal["class", "instance", "function"]
    of: _Class  # for a function, its node


class Members:
    def __init__(self, scopes: "Scopes") -> None:
        self._scopes, self._marks = scopes, scopes.marks
        self._values: dict[Node, _Value | None] = {}
        self._by_class: dict[str, dict[_Class | None, list[Occurrence]]] = {}
        self._bases: dict[_Class, list[tuple[_Class, bool]]] = {}
        self._depth = 0

    def member(self, name: Occurrence) -> _Definitions:
        return self._lookup(self._class_of(name), self._scopes.spelling(name), name)

    def class_name_of(self, member: Occurrence) -> str:
        """Gives "" if the class is not known, or is not at the top level of this file or another."""
        owner = self._class_of(member)
        is_local = isinstance(owner, Occurrence) and owner.owner != self._marks.root
        return "" if owner is None or is_local else self._class_name(owner)

    def inherited(self, name: Occurrence, scope: Node) -> _Definitions:
        """Gives the members that a bare name can mean in a class's body, in a language such as Java."""
        if not any("inherits" in mark.settings for mark in self._marks.of(scope, "scope")):
            return []
        return self._lookup(self._class_with(scope), self._scopes.spelling(name), name)

    def parameter(self, keyword: Occurrence) -> _Definitions:
        """A class with no constructor takes its fields as keywords."""
        callee, text = self._value(keyword.role.detail("callee")), self._scopes.spelling(keyword)
        if callee is not None and callee.kind == "class":
            if marked := [name for name in self._scopes.named(text) if self._constructed(name) == callee.of]:
                return [marked] if len(marked) == 1 else []
            if not (constructors := self._lookup(callee.of, self._constructor_name(callee.of))):
                return self._lookup(callee.of, text, keyword)
            callee = self._defined(constructors[0])
        if callee is None or callee.kind != "function" or not isinstance(callee.of, Node):
            return []
        inside = self._scopes.named(text, callee.of)
        return [[name] for name in inside if name.has("parameter") and name.enclosing("function") == callee.of][:1]

    def calls_that_may_pass(self, definition: Occurrence) -> Iterator[Node]:
        """Yields the calls of any function that has the same name as a parameter's own."""
        if (constructed := self._constructed(definition)) is not None:
            yield from self._calls_of(self._class_name(constructed))
            yield from self._declarations(constructed)  # One constructor may call another.
            return
        function = definition.enclosing("function") if definition.has("parameter") else None
        if function is None or (name := self.name_of(function, "function")) is None:
            return
        text, body = self._scopes.spelling(name), name.enclosing("scope", "class")
        if body is not None and text == self._constructor_name(owner := self._class_with(body)):
            text = self._class_name(owner)
        yield from self._calls_of(text)

    def _calls_of(self, text: str) -> Iterator[Node]:
        for use in self._scopes.named(text):
            yield from [node for node in use.path[1:4] if self._marks.of(node, "call")][:1]

    def _constructed(self, name: Occurrence) -> _Class | None:
        """Gives the class whose `@constructor` has this name as a parameter."""
        is_passed = name.has("parameter") and self._marks.of(name.owner, "constructor")
        declaration = name.enclosing("class") if is_passed else None
        return declaration and self._class_with(declaration)

    def _lookup(self, owner: _Class | None, text: str, like: Occurrence | None = None) -> _Definitions:
        if text not in self._by_class:
            by_class = self._by_class[text] = {}
            for name in self._scopes.named(text):
                if name.is_definition and name.is_member:
                    by_class.setdefault(self._class_of(name), []).append(name)
        found, classes = [], [] if owner is None else [owner]
        for current in classes:  # It grows by the bases.
            own = [
                name for name in self._by_class[text].get(current, ()) if like is None or name.shares_namespace(like)
            ]
            found += [own] if own else []
            if len(found) == len(self._by_class[text]):  # No other class defines it, so the bases need not be found.
                break
            if any(name.has("shadows") for name in own):
                continue
            for base, is_embedded in self._bases_of(current):
                if base not in classes and len(classes) < _MAX_DEPTH and not (is_embedded and own):
                    classes.append(base)
        return found

    def _class_of(self, member: Occurrence) -> _Class | None:
        if (receiver := member.role.detail("object")) is not None:
            value = self._value(receiver)
            return value.of if value is not None and value.kind != "function" else None
        if not member.is_definition:
            return None
        for node in member.path[1:]:  # A constructor's parameter may define a member from outside the class's body.
            is_body = any("class" in mark.labels for mark in self._marks.of(node, "scope"))
            if (is_body or self._marks.of(node, "class")) and node != member.named("class"):
                return self._class_with(node)
        return None

    def _class_with(self, body: Node) -> _Class:
        """Gives the class that this node is, or is the body of. A Rust struct and its `impl` blocks are one class."""
        name = next(filter(None, (self.name_of(node, "class") for node in self._marks.path(body)[:2])), None)
        if name is None:
            return body
        if name.is_definition and name.is_member:  # A nested class needs no lookup, which would come back here.
            return name
        value = self._value(name.node)
        return body if value is None else value.of

    def _bases_of(self, owner: _Class) -> list[tuple[_Class, bool]]:
        """Lists each base, and whether it is merely embedded, so that its members cannot be overridden."""
        if owner not in self._bases:
            self._bases[owner] = bases = []
            declarations = self._marks.path(owner)[:2] if isinstance(owner, Node) else list(self._declarations(owner))
            for mark in (mark for node in declarations for mark in self._marks.of(node, "class")):
                if (base := self._value(mark.detail("base"))) is not None and base.kind == "class":
                    bases.append((base.of, "embeds" in mark.settings))
        return self._bases[owner]

    def _declarations(self, owner: _Class) -> Iterator[Node]:
        for name in self._scopes.named(self._class_name(owner)):
            if (node := name.named("class")) is not None and self._class_with(node) == owner:
                yield node

    def _class_name(self, owner: _Class) -> str:
        return "" if isinstance(owner, Node) else owner if isinstance(owner, str) else self._scopes.spelling(owner)

    def _constructor_name(self, owner: _Class) -> str:
        return self._scopes.language.constructor or self._class_name(owner)

    def name_of(self, node: Node, kind: str) -> Occurrence | None:
        name = next(filter(None, (mark.detail("name") for mark in self._marks.of(node, kind))), None)
        return name and self._scopes.at(name.start_byte)

    def _value(self, node: Node | None) -> _Value | None:
        """Tells what an expression or a type stands for, if that is known."""
        if node is None or self._depth > _MAX_DEPTH:
            return None
        if node not in self._values:
            self._values[node] = None  # This ends a cycle.
            self._depth += 1
            self._values[node] = self._marked_value(node) or self._named_value(node)
            self._depth -= 1
        return self._values[node]

    def _marked_value(self, node: Node) -> _Value | None:
        if mark := self._marks.first(node, "instance"):
            return self._instance(mark.detail("type"))
        if mark := self._marks.first(node, "alias"):
            return self._value(mark.detail("value"))
        if mark := self._marks.first(node, "call"):
            if (callee := self._value(mark.detail("callee"))) is None or callee.kind == "instance":
                return None
            return self._result(callee.of) if callee.kind == "function" else _Value("instance", callee.of)
        if self._marks.of(node, "result"):
            return self._result(next((at for at in self._marks.path(node) if self._marks.of(at, "function")), node))
        if mark := self._marks.first(node, "self"):
            for around in self._marks.path(node):
                if self._marks.of(around, "detached"):
                    break
                if any(
                    "class" in scope.labels or "inherits" in scope.settings for scope in self._marks.of(around, "scope")
                ):
                    return _Value("class" if "class" in mark.labels else "instance", self._class_with(around))
        return None

    def _named_value(self, node: Node) -> _Value | None:
        name = self._scopes.at(node.start_byte)
        if name is None or name.node != node or (binding := self._scopes.resolve(name)) == "unknown":
            return None
        if binding == "free":
            return _Value("class", self._scopes.spelling(name)) if "type" in name.role.labels else None
        value = self._defined(list(binding.definitions))
        is_inferred = not any(self._marks.of(found.node, "instance", "self") for found in binding.definitions)
        if value is not None and value.kind == "instance" and is_inferred and not binding.first.is_member:
            return None if any(use.is_marked("assigned") for use in self._scopes.references(binding)) else value
        return value

    def _defined(self, definitions: list[Occurrence]) -> _Value | None:
        """A declared type decides. Without one, all the definitions must agree."""
        declared = [name for name in definitions if self._marks.of(name.node, "instance")]
        values: set[_Value | None] = set()
        for name in declared or definitions:
            if name.named("class") is not None:
                values.add(_Value("class", definitions[0]))
            elif (function := name.named("function")) is not None:
                values.add(_Value("function", function))
            else:
                values.add(self._marked_value(name.node))
        return values.pop() if len(values) == 1 else None

    def _result(self, function: _Class) -> _Value | None:
        marks = self._marks.of(function, "function") if isinstance(function, Node) else []
        return self._instance(next(filter(None, (mark.detail("type") for mark in marks)), None))

    def _instance(self, written_type: Node | None) -> _Value | None:
        value = self._value(written_type)
        return _Value("instance", value.of) if value is not None and value.kind == "class" else None
