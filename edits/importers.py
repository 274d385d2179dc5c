"""Finds the uses of a file's name in another open file, where an import or the package makes them certain."""

import re

from ..syntax.names.occurrences import Occurrence
from ..syntax.names.scopes import Binding, Scopes
from ..syntax.snapshot import Snapshot
from .plan import Rename


def uses_in(other: Snapshot, home: Snapshot, definition: Occurrence, rename: Rename) -> list[Occurrence]:
    """Gives nothing if the new name would be hidden at one of the uses, or would hide something else."""
    is_related = other.language.family_name == home.language.family_name
    if not is_related or rename.old not in other.text or (scopes := other.scopes) is None:
        return []
    names = scopes.named(rename.old)
    uses = [name for name in names if _means(name, scopes, other, home, definition)]
    if not uses or not all(name.is_certain for name in names):
        return []
    after = scopes.respelled(dict.fromkeys(uses, rename.new))
    for name in (*uses, *scopes.named(rename.new)):
        was, now = scopes.resolve(name), after.resolve(name)
        if was != now or (isinstance(was, Binding) and isinstance(now, Binding) and was.definitions != now.definitions):
            return []
    return uses


def _means(name: Occurrence, scopes: Scopes, other: Snapshot, home: Snapshot, definition: Occurrence) -> bool:
    is_same_package = _is_same_package(other, home)
    if definition.is_member:
        owner = home.scopes.members.class_name_of(definition) if home.scopes and is_same_package else ""
        is_defined_here = isinstance(scopes.resolve(name), Binding)
        return bool(owner) and name.is_member and not is_defined_here and scopes.members.class_name_of(name) == owner
    if name.is_member:  # as in `util.load`
        receiver = name.role.detail("object")
        module = receiver and scopes.at(receiver.start_byte)
        imported = _import_of(module, scopes) if module and module.node == receiver else None
        return imported is not None and _is_home(_module(imported, scopes, is_whole=True), other, home)
    if (imported := name if name.is_import else _import_of(name, scopes)) is not None:
        original = imported.role.detail("imported")
        is_same_name = original is not None and original.byte_range == imported.node.byte_range
        return is_same_name and _is_home(_module(imported, scopes, is_whole=False), other, home)
    return is_same_package and name.shares_namespace(definition) and scopes.resolve(name) == "free"


def _is_same_package(other: Snapshot, home: Snapshot) -> bool:
    if not (pattern := home.language.package_clause) or other.path.parent != home.path.parent:
        return False
    ours, theirs = (re.search(pattern, file.text) for file in (home, other))
    return ours is not None and theirs is not None and ours[0] == theirs[0]


def _import_of(name: Occurrence, scopes: Scopes) -> Occurrence | None:
    binding = scopes.resolve(name)
    is_imported = isinstance(binding, Binding) and len(binding.definitions) == 1 and binding.first.is_import
    return binding.first if isinstance(binding, Binding) and is_imported else None


def _module(imported: Occurrence, scopes: Scopes, *, is_whole: bool) -> str:
    """Names the module that an import takes from, or with `is_whole` the one that it stands for."""
    parts = [imported.role.detail("module"), imported.role.detail("imported") if is_whole else None]
    return "/".join(scopes.text(part) for part in parts if part is not None)


def _is_home(module: str, other: Snapshot, home: Snapshot) -> bool:
    if not module or (modules := other.language.modules) is None:
        return False
    return (
        next((path for path in modules(module, other.path) if path == home.path or path.is_file()), None) == home.path
    )
