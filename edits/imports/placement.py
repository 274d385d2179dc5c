"""Puts an import among a file's others: into a statement for the same module, or on a line in its sorted place."""

import re
from collections import defaultdict
from collections.abc import Sequence

from tree_sitter import Node

from ...languages.modules.system import DEFAULT, WILDCARD, Import, ModuleSystem
from ...syntax.changes import Change
from ...syntax.imports import ImportSite
from ...syntax.lexer import indent_of
from ...syntax.snapshot import Snapshot
from ..signatures.lists import separator

_FILE_DIRECTIVE = re.compile(
    r"^\ufeff?#!|coding[:=]|@ts-(?:no)?check|@flow|@jsx|<reference |eslint-disable(?!-)"
    r"|# *(?:flake8|mypy|pylint|pyright|ruff):"
)
_LINE_DIRECTIVE = re.compile(r"\s*//.*(?:@ts-ignore|@ts-expect-error|-next-line)")


def placed(wanted: Import, file: Snapshot, modules: ModuleSystem, first_use: int) -> Change:
    """`first_use` is the name's byte offset. Code between two blocks of imports may prepare for the later one."""
    blocks = _blocks(file, first_use)
    alike = (block for block in blocks if any(site.what.module == wanted.module for site in block))
    sites = next(alike, blocks[-1] if blocks else [])
    same = [site for site in sites if _is_named(site.what) and site.what.module == wanted.module]
    same = [site for site in same if site.what.is_type == wanted.is_type]
    # Several statements for one module are a style of their own.
    if _is_named(wanted) and len({site.statement for site in same}) == 1 and not _is_commented(same[-1], file):
        return _into_list(wanted, same, file)
    return _beside(wanted, sites, file, modules) if sites else _as_first(wanted, file, modules)


def _is_named(what: Import) -> bool:
    return what.imported not in ("", DEFAULT, WILDCARD)


def _blocks(file: Snapshot, stop: int) -> list[list[ImportSite]]:
    """Lists the runs of imports that begin above this byte offset."""
    by_statement: dict[Node, list[ImportSite]] = defaultdict(list)
    blocks: list[list[ImportSite]] = [[]]
    for site in file.interface.imports:
        by_statement[site.statement] += [] if site.is_reexport else [site]
    for node in file.tree.root_node.named_children if file.tree else ():
        if node.end_byte > stop:
            break
        if node in by_statement:
            blocks[-1] += by_statement[node]
        elif not node.is_extra and blocks[-1]:
            blocks.append([])
    return [block for block in blocks if block]


def _is_commented(site: ImportSite, file: Snapshot) -> bool:
    """A name that is added after this one would take over a comment on its line."""
    row, column = file.extent(site.item)[1]
    is_alone = not file.lines[row][: file.extent(site.item)[0][1]].strip()
    return is_alone and bool(file.lines[row][column:].strip(", "))


def _into_list(wanted: Import, sites: Sequence[ImportSite], file: Snapshot) -> Change:
    names = [site.what.imported for site in sites]
    key = str.casefold if names == sorted(names, key=str.casefold) != sorted(names, key=_by_kind) else _by_kind
    following = next((site for site in sites if key(site.what.imported) > key(wanted.imported)), None)
    neighbour = (following or sites[-1]).item
    (start, end), gap = file.extent(neighbour), separator(file, neighbour)
    # In `import { type A }`, each item says that it is a type.
    text = "type " * file.between(start, end).startswith("type ") * wanted.is_type + wanted.item
    return Change(start, start, text + gap) if following else Change(end, end, gap + text)


def _by_kind(name: str) -> str:
    """Sorts constants first, then classes, and then the rest, as isort does."""
    return f"{0 if name.isupper() and len(name) > 1 else 1 if name[:1].isupper() else 2}{name.casefold()}"


def _beside(wanted: Import, sites: Sequence[ImportSite], file: Snapshot, modules: ModuleSystem) -> Change:
    group, key = modules.order(wanted, file.path)
    orders = [modules.order(site.what, file.path) for site in sites]
    peers = [at for at, order in enumerate(orders) if order[0] == group]
    later = [at for at in peers or range(len(sites)) if orders[at] > (group, key)]
    site = sites[later[0] if later else peers[-1] if peers else -1]
    start, end = file.extent(site.item if site.is_listed else site.statement)
    indent = indent_of(file.lines[start[0]])
    statement = modules.statement(wanted, file.between(start, end))
    line_ends = "\n\n" if modules.separates_groups and not peers else "\n"
    if file.lines[start[0]][: start[1]].strip("\ufeff \t") or file.lines[end[0]][end[1] :].strip().startswith(")"):
        return Change(start, start, f"{statement}; ")  # It shares its line with other code.
    if later:
        while start[0] and _LINE_DIRECTIVE.match(file.lines[start[0] - 1]):
            start = start[0] - 1, len(indent_of(file.lines[start[0] - 1]))
        return Change(start, start, statement + line_ends + indent)
    line_end = end[0], len(file.lines[end[0]])
    return Change(line_end, line_end, line_ends + indent + statement)


def _as_first(wanted: Import, file: Snapshot, modules: ModuleSystem) -> Change:
    """It goes below a licence and a docstring, but above a comment that belongs to the first statement."""
    statement, last_row = modules.statement(wanted, file.text), None
    for node in file.tree.root_node.named_children if file.tree else ():
        row = node.end_point.row
        if node not in file.interface.preamble and not node.is_extra:
            break
        is_directive = _FILE_DIRECTIVE.search(file.lines[row])
        if not node.is_extra or is_directive or not "".join(file.lines[row + 1 : row + 2]).strip():
            last_row = row
    if last_row is None:
        start = 0, int(file.lines[0].startswith("\ufeff"))
        return Change(start, start, statement + "\n" * (1 + bool(file.lines[0].strip())))
    end = last_row, len(file.lines[last_row])
    return Change(end, end, f"\n\n{statement}" + "\n" * bool("".join(file.lines[last_row + 1 : last_row + 2]).strip()))
