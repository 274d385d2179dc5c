"""Finds the definitions of what is at the cursor: the open call, the name being typed, and the code under test."""

import re
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice
from pathlib import Path

from .definitions import Definition
from .project import Project, module_being_imported
from .resolver import Resolver
from .snippets import origins

_MAX_DEFINITIONS = 3
_MAX_DEFINERS = 3  # If more files than this define a name, they tell little about the one at the cursor.
_VISIBLE_ROWS = 20  # A definition this close above the cursor is surely in the prompt.
_SHOWN_LINES = 8

_STRING = re.compile(r"""(["'`])(?:\\.|(?!\1)[^\\\n])*+\1""")
_TYPED_NAME = re.compile(r"(\.|->|::)?(\w*)\Z")
_TEST_FILE = re.compile(r"(?:test_(\w+)|(\w+?)(?:_test|_spec|Tests?)|([\w-]+)\.(?:test|spec))\.\w+")
_TEST_NAME = re.compile(r"""\b(?:[tT]est_?(\w+) ?\(|(?:describe|it|test) ?\(?["'`]([^"'`\n]+))""")

_Found = tuple[Path, str]


def definitions_at_cursor(project: Project) -> list[_Found]:
    if (module := module_being_imported(project.own, (project.row, project.column))) is not None:
        return _importable(project, module)
    return list(dict.fromkeys(chain(_called(project), _being_typed(project))))


def _called(project: Project) -> Iterator[_Found]:
    open_calls: list[str] = []
    for name, bracket in re.findall(r"(\w*)([(){}])|\w+", _STRING.sub('""', project.before)):
        if bracket in ("(", "{"):
            open_calls.append(name if bracket == "(" else "")
        elif bracket and open_calls:
            open_calls.pop()
    if open_calls and (name := open_calls[-1]):
        files = project.index.files_defining(name, project.language, _MAX_DEFINERS + 1)
        yield from islice(_matching(project, files, name.__eq__), 1)


def _being_typed(project: Project) -> Iterator[_Found]:
    mark, start = _TYPED_NAME.findall(project.head)[0]
    if len(start) >= (2 if mark else 4):
        files = project.index.files_defining(start, project.language, _MAX_DEFINERS + 1, is_prefix=True)
        yield from islice(_matching(project, files, lambda name: name.startswith(start)), _MAX_DEFINITIONS)


def _matching(project: Project, definers: list[Path], is_wanted: Callable[[str], bool]) -> Iterator[_Found]:
    """Looks in the files that the cursor can see first, and then in those that the index has found."""
    imported = project.imported_files

    def files() -> Iterable[Path]:
        yield from (project.own.path, *imported, *project.companions)
        for path, names in imported.items():
            yield from (origin for origin, _ in origins(project, path, frozenset(filter(is_wanted, names))))
        yield from (one for one in definers if len(definers) <= _MAX_DEFINERS or one.parent == project.own.path.parent)

    for path in files():
        for definition in project.definitions(path):
            if any(map(is_wanted, definition.names)) and not _is_visible(project, path, definition):
                yield path, "\n".join(definition.text.split("\n")[:_SHOWN_LINES])


def _is_visible(project: Project, path: Path, definition: Definition) -> bool:
    return path == project.own.path and 0 <= project.row - definition.rows.start <= _VISIBLE_ROWS


def _importable(project: Project, module: str) -> list[_Found]:
    """Lists what the module offers that begins as the typed name does. Names that this file uses come first."""
    start, found = _TYPED_NAME.findall(project.head)[0][1], dict[Path, list[tuple[bool, str]]]()
    for path in project.module_files(module, project.own.path):
        members = Resolver(project, project.language.names).module_members(path) if project.language.names else None
        names = frozenset(name for name in members or () if name.startswith(start))
        for origin, wanted in [(path, None), *islice(origins(project, path, names), 20)]:
            for one in project.definitions(origin):
                name = min(one.names)
                if not one.is_member and (wanted in one.names or (wanted is None and name.startswith(start))):
                    header = next((line for line in one.text.split("\n") if name in line), name)
                    found.setdefault(origin, []).append((name not in project.own.text, header))
    ranked = sorted(((sorted(headers, key=lambda one: one[0]), path) for path, headers in found.items()))
    return [(path, "\n".join(header for _, header in headers)) for headers, path in ranked[:_MAX_DEFINITIONS]]


def code_under_test(project: Project) -> Iterator[_Found]:
    """In `test_parse_header` in `test_http.py`, this gives `parse_header` from `http.py`, with its body."""
    file, tests = _TEST_FILE.fullmatch(project.own.path.name), _TEST_NAME.findall(project.before)
    if file is None or not tests:
        return
    title = _squeezed("".join(tests[-1]))
    subjects = project.index.files_named(next(filter(None, file.groups())), project.language, _MAX_DEFINERS)
    named = (
        (len(name), path, one.rows.start, one.rows.stop)
        for path in subjects
        for one in project.definitions(path)
        for name in map(_squeezed, one.names)
        if len(name) > 3 and name in title
    )
    if (best := max(named, default=None)) is not None:
        _, path, start, stop = best
        yield path, "\n".join((project.read(path) or "").split("\n")[start:stop][:_SHOWN_LINES])


def _squeezed(name: str) -> str:
    return re.sub(r"[\W_]", "", name).lower()
