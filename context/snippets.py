"""Chooses the snippets for the top of the prompt, which seldom change: imported definitions and recent edits."""

from collections.abc import Iterator
from itertools import chain, islice, zip_longest
from pathlib import Path

from ..protocol import ContextSnippet
from .exclusions import is_shareable
from .project import Project
from .resolver import Resolver
from .staged_changes import staged_snippets

_TOTAL_CHARS = 6000  # The server keeps as much of this as fits in its share of the window.
_MAX_PER_KIND = 4
_PROMPT_ROWS = 150  # the rows above the cursor that are probably in the prompt already


def choose_snippets(project: Project) -> list[ContextSnippet]:
    """Gives the most useful snippets first, skipping any that mostly repeats the prompt or an earlier snippet."""
    if project.language.is_commit_message:
        return staged_snippets(project)
    kinds = (_definitions(project), _edits(project))
    seen = {line.strip() for line in project.own.lines[max(0, project.row - _PROMPT_ROWS) : project.row + 20]}
    chosen, room = [], _TOTAL_CHARS
    # The kinds take turns, so that a small budget has some of each.
    for path, text in filter(None, chain.from_iterable(zip_longest(*(islice(kind, _MAX_PER_KIND) for kind in kinds)))):
        snippet = project.snippet(path, text)
        code_lines = {line.strip() for line in snippet.text.splitlines() if any(map(str.isalnum, line))}
        if 2 * len(code_lines - seen) > len(code_lines) and len(snippet.text) <= room:
            seen, room = seen | code_lines, room - len(snippet.text)
            chosen.append(snippet)
    return chosen


def origins(project: Project, path: Path, names: frozenset[str]) -> Iterator[tuple[Path, str]]:
    """Yields the file and the original name for each of the names that `path` only re-exports."""
    if (rules := project.language.names) is not None:
        resolver, defined = Resolver(project, rules), {name for one in project.definitions(path) for name in one.names}
        symbols = (resolver.find(path, name) for name in sorted(names - defined))
        yield from ((symbol.path, symbol.name) for symbol in symbols if symbol and symbol.name)


def _definitions(project: Project) -> Iterator[tuple[Path, str]]:
    """Yields a snippet for each imported file. Names used near the cursor come first, then those imported by name."""
    near, found = project.near, []
    wanted = dict.fromkeys(project.companions, near | {"_"}) | project.imported_files
    for exporter, names in project.imported_files.items():
        for path, name in origins(project, exporter, names):
            wanted[path] = wanted.get(path, frozenset()) | {name}
    for path, names in wanted.items():
        defined = (one for one in project.definitions(path) if not one.is_member)
        listed = [one for one in defined if (one.names & names if names else any(name[0] != "_" for name in one.names))]
        listed.sort(key=lambda one: near.isdisjoint(one.names))
        if listed:
            found.append((near.isdisjoint(listed[0].names), not names, path, "\n".join(one.text for one in listed)))
    yield from (entry[2:] for entry in sorted(found))


def _edits(project: Project) -> Iterator[tuple[Path, str]]:
    own, row = project.own, project.row
    for source, at in project.edits:
        is_in_prompt = source is own and row - _PROMPT_ROWS < at < row + 20
        if not is_in_prompt and (source is own or (project.read(source.path) and is_shareable(source.text))):
            yield source.path, "\n".join(source.lines[max(0, at - 3) : at + 4])
