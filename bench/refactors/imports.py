#!/usr/bin/env python3
"""Deletes an import from a real file in real Neovim, types the name again, and takes what Tab offers.

An import is right if it is the one that was deleted, or if the other language server finds the same definition by it.
"""

import argparse
import random
import re
import tempfile
from collections import defaultdict
from pathlib import Path

from neovim_session import PROJECTS, Session, copy_project, session, source_files

from foretype.syntax.changes import Change
from foretype.syntax.imports import ImportSite
from foretype.syntax.snapshot import Snapshot
from foretype.text import Point

PATIENCE_S = 3


def without(file: Snapshot, site: ImportSite) -> Snapshot:
    siblings = [other.item for other in file.interface.imports if other.statement == site.statement]
    if site.is_listed or len(siblings) == 1:
        start, end = file.extent(site.item if site.is_listed else site.statement)
        return file.edit(Change((start[0], 0), (end[0] + 1, 0), ""))
    at, (start, end) = siblings.index(site.item), file.extent(site.item)
    return file.edit(
        Change(file.extent(siblings[at - 1])[1], end, "") if at else Change(start, file.extent(siblings[1])[0], "")
    )


def use_of(file: Snapshot, name: str) -> Point | None:
    uses = (
        use for use in file.scopes.named(name) if use.role.kind == "reference" and not (use.is_member or use.is_import)
    )
    points = (file.span(use)[0] for use in uses if "callee" not in use.role.match)
    return next((point for point in points if not file.is_in_text((point[0], point[1] + 1))), None)


def definition(editor: Session, point: Point) -> set[tuple[str, int]]:
    found = editor.ask("definition", point) or []
    return {
        (one.get("uri") or one["targetUri"], (one.get("range") or one["targetRange"])["start"]["line"]) for one in found
    }


def outcome(editor: Session, file: Snapshot, site: ImportSite, has_server: bool) -> tuple[str, str]:
    editor.open(file.path)
    meant = has_server and definition(editor, use_of(file, site.name))
    broken = without(file, site)
    editor.nvim.current.buffer[:] = list(broken.lines[:-1])
    editor.go_to(point := use_of(broken, site.name))
    editor.keys(f"{len(site.name)}s")
    editor.type(site.name)
    if not editor.hint(PATIENCE_S).startswith("Tab adds"):
        return "Not offered", ""
    editor.keys("<Tab>")
    fixed = Snapshot(file.language, [*editor.nvim.current.buffer[:], ""], file.path)
    added = [other.what for other in fixed.interface.imports if other.name == site.name]
    cursor = editor.nvim.current.window.cursor
    has_stayed = cursor == (point[0] + 1 + len(fixed.lines) - len(broken.lines), point[1] + len(site.name))
    if len(added) != 1 or not has_stayed or fixed.adds_syntax_error(broken):
        return "Wrong", f"{added} at {cursor}"
    if (added[0].module, added[0].imported) == (site.what.module, site.what.imported):
        return "Right", ""
    is_same = meant and meant == definition(editor, use_of(fixed, site.name))
    return "Right, by another module" if is_same else "Wrong", str(added[0])


def measure(project: str, count: int, seed: int, has_server: bool = True) -> dict[str, list[str]]:
    language, outcomes = PROJECTS[project][0], defaultdict(list)
    with tempfile.TemporaryDirectory() as scratch:
        copy_project(project, root := Path(scratch, "project"))
        files = [file for file in source_files(root, language) if "go:build" not in file.text]
        sites = [(file, site) for file in files for site in file.interface.imports if site.is_top_level]
        random.Random(seed).shuffle(sites)
        used = ((file, site) for file, site in sites if re.fullmatch(r"\w+", site.name) and use_of(file, site.name))
        with session(root, language if has_server else None) as editor:
            for _, (file, site) in zip(range(count), used, strict=False):
                verdict, detail = outcome(editor, file, site, has_server)
                outcomes[verdict].append(f"{file.path.relative_to(root)}: {site.what} {detail}")
    return outcomes


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--projects", nargs="+", choices=PROJECTS, default=list(PROJECTS)[3:])
    parser.add_argument("--count", type=int, default=100, help="in all")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument(
        "--alone", action="store_true", help="with no other language server, so only the same import is right"
    )
    options = parser.parse_args()
    for at, project in enumerate(options.projects):
        outcomes = measure(
            project, len(range(at, options.count, len(options.projects))), options.seed, not options.alone
        )
        print(project, {verdict: len(cases) for verdict, cases in outcomes.items()}, flush=True)
        for verdict, cases in outcomes.items():
            print(*(f"  {verdict}: {case}\n" for case in cases if verdict != "Right"), sep="", end="")


if __name__ == "__main__":
    main()
