#!/usr/bin/env python3
"""Types renames and changed signatures into real Neovim, finishes them with Tab alone, and asks the project's checker.

The other language server says which definitions can be refactored, and where. `make editors oracles` installs it all.
"""

import argparse
import random
import re
import shutil
import tempfile
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import cycle, islice
from pathlib import Path
from urllib.parse import unquote

from neovim_session import PROJECTS, Session, copy_project, errors_with, session, source_files

from foretype.edits.signatures.callers import argument_list
from foretype.edits.signatures.parameters import Parameter, items_of, parameter_list, parameters_of
from foretype.languages.registry import language_of
from foretype.syntax.changes import Change, differences
from foretype.syntax.names.occurrences import Occurrence
from foretype.syntax.snapshot import Snapshot
from foretype.text import Point

REST_S = 0.5  # between arriving at a name and changing it
PATIENCE_S = 2.5  # for the first offer
_MAX_TABS = 600
_ADDED = {"python": "zorkmid: int", "typescript": "zorkmid: number", "go": "zorkmid int"}

Rows = dict[Path, set[int]]


@dataclass(frozen=True)
class Case:
    kind: str
    name: str
    path: Path
    change: Change
    allowed: Rows  # An offer on any other row is harmful.


@dataclass
class Tally:
    cases: int = 0
    finished: int = 0  # The checker found no new error.
    tabs: int = 0
    harmful: list[str] = field(default_factory=list)
    unfinished: list[str] = field(default_factory=list)


def places_of(found: list[dict] | None) -> list[tuple[Path, Point]]:
    starts = (
        (one.get("uri") or one["targetUri"], (one.get("range") or one["targetSelectionRange"])["start"])
        for one in found or ()
    )
    return [(Path(unquote(uri.removeprefix("file://"))), (start["line"], start["character"])) for uri, start in starts]


def renamed_by_server(editor: Session, point: Point, new: str) -> list[tuple[Path, Point]]:
    edit = editor.ask("rename", point, newName=new) or {}
    by_uri = {one["textDocument"]["uri"]: one["edits"] for one in edit.get("documentChanges", ()) if "edits" in one}
    changes = (by_uri or edit.get("changes") or {}).items()
    return places_of([{"uri": uri, "range": one["range"]} for uri, edits in changes for one in edits])


def definitions(files: list[Snapshot], rng: random.Random) -> list[tuple[Snapshot, Occurrence]]:
    """Lists the top-level names and the members whose word is in another file too."""
    words = Counter(word for file in files for word in set(re.findall(r"\w+", file.text)))
    found = []
    for file in (file for file in files if "go:build" not in file.text):
        for name in file.scopes.definitions():
            text = file.scopes.spelling(name)
            is_shared = (name.is_member or name.owner == file.scopes.marks.root) and not name.is_import
            if is_shared and words[text] > 1 and not re.fullmatch(r"__\w+__|_|constructor", text):
                found.append((file, name))
    rng.shuffle(found)
    return found


def is_first(file: Snapshot, name: Occurrence) -> bool:
    binding = file.scopes.resolve(name)
    return not isinstance(binding, str) and binding.definitions[0] == name


def rename_case(editor: Session, file: Snapshot, name: Occurrence) -> Case | None:
    """Takes a definition that the other server itself would rename, in more than one file."""
    (start, end), old = file.span(name), file.scopes.spelling(name)
    new = "Zorkmid" if old[0].isupper() else "zorkmid"
    editor.open(file.path)
    references = places_of(editor.ask("references", start, context={"includeDeclaration": True}))
    if len({path for path, _ in references}) < 2 or not (renamed := renamed_by_server(editor, start, new)):
        return None
    allowed = defaultdict(set)
    for path, (row, _) in references + renamed + related(editor, file, name):
        allowed[path].add(row)
    is_own = all(path.is_relative_to(editor.root) for path, _ in references + renamed)
    return Case("rename", old, file.path, Change(start, end, new), allowed) if is_own else None


