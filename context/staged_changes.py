"""Gives the context for a commit message: the files that are staged, and the lines that they gain."""

import re
from pathlib import Path

from ..protocol import SUFFIX_CHARS, ContextSnippet
from ..text import whole_characters
from .exclusions import is_shareable
from .git_repository import GitRepository
from .project import LINE_CHARS, Project

_MAX_FILES = 8
_LINES_SHOWN = 6  # of each file, so that a small budget has room for several
# This matches an added line, and the function that git names above a hunk.
_NEW_TEXT = re.compile(r"(?m)^(?:\+|@@ [^@\n]* @@ )(.*)")


def staged_snippets(project: Project) -> list[ContextSnippet]:
    return [project.snippet(path, "\n".join(lines[:_LINES_SHOWN]) or "(changed)") for path, lines in _changes(project)]


def staged_text(project: Project) -> str:
    changes = _changes(project)
    project.sources.update(path for path, _ in changes)
    text = "".join(f"{line}\n" for _, lines in changes for line in lines)
    return whole_characters(text[: text.rfind("\n", 0, SUFFIX_CHARS // 2) + 1])


def _changes(project: Project) -> list[tuple[Path, list[str]]]:
    """Removed lines are left out, because a secret that has just been removed is in no file that could reveal it."""
    if (repository := GitRepository.owning(project.own.path.parent)) is None:
        return []
    changes = []
    for path in repository.staged_files():
        if project.read(path) is not None and is_shareable(diff := repository.staged_diff(path)):
            hunks = "".join(diff.partition("\n@@")[1:])
            lines = (line.rstrip() for line in _NEW_TEXT.findall(hunks))
            changes.append((path, [line for line in lines if 0 < len(line) < LINE_CHARS // 2]))
        if len(changes) == _MAX_FILES:
            break
    return changes
