"""Resolves a name to its binding, and lists the references to a binding."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Literal

from tree_sitter import Node

from ...languages.language import Language
from .marks import Mark, Marks
from .members import Members
from .occurrences import Occurrence, occurrences_at, occurrences_of

if TYPE_CHECKING:
    from .linker import Linker


@dataclass(frozen=True)
class Binding:
    first: Occurrence  # the definition that comes first, or that of the topmost class for a member
    definitions: Sequence[Occurrence] = field(compare=False)


Resolution = Binding | Literal["free", "unknown"]
"""A free name is defined outside the file. An unknown one may or may not be."""


class Scopes:
    def __init__(
        self,
        language: Language,
        source: bytes,
        marks: Marks,
        spellings: Mapping[Occurrence, str],
        linker: "Linker | None" = None,
    ) -> None:
        self.language, self.source, self.marks, self.linker = language, source, marks, linker
        self._spellings = {name.start: text for name, text in spellings.items()}
        self.members = Members(self)
        self._named: dict[tuple[str, Node], list[Occurrence]] = {}
        self._owned: dict[tuple[str, Node], dict[Node, list[Occurrence]]] = {}
        self._resolved: dict[Occurrence, Resolution] = {}

    def respelled(self, spellings: Mapping[Occurrence, str]) -> "Scopes":
        """Gives the scopes as they would be if these names were other words. That needs no new tree."""
        return Scopes(self.language, self.source, self.marks, spellings)

    def at(self, offset: int) -> Occurrence | None:
        return next(iter(occurrences_at(self.marks, self.source, offset)), None)

    def at_node(self, node: Node | None) -> Occurrence | None:
        """Gives the name that the node begins with."""
        return node and self.at(node.start_byte)

    def text(self, node: Node) -> str:
        return self.source[node.start_byte : node.end_byte].decode(errors="replace")

    def spelling(self, name: Occurrence) -> str:
        return self._spellings.get(name.start) or self.source[name.start : name.end].decode(errors="replace")

    def named(self, text: str, within: Node | None = None) -> list[Occurrence]:
        """Lists the occurrences of a word as a name, in order."""
        within = within or self.marks.root
        if (text, within) not in self._named:
            found = set(occurrences_of(self.marks, self.source, text, within))
            for start in self._spellings:
                if within.start_byte <= start < within.end_byte:
                    found.update(occurrences_at(self.marks, self.source, start))
            kept = (name for name in found if self.spelling(name) == text)
            self._named[text, within] = sorted(kept, key=lambda name: (name.start, name.is_key))
        return self._named[text, within]

    def definitions(self) -> list[Occurrence]:
        """Lists every definition in the file, in order."""
        nodes = [mark.node for mark in self.marks.everywhere("definition")]
        for node in nodes:  # It grows by the parts of patterns.
            nodes += [child for child in node.named_children if self.marks.of(child, "part")]
        starts = sorted({node.start_byte for node in nodes if not node.named_child_count})
        return [name for name in map(self.at, starts) if name is not None and name.is_definition]

    def top_level(self, text: str) -> list[Occurrence]:
        """Lists the definitions of a word in the file's own scope."""
        return [name for name in self._owned_by(self.marks.root, text) if name.is_definition]

    def visible_at(self, name: Occurrence, text: str) -> Binding | None:
        """Tells what a word would mean as a variable, in the place of this name."""
        variable = replace(name, role=Mark(name.node, "reference", frozenset({"value"}), 0, {}, {}))
        groups = self.respelled({name: text})._visible(variable)
        return Binding(groups[-1][0], groups[0]) if groups else None

    def resolve(self, name: Occurrence) -> Resolution:
        if name not in self._resolved:
            self._resolved[name] = "unknown"  # This ends a cycle, as in `a = a.b`.
            if name.is_certain:
                self._resolved[name] = self._resolution(name)
        return self._resolved[name]

    def references(self, binding: Binding) -> list[Occurrence]:
        """Lists every occurrence that is known to resolve to the binding, with its definitions."""
        return [name for name in self.candidates(binding) if self.resolve(name) == binding]

    def candidates(self, binding: Binding) -> list[Occurrence]:
        """Lists the occurrences of the binding's name in the code that can see the binding."""
        first = binding.first
        text = self.spelling(first)
        if first.is_member:
            return self.named(text)
        found = {name for name in self.named(text, self._region(first.owner)) if _may_mean(name, first)}
        for comment in self._comments_above(first.owner):
            found.update(self.named(text, comment))
        for call in self.members.calls_that_may_pass(first):
            found.update(name for name in self.named(text, call) if "callee" in name.role.match)
        return sorted(found, key=lambda name: (name.start, name.is_key))

    def _resolution(self, name: Occurrence) -> Resolution:
        if name.has("documents"):
            groups = self._documented(name)
        elif "callee" in name.role.match:
            groups = self.members.parameter(name)
        elif name.is_member:
            groups = self.members.sibling(name, self.spelling(name))
        elif not (groups := self._visible(name)):
            return "free"
        elif groups[0][0].is_member and groups[0][0] != name:
            return self.resolve(groups[0][0])
        if not groups or any(map(_is_overloaded, groups)):
            return "unknown"
        return Binding(groups[-1][0], groups[0])

    def _comments_above(self, function: Node) -> Iterator[Node]:
        """A function's doc comment may stand before a statement around it, such as `export`."""
        for node in self.marks.path(function)[:4] if self.marks.of(function, "function") else ():
            if node.start_point.row == function.start_point.row and (above := node.prev_sibling) and above.is_extra:
                yield above

    def _documented(self, name: Occurrence) -> list[list[Occurrence]]:
        following = name.node.next_named_sibling
        namesakes = self.named(self.spelling(name), following) if following else []
        own = (found for found in namesakes if found.is_definition and name.node in self._comments_above(found.owner))
        return [self._owned_by(found.owner, self.spelling(name)) for found in own][:1]

    def _visible(self, name: Occurrence) -> list[list[Occurrence]]:
        """Gives the definitions in the innermost scope that has any which the name can see, or those of inheritance."""
        namespaces = name.role.labels
        for scope in self._scopes_seen(name):
            owned = [
                found
                for found in self._owned_by(scope, self.spelling(name))
                if found.role.labels & namespaces and found.role.detail("except") not in name.surroundings
            ]
            declared = {found.role.settings.get("declares") for found in owned}
            if "global" in declared:
                group = self.top_level(self.spelling(name))
                return [group] if group else []
            if "outer" in declared:
                continue
            if group := self._in_effect(name, scope, owned):
                return [group]
            if inherited := self.members.inherited(name, scope):
                return inherited
            if self.marks.has(scope, "scope", "isolated") and not (namespaces := namespaces - {"value"}):
                break
        return []

    def _scopes_seen(self, name: Occurrence) -> Iterator[Node]:
        nodes, is_nested = name.surroundings, False
        for node in nodes[nodes.index(name.owner) :] if name.is_definition else nodes:
            if not (is_nested and self.marks.has(node, "scope", "private")):
                yield node
            is_nested = is_nested or bool(self.marks.of(node, "scope"))

    def _in_effect(self, name: Occurrence, scope: Node, definitions: list[Occurrence]) -> list[Occurrence]:
        """Leaves out the definitions that begin after the name, that a later one hides, or that only assign."""
        if self.marks.has(
            scope, "scope", "private"
        ):  # Until a Python class has assigned a name, it sees the outer one.
            return [found for found in definitions if found.path[1].end_byte <= name.start]
        definitions = [found for found in definitions if not (found.has("implicit") and self._assigns_outer(found))]
        is_ordered = scope != self.marks.root
        begun = [found for found in definitions if found == name or not is_ordered or found.begins <= name.start]
        if not begun:
            return []
        latest = name if name in begun else begun[-1]
        if latest.has("shadows"):  # The alternatives of one pattern are one binding.
            return [found for found in definitions if found.begins == latest.begins]
        return [found for found in definitions if not found.has("shadows")]

    def _assigns_outer(self, definition: Occurrence) -> bool:
        """In a Ruby block, `a = 1` defines `a` only if no scope around the block has done so."""
        for scope in self._scopes_seen(definition):
            earlier = (
                found for found in self._owned_by(scope, self.spelling(definition)) if found.start < definition.start
            )
            if scope != definition.owner and any(map(definition.shares_namespace, earlier)):
                return True
            if self.marks.has(scope, "scope", "isolated"):
                break
        return False

    def _owned_by(self, scope: Node, text: str) -> list[Occurrence]:
        """Lists a scope's definitions of a word, and its declarations such as `global`."""
        region = self._region(scope)
        if (text, region) not in self._owned:
            owned = self._owned[text, region] = {}
            for name in self.named(text, region):
                if (name.is_definition and "object" not in name.role.match) or name.has("declares"):
                    owned.setdefault(name.owner, []).append(name)
        return self._owned[text, region].get(scope, [])

    def _region(self, scope: Node) -> Node:
        """Gives the function or the file that holds all of a scope's definitions, with the parameters."""
        return next((node for node in self.marks.path(scope) if self.marks.of(node, "function")), self.marks.root)


def _may_mean(name: Occurrence, variable: Occurrence) -> bool:
    """Rules out members and other namespaces without resolving them, which would take the whole file."""
    if not name.is_certain or "callee" in name.role.match or name.has("fallback"):
        return True
    return not name.is_member and name.shares_namespace(variable)


def _is_overloaded(definitions: list[Occurrence]) -> bool:
    """One function has at most one prototype and one body."""
    are_forward = [name.has("forward") for name in definitions if name.has("overloads")]
    return len(are_forward) > len(set(are_forward))
