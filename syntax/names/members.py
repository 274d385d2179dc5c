"""Finds the class that a member belongs to, and the function that a keyword argument is passed to.

It follows only what the code says: `self`, declared types, constructors and return types. With a linker, those may be
in other files.
"""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Literal, NamedTuple

from tree_sitter import Node

from .occurrences import Occurrence

if TYPE_CHECKING:
    from ..snapshot import Snapshot
    from .scopes import Scopes

_MAX_DEPTH = 30  # of a chain of expressions, or of base classes

_Class = Occurrence | Node | str
"""A class is known by its first definition, by its body if it has no name, or by its name if it is not in the file."""

_Definitions = list[list[Occurrence]]
"""A member's definitions in each class that has any, from the nearest class to the topmost base."""


class Module(NamedTuple):
    name: str  # as it is written
    importer: "Snapshot"


class _Value(NamedTuple):
    kind: Literal["class", "instance", "function"]
    of: _Class  # for a function, its node


class Members:
    def __init__(self, scopes: "Scopes") -> None:
        self._scopes, self._marks, self._linker = scopes, scopes.marks, scopes.linker
        self._values: dict[Node, _Value | None] = {}
        self._by_class: dict[str, dict[_Class | None, list[Occurrence]]] = {}
        self._bases: dict[_Class, list[tuple[_Class, bool]]] = {}
        self._depth = 0

    def module_of(self, member: Occurrence) -> Module | None:
        """Gives the module that stands before the name, as in `util.load`."""
        receiver = member.role.detail("object")
        while receiver and (alias := self._marks.first(receiver, "alias")):  # `a.b` stands for `b`.
            receiver = alias.detail("value")
        name = self._scopes.at_node(receiver)
        found = self._linker.target(name) if self._linker and name and name.node == receiver else None
        return found if isinstance(found, Module) else None

    def sibling(self, member: Occurrence, text: str) -> _Definitions:
        """Looks a name up in the member's class. It may be the member's own."""
        return self._lookup(self._class_of(member), text, member)

    def class_named_by(self, member: Occurrence) -> Occurrence | None:
        """Gives the definition of the member's class."""
        owner = self._class_of(member)
        return owner if isinstance(owner, Occurrence) else None

    def class_meant_by(self, node: Node) -> _Class | None:
        """Gives the class that an expression stands for, as `Box` and `cls` do and an instance does not."""
        value = self._value(node)
        return value.of if value is not None and value.kind == "class" else None

    def inherited(self, name: Occurrence, scope: Node) -> _Definitions:
        """Gives the members that a bare name can mean in a class's body, in a language such as Java."""
        if not self._marks.has(scope, "scope", "inherits"):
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
            callee = self._home(constructors[0][0])._defined(constructors[0])
        if callee is None or callee.kind != "function" or not isinstance(callee.of, Node):
            return []
        inside = self._home(callee.of)._scopes.named(text, callee.of)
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
        found, classes = [], [] if owner is None else [owner]
        for current in classes:  # It grows by the bases.
            files = [self._scopes]
            if self._linker is not None:
                files = list(self._linker.peers(self._marks.root if isinstance(current, str) else current, text))
            defined = (name for scopes in files for name in scopes.members._definitions(text).get(current, ()))
            own = [name for name in defined if like is None or name.shares_namespace(like)]
            found += [own] if own else []
            if self._linker is None and len(found) == len(self._definitions(text)):
                break  # No other class defines it, so the bases need not be found.
            if any(name.has("shadows") for name in own):
                continue
            for base, is_embedded in self._home(current)._bases_of(current):
                if base not in classes and len(classes) < _MAX_DEPTH and not (is_embedded and own):
                    classes.append(base)
        return found

    def _definitions(self, text: str) -> dict[_Class | None, list[Occurrence]]:
        """Gives this file's members of that name, by their class."""
        if text not in self._by_class:
            by_class = self._by_class[text] = {}
            for name in self._scopes.named(text):
                if name.is_definition and name.is_member:
                    by_class.setdefault(self._class_of(name), []).append(name)
        return self._by_class[text]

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
        if isinstance(owner, Occurrence):
            return self._home(owner)._scopes.spelling(owner)
        return owner if isinstance(owner, str) else ""

    def _home(self, part: _Class) -> "Members":
        """Gives the members of the file that has this class or function."""
        return self if self._linker is None or isinstance(part, str) else self._linker.scopes_of(part).members

    def _constructor_name(self, owner: _Class) -> str:
        return self._scopes.language.constructor or self._class_name(owner)

    def name_of(self, node: Node, kind: str) -> Occurrence | None:
        return self._scopes.at_node(self._marks.detail(node, kind, "name"))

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
        if self._marks.of(node, "super"):
            body = next((around for around in self._marks.path(node) if self._marks.of(around, "class")), None)
            bases = self._bases_of(self._class_with(body)) if body else []
            return _Value("instance", bases[0][0]) if bases else None
        if mark := self._marks.first(node, "instance"):
            return self._instance(mark.detail("type"))
        if mark := self._marks.first(node, "alias"):
            return self._value(mark.detail("value"))
        if mark := self._marks.first(node, "call"):
            if (callee := self._value(mark.detail("callee"))) is None or callee.kind == "instance":
                return None
            is_function = callee.kind == "function"
            return self._home(callee.of)._result(callee.of) if is_function else _Value("instance", callee.of)
        if self._marks.of(node, "result"):
            return self._result(next((at for at in self._marks.path(node) if self._marks.of(at, "function")), node))
        if mark := self._marks.first(node, "self"):
            for around in self._marks.path(node):
                if self._marks.of(around, "detached"):
                    break
                is_body = any("class" in scope.labels for scope in self._marks.of(around, "scope"))
                if is_body or self._marks.has(around, "scope", "inherits"):
                    return _Value("class" if "class" in mark.labels else "instance", self._class_with(around))
        return None

    def _named_value(self, node: Node) -> _Value | None:
        name = self._scopes.at_node(node)
        if name is None or name.node != node:
            return None
        binding = self._scopes.resolve(name)
        if self._linker is not None and not isinstance(linked := self._linker.target(name), Module | None):
            binding = linked
        if isinstance(binding, str):
            is_type = binding == "free" and "type" in name.role.labels
            return _Value("class", self._scopes.spelling(name)) if is_type else None
        if (home := self._home(binding.definitions[0])) is not self:
            return home._defined(list(binding.definitions))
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
        return self._instance(self._marks.detail(function, "function", "type")) if isinstance(function, Node) else None

    def _instance(self, written_type: Node | None) -> _Value | None:
        value = self._value(written_type)
        return _Value("instance", value.of) if value is not None and value.kind == "class" else None
