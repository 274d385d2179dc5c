"""Finds the names on the rows that the user has just typed which nothing defines, and offers their imports."""

import re
from collections.abc import Iterable, Iterator

from ...languages.modules.system import WILDCARD
from ...syntax.names.linker import Linker
from ...syntax.names.occurrences import Occurrence
from ...syntax.names.scopes import Scopes
from ...syntax.parsing import is_reserved
from ...syntax.snapshot import Snapshot
from ...text import Point
from ..plan import MAX_LINE_CHARS, Place
from ..project.files import Project
from .candidates import Wanted, import_for
from .placement import placed

_NAME = re.compile(r"(?<![\w$])(?<![^.]\.)([^\W\d][\w$]*)(?:\.([^\W\d]\w*))?")
_MAX_NAMES = 8  # Each costs a search of the project.
_MIN_CHARS = 3  # A shorter word at the cursor is more likely the start of another.


def import_places(name: str, rows: Iterable[int], cursor: Point, project: Project) -> Iterator[Place]:
    file, linker = project.file(name), Linker(project)
    if file is None or file.language.modules is None or (scopes := linker.scopes(file)) is None:
        return
    if not file.language.modules.takes_imports(file.path, file.text):
        return
    missing = dict.fromkeys(wanted for row in rows for wanted in _missing_on(file, row, cursor, scopes, linker))
    for wanted in list(missing)[:_MAX_NAMES]:
        if (found := import_for(wanted, file, project, linker)) is None:
            continue
        first_use = next(use for use in scopes.named(wanted.name) if not use.is_member)
        change = placed(found, file, file.language.modules, first_use.start)
        if not file.edit(change).adds_syntax_error(file):
            title = file.language.modules.statement(found, file.text)
            yield Place(change.start, change.end, change.text, name, "import", title.rstrip(";"))


def is_being_typed(file: Snapshot, start: Point, end: Point, cursor: Point) -> bool:
    """Tells whether the word ends at the cursor, and may well be the start of a longer one."""
    word, rest = file.between(start, end), file.lines[end[0]][end[1] :]
    if cursor != end or rest.startswith((".", "(", "[", "<")):
        return False
    longer = rf"(?<![\w$]){re.escape(word)}[\w$]"
    return len(word) < _MIN_CHARS or bool(re.search(longer, f"{file.text} {file.language.builtins}"))


def _missing_on(file: Snapshot, row: int, cursor: Point, scopes: Scopes, linker: Linker) -> Iterator[Wanted]:
    line, language = file.lines[row] if row < len(file.lines) else "", file.language
    for found in _NAME.finditer(line) if len(line) <= MAX_LINE_CHARS else ():
        word, start, end = found[1], (row, found.start()), (row, found.end(1))
        if word in language.builtins.split() or is_reserved(language, word):
            continue
        is_listed = row > 0 and file.lines[row - 1].rstrip().endswith((",", "(", "["))
        if line.strip() == word and cursor == end and not is_listed:  # It may be about to be assigned.
            continue
        name, following = file.name_at(start), line[found.end(1) :]
        if name and _is_undefined(name, following, scopes, linker) and not is_being_typed(file, start, end, cursor):
            uses = [use for use in scopes.named(word) if not use.is_member]
            is_type = all(use.role.labels == {"type"} for use in uses)
            yield Wanted(word, found[2] or "", following.startswith("."), is_type)


def _is_undefined(name: Occurrence, following: str, scopes: Scopes, linker: Linker) -> bool:
    file, word = linker.file_of(name), scopes.spelling(name)
    if name.role.kind != "reference" or name.is_member or name.is_import or "callee" in name.role.match:
        return False
    if not name.role.labels & {"value", "type"} or name.has("documents"):
        return False
    for site in file.interface.imports:
        is_wildcard = (site.what.imported == WILDCARD and not site.is_reexport) or site.what.alias == "."
        if is_wildcard or (site.name == word and file.language.package_clause):
            return False
    if file.language.package_clause and linker.offered_by(file, word) is not None:
        return False
    if name.is_certain:
        return scopes.resolve(name) == "free"
    # The line does not parse yet, so the name may be a parameter or a target that the parser has not recognised.
    others = [other for other in scopes.named(word) if other != name and not other.is_member]
    is_used_only = all(other.is_certain and not other.is_definition for other in others)
    before = file.lines[name.node.start_point.row][: file.span(name)[0][1]]
    return is_used_only and (following[:1] == "." or (following[:1] == "(" and not re.search(r"\w\s+$", before)))
