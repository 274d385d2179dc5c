"""Turns a changed signature, or a renamed parameter, into places at the function's calls and overrides."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from tree_sitter import Node

from ...syntax.changes import Change
from ...syntax.names.linker import Linker
from ...syntax.names.occurrences import Occurrence
from ...syntax.names.scopes import Binding
from ...syntax.snapshot import Snapshot
from ..plan import Place, SignatureChange, renamed_place
from ..project.files import Project
from .arguments import BLANK, Argument, new_arguments
from .callers import argument_list, callers_of
from .detection import parameters_at
from .lists import opening_for, with_items
from .parameters import Parameters, is_ambiguous, items_of, origins_of, parameter_list, parameters_of


def signature_places(change: SignatureChange, project: Project) -> list[Place]:
    """Gives none if the function's parameters are no longer those of the change."""
    home = project.file(change.file)
    if home is None or parameters_at(home, change.origin, change.name) != change.new:
        return []
    linker = Linker(project)
    function = linker.scopes(home) and home.name_at(change.origin)
    return _Carrier(change, function, project, linker).places() if function else []


def keyword_places(file: Snapshot, function: Occurrence, old: str, new: str, project: Project) -> Iterator[Place]:
    """Yields the keywords that pass a renamed parameter, and the parameter's namesakes in the overrides."""
    linker = Linker(project)
    linker.scopes(file)
    callers, names = callers_of(function, project, linker), list[Occurrence]()
    for override in callers.overrides:
        scopes, around = linker.scopes_of(override), _function_node(override)
        for parameter in parameters_of(override, scopes) or ():
            if parameter.kind == "receiver" or parameter.name != old:
                continue
            if parameter.definition is None or parameter.definition.is_member:
                continue
            if any(not name.is_member and "callee" not in name.role.match for name in scopes.named(new, around)):
                return  # The new name is taken there.
            if isinstance(binding := scopes.resolve(parameter.definition), Binding):
                names += scopes.references(binding)
    for called in callers.calls:
        listing, scopes = argument_list(called), linker.scopes_of(called)
        nodes = (scopes.marks.detail(item, "argument", "name") for item in (items_of(listing) if listing else ()))
        keywords = {scopes.text(node): scopes.at_node(node) for node in nodes if node is not None}
        if (keyword := keywords.get(old)) is not None and new not in keywords:
            names.append(keyword)
    for name in names:
        other = linker.file_of(name)
        yield renamed_place(project.name_of(other), other, name, new)