def related(editor: Session, file: Snapshot, name: Occurrence) -> list[tuple[Path, Point]]:
    is_method = name.is_member and parameter_list(name) is not None and file.language.has_implicit_interfaces
    return places_of(editor.ask("implementation", file.span(name)[0])) if is_method else []


def parameters_change(kind: str, file: Snapshot, name: Occurrence) -> Change | None:
    listing, parameters = parameter_list(name), parameters_of(name, file.scopes) or ()
    items = items_of(listing)
    if len(items) != len(parameters) or any(
        parameter.definition is None for parameter in parameters if parameter.kind != "separator"
    ):
        return None
    plain = [at for at, one in enumerate(parameters) if one.kind in ("either", "positional") and not one.is_optional]
    spans = [file.extent(item) for item in items]

    def is_unused(parameter: Parameter) -> bool:
        return len(file.scopes.references(file.scopes.resolve(parameter.definition))) == 1

    if kind == "add" and plain:
        return Change(spans[plain[-1]][1], spans[plain[-1]][1], f", {_ADDED[file.language.name]}")
    if kind == "reorder" and len(plain) > 1:
        first, second = spans[plain[0]], spans[plain[1]]
        return Change(
            first[0], second[1], file.between(*second) + file.between(first[1], second[0]) + file.between(*first)
        )
    if kind == "remove" and (unused := [at for at in plain if at and is_unused(parameters[at])]):
        return Change(spans[unused[0] - 1][1], spans[unused[0]][1], "")
    if kind == "rename parameter" and (
        named := [one for one in parameters if one.kind in ("either", "keyword", "positional")]
    ):
        return Change(*file.span(named[-1].definition), "zorkmid")
    return None


def signature_case(kind: str, editor: Session, file: Snapshot, name: Occurrence) -> Case | None:
    """Takes a function that another file calls, and that is not passed around as a value."""
    if parameter_list(name) is None or (change := parameters_change(kind, file, name)) is None:
        return None
    editor.open(file.path)
    references = places_of(editor.ask("references", file.span(name)[0], context={"includeDeclaration": True}))
    allowed, callers, text = defaultdict(set), set(), file.scopes.spelling(name)
    for path, point in references + related(editor, file, name):
        if not path.is_relative_to(editor.root):
            return None
        other = Snapshot(language_of("", path.name), path.read_text().split("\n"))
        if (use := other.name_at(point)) is None or use.is_import or "export" in use.path[1].type:
            continue
        listing = argument_list(use) or parameter_list(use)
        is_overload = path == file.path and use.start != name.start and use.is_definition and not use.is_member
        if listing is None or is_overload:
            return None
        if kind == "remove" and parameter_list(use) and parameters_change(kind, other, use) is None:
            return None  # An override uses the parameter, so only a person can remove it.
        first_row = min(point[0], listing.parent.start_point.row) - 12 * (kind == "rename parameter")  # its doc comment
        allowed[path].update(range(first_row, listing.parent.end_point.row + 1))
        callers.update([path] if argument_list(use) else [])
    is_possible = callers - {file.path} and (
        not name.is_member or renamed_by_server(editor, file.span(name)[0], f"{text}2")
    )
    return Case(kind, text, file.path, change, allowed) if is_possible else None


def fill_blank(editor: Session, value: str) -> None:
    """Writes the argument that only the user can supply."""
    line, column = editor.nvim.current.line, editor.nvim.current.window.cursor[1]
    before, after = line[:column].rstrip(), line[column:]
    if before.endswith("("):
        editor.type(value if after.startswith(")") else f"{value}, ")
    else:
        editor.type(f"{value}," if not before else value if before.endswith(",") else f", {value}")


def play(editor: Session, case: Case) -> int:
    """Types the change, and presses Tab for as long as a plan shows. Gives the number of Tabs."""
    editor.open(case.path)
    editor.go_to(case.change.start)
    time.sleep(REST_S)
    editor.keys("i")
    editor.nvim.current.buffer.api.set_text(*case.change.start, *case.change.end, [""])
    editor.type(case.change.text)
    tabs = 0
    while tabs < _MAX_TABS and (hint := editor.hint(1.2 if tabs else PATIENCE_S)):
        editor.keys("<Tab>")
        tabs += 1
        if blank := re.search(r"to write zorkmid(=?)", hint):
            fill_blank(editor, "zorkmid=0" if blank[1] else "0")
    return tabs


