"""Lets a local variable in a long file be renamed by parsing only the top-level statement that holds it.

An incremental parse is not enough for that. With some grammars, it parses everything below the edit again.
"""

import re
from itertools import islice

from ..syntax.snapshot import Snapshot
from .project.files import Project
from .renames import Renaming
from .signatures.parameters import function_around

_MIN_LINES = 1000  # A shorter file is parsed whole.
_MAX_EXCERPT_LINES = 300


def excerpt_around(file: Snapshot, row: int) -> Snapshot | None:
    """Gives the file with only this row's statement, on the same rows, or None if its ends are not certain."""
    lines, grammar = file.lines, file.language.grammar
    if len(lines) < _MIN_LINES or grammar is None or grammar.macro:  # A macro from elsewhere may use a variable.
        return None

    def begins_statement(at: int) -> bool:
        return lines[at][:1].isalpha() and not lines[at - 1].strip()

    start = next(filter(begins_statement, range(min(row, len(lines) - 1), 0, -1)[:_MAX_EXCERPT_LINES]), 0)
    stop = next(filter(begins_statement, range(row + 1, len(lines))[:_MAX_EXCERPT_LINES]), len(lines))
    if stop - start > _MAX_EXCERPT_LINES:
        return None
    above = "\n".join(lines[:start])
    quotes = (kind.closer for kind in file.language.literals if kind.is_multiline and kind.opener == kind.closer)
    if any(above.count(quote) % 2 for quote in quotes):
        return None
    excerpt = Snapshot(file.language, [""] * start + list(lines[start:stop]), file.path)
    return excerpt if excerpt.tree is not None and not excerpt.tree.root_node.has_error else None


def is_self_contained(renaming: Renaming, file: Snapshot, excerpt: Snapshot, project: Project) -> bool:
    """Tells whether a rename that was resolved in the excerpt can have nothing to do with the rest of the file."""
    if renaming.binding is None or not renaming.is_at_definition:
        return False
    first, scopes = renaming.binding.first, renaming.scopes
    if first.is_member or first.owner == scopes.marks.root:
        return False
    if renaming.added_rows(renaming.rename.origin[0]) is not None:
        return False  # Whether it is in a copy depends on the names outside.
    function = function_around(excerpt, excerpt.span(first)[0])
    may_have_overrides = function is not None and function.is_member
    if not first.has("parameter") and not may_have_overrides:
        return True

    def is_elsewhere(pattern: str) -> bool:
        return len(re.findall(pattern, file.text)) > len(re.findall(pattern, excerpt.text))

    callees = (scopes.members.name_of(node, kind) for node in first.path for kind in ("function", "class"))
    words, old = [scopes.spelling(name) for name in callees if name], re.escape(renaming.rename.old)
    if any(renaming.rename.old in other.text for other in islice(project.mentioning(words, file), 1, None)):
        return False
    if function is not None and may_have_overrides:
        namesake = rf"{re.escape(scopes.spelling(function))}(?=[^\n]*\b{old}\b|[^\n]*[(,]\n)"
        if is_elsewhere(namesake):
            return False
    return not (any(is_elsewhere(rf"{re.escape(word)}\b") for word in words) and is_elsewhere(rf"{old} *[=:]"))