class _Carrier:
    def __init__(self, change: SignatureChange, function: Occurrence, project: Project, linker: Linker) -> None:
        self._change, self._function, self._project, self._linker = change, function, project, linker
        self._origins = origins_of(change.old, change.new)
        self._callers = callers_of(function, project, linker)
        self._changed: dict[Snapshot, list[Change]] = {}  # the calls so far, since one may be an argument of the next

    def places(self) -> list[Place]:
        visits: list[Place] = []
        calls = sorted(self._callers.calls, key=lambda called: called.start, reverse=True)
        for name in (*(self._callers.overrides if self._reaches_overrides else ()), *calls):
            file, listing = self._linker.file_of(name), parameter_list(name) or argument_list(name)
            if listing is None or listing.has_error or self._change.is_done(self._name(file), *file.extent(listing)):
                continue
            found = self._call(name, listing) if name in calls else self._override(name, listing)
            if isinstance(found, Place):
                visits.append(found)
            elif found is not None:
                inner = self._inside(file, found)
                self._changed[file] = [*(other for other in self._changed.get(file, ()) if other not in inner), found]
        return [*visits, *(place for file, changes in self._changed.items() for place in self._checked(file, changes))]

    @property
    def _reaches_overrides(self) -> bool:
        """An override may take optional parameters that its base and its siblings lack."""
        goal, pairs = self._linker.target(self._function), zip(self._change.new, self._origins, strict=True)
        kept = [origin for parameter, origin in pairs if origin is not None or not parameter.is_optional]
        is_override = isinstance(goal, Binding) and goal.first != self._function
        return not (is_override and kept == list(range(len(self._change.old))))

    def _call(self, called: Occurrence, listing: Node) -> Change | None:
        file, items = self._linker.file_of(called), items_of(listing)
        arguments = [self._argument(file, called, item) for item in items]
        old, new = (self._as_called(parameters, called) for parameters in (self._change.old, self._change.new))
        texts = new_arguments(arguments, old, new, file.language, lambda name: self._has_variable(called, name))
        written = [argument.text for argument in arguments]
        if texts in ("unrelated", written):
            return None
        # Arguments that read like the new parameters may have been changed already, or may be meant that way round.
        is_doubtful = written == [parameter.name for parameter in new] or self._function.is_marked("wrapped")
        if isinstance(texts, str) or is_doubtful:
            return self._visit(file, listing)
        if not (blanks := [text for text in texts if text.startswith(BLANK)]):
            return with_items(file, listing, items, texts) or self._visit(file, listing)
        if [text for text in texts if text not in blanks] != written:
            return self._visit(file, listing)
        opening = opening_for(file, listing, items, texts.index(blanks[0]))
        return Place(opening.start, opening.end, opening.text, self._name(file), "blank", blanks[0].removeprefix(BLANK))

    def _override(self, override: Occurrence, listing: Node) -> Change | None:
        file, scopes, change = self._linker.file_of(override), self._linker.scopes_of(override), self._change
        own = parameters_of(override, scopes) or ()
        if [parameter.name for parameter in own] == [parameter.name for parameter in change.new]:
            return None
        if [parameter.kind for parameter in own] != [parameter.kind for parameter in change.old]:
            is_unaffected = self._origins[: len(own)] == list(range(len(own))) and len(own) < len(change.old)
            return None if is_unaffected and not file.language.has_keyword_arguments else self._visit(file, listing)
        if is_ambiguous(change.old, change.new):
            return self._visit(file, listing)
        removed = (parameter.definition for at, parameter in enumerate(own) if at not in self._origins)
        bindings = (scopes.resolve(definition) for definition in removed if definition is not None)
        uses = (use for binding in bindings if isinstance(binding, Binding) for use in scopes.references(binding))
        if any(not use.is_definition and not self._is_passed_on(use) for use in uses):
            return self._visit(file, listing)
        pairs = list(zip(change.new, self._origins, strict=True))
        parameters = [parameter if origin is None else own[origin] for parameter, origin in pairs]
        is_mixed = len({parameter.definition is None for parameter in parameters}) > 1
        if is_mixed and file.language.has_implicit_interfaces:  # Go names all the parameters or none.
            return self._visit(file, listing)
        texts = [parameter.text for parameter in parameters]
        return with_items(file, listing, items_of(listing), texts) or self._visit(file, listing)

    def _is_passed_on(self, use: Occurrence) -> bool:
        """Tells whether a parameter is only handed to one of the calls, as to the base's method."""
        return "callee" in use.role.match or any(
            argument_list(called) in use.path[1:3] for called in self._callers.calls
        )

    def _argument(self, file: Snapshot, called: Occurrence, item: Node) -> Argument:
        start, end = file.extent(item)
        text = ""
        for inner in sorted(self._inside(file, Change(start, end, "")), key=lambda change: change.start):
            text, start = text + file.between(start, inner.start) + inner.text, inner.end
        text += file.between(start, end)
        if (mark := called.marks.first(item, "argument")) is None:
            return Argument(text)
        if (keyword := mark.detail("name")) is not None:
            return Argument(text, file.between(*file.extent(keyword)))
        return Argument(text, spread="keywords" if "keywords" in mark.labels else "positional")

    def _as_called(self, parameters: Parameters, called: Occurrence) -> Parameters:
        """Leaves out the receiver, unless the call passes it, as `Base.close(self)` does."""
        scopes, receiver = self._linker.scopes_of(called), called.role.detail("object")
        is_on_class = receiver is not None and scopes.members.class_meant_by(receiver) is not None
        is_constructed = self._linker.scopes_of(self._function).spelling(self._function) != scopes.spelling(called)
        takes_instance = bool(parameters) and parameters[0].name == "self"
        if is_on_class and takes_instance and not is_constructed:
            return parameters
        return tuple(parameter for parameter in parameters if parameter.kind != "receiver")

    def _has_variable(self, called: Occurrence, name: str) -> bool:
        if any(_function_node(override) in called.path for override in self._callers.overrides):
            return True  # The override gets that parameter too.
        binding = self._linker.scopes_of(called).visible_at(called, name)
        if binding is None or binding.first.is_import or binding.first.is_member:
            return False
        first = binding.first
        is_callable = first.named("function") or first.named("class") or parameter_list(first)
        return _always_precedes(first, called) and not is_callable

    def _inside(self, file: Snapshot, outer: Change) -> list[Change]:
        return [inner for inner in self._changed.get(file, ()) if outer.start <= inner.start and inner.end <= outer.end]

    def _checked(self, file: Snapshot, changes: Sequence[Change]) -> Iterator[Place]:
        """A change that would add a syntax error is left to the user."""
        is_broken = file.edit(*changes).adds_syntax_error(file)
        for change in changes:
            lines = "\n".join(file.lines[change.start[0] : change.end[0] + 1])
            place = Place.between(self._name(file), change.start[0], lines, "\n".join(change.new_lines(file.lines)))
            is_safe = not is_broken or not file.edit(change).adds_syntax_error(file)
            yield place if is_safe else replace(place, end=place.start, text="", kind="blank")

    def _visit(self, file: Snapshot, listing: Node) -> Place:
        inside = opening_for(file, listing, (), 0).start
        return Place(inside, inside, "", self._name(file), "blank")

    def _name(self, file: Snapshot) -> str:
        return self._project.name_of(file)


def _function_node(function: Occurrence) -> Node | None:
    listing = parameter_list(function)
    return listing and listing.parent


def _always_precedes(definition: Occurrence, called: Occurrence) -> bool:
    """The definition stands at the head of a body that has the call, or in a plain statement on a line above it."""
    own = [node for node in definition.path if node not in called.path]
    branch = [node for node in called.path if node not in definition.path][-1]
    if branch.parent is not None and branch == branch.parent.child_by_field_name("body"):
        return True
    is_conditional = any(node.child_by_field_name(field) for node in own for field in ("body", "consequence"))
    return own[-1].end_point.row < branch.start_point.row and not is_conditional