def harm_in(case: Case, changed: dict[Path, str], root: Path) -> Iterator[str]:
    for path, text in changed.items():
        old, new = (root / path).read_text().rstrip().split("\n"), text.rstrip().split("\n")
        pairs = [(range(at, at + 1),) * 2 for at in range(len(old)) if len(old) == len(new) and old[at] != new[at]]
        for rows, new_rows in pairs or differences(old, new):
            if not set(rows or [rows.start]) <= case.allowed.get(root / path, set()):
                yield f"{case.kind} {case.name}: {path}:{rows.start + 1} {new[new_rows.start].strip()}"


def measure(project: str, renames: int, signatures: int, seed: int) -> dict[str, Tally]:
    language, tallies = PROJECTS[project][0], defaultdict(Tally)
    with tempfile.TemporaryDirectory() as scratch:
        root, copy = Path(scratch, "project"), Path(scratch, "checked")
        copy_project(project, root)
        shutil.copytree(root, copy)
        known = errors_with({}, copy, language)
        checked: dict[frozenset[tuple[Path, str]], list[str]] = {}
        pool = definitions(source_files(root, language), random.Random(seed))

        def found(make: Callable[..., Case | None], *first: object) -> Iterator[Case]:
            return filter(None, (make(*first, file, name) for file, name in pool if is_first(file, name)))

        def score(editor: Session, case: Case, tally: Tally) -> None:
            tally.cases, tally.tabs = tally.cases + 1, tally.tabs + play(editor, case)
            changed = editor.changed()
            tally.harmful += harm_in(case, changed, root)
            if (key := frozenset(changed.items())) not in checked:  # An error that it had may now show the new name.
                errors = errors_with(changed, copy, language)
                respelled = Counter((file, re.sub("(?i)zorkmid", case.name, text)) for file, text in errors.elements())
                checked[key] = [": ".join(error) for error in min(errors - known, respelled - known, key=len)]
            tally.finished += not checked[key]
            tally.unfinished += [f"{case.kind} {case.name} in {case.path.name}: {error}" for error in checked[key][:2]]

        with session(root, language) as editor:
            cases = list(islice(found(rename_case, editor), renames))
            kinds = [found(signature_case, kind, editor) for kind in ("reorder", "add", "remove", "rename parameter")]
            changes = filter(None, (next(kind, None) for kind in islice(cycle(kinds), 4 * signatures)))
            for case in [*cases, *islice(changes, signatures)]:
                score(editor, case, tallies["Renames" if case.kind == "rename" else "Signatures"])
        with session(root, None) as editor:
            editor.open(pool[0][0].path)
            time.sleep(2)  # for the index
            for case in cases:
                score(editor, case, tallies["Renames with no other server"])
    return tallies


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--projects", nargs="+", choices=PROJECTS, default=list(PROJECTS)[3:])
    parser.add_argument("--renames", type=int, default=20, help="in each project")
    parser.add_argument("--signatures", type=int, default=10, help="in each project")
    parser.add_argument("--seed", type=int, default=0)
    options, notes = parser.parse_args(), []
    print(f"| Project | Refactor | Cases | With no new error | Harmful offers | Tabs |\n{'|---' * 6}|")
    for project in options.projects:
        for kind, tally in measure(project, options.renames, options.signatures, options.seed).items():
            print(
                f"| {project} | {kind} | {tally.cases} | {tally.finished} | {len(tally.harmful)} | {tally.tabs} |",
                flush=True,
            )
            notes += [f"Harmful, {kind}: {line}" for line in tally.harmful]
            notes += [f"Unfinished, {kind}: {line}" for line in tally.unfinished]
    print(*notes, sep="\n")


if __name__ == "__main__":
    main()
