"""Chooses the snippets for the top of the prompt, which seldom change: the user's recent edits."""

from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from ..protocol import ContextSnippet
from .exclusions import is_shareable
from .project import Project
from .staged_changes import staged_snippets

_MAX_EDITS = 4
_PROMPT_ROWS = 150  # the rows above the cursor that are probably in the prompt already


def choose_snippets(project: Project) -> list[ContextSnippet]:
    """Gives the latest edit first, skipping any that mostly repeats the prompt or an earlier snippet."""
    if project.language.is_commit_message:
        return staged_snippets(project)
    seen = {line.strip() for line in project.own.lines[max(0, project.row - _PROMPT_ROWS) : project.row + 20]}
    chosen = []
    for path, text in islice(_edits(project), _MAX_EDITS):
        snippet = project.snippet(path, text)
        code_lines = {line.strip() for line in snippet.text.splitlines() if any(map(str.isalnum, line))}
        if 2 * len(code_lines - seen) > len(code_lines):
            seen |= code_lines
            chosen.append(snippet)
    return chosen


def _edits(project: Project) -> Iterator[tuple[Path, str]]:
    own, row = project.own, project.row
    for source, at in project.edits:
        is_in_prompt = source is own and row - _PROMPT_ROWS < at < row + 20
        if not is_in_prompt and (source is own or (project.read(source.path) and is_shareable(source.text))):
            yield source.path, "\n".join(source.lines[max(0, at - 3) : at + 4])
