"""Chooses the snippets that go just above the cursor: the places that look most like the code there."""

from dataclasses import dataclass, field

from ..protocol import ContextSnippet
from .project import Project
from .similar_code import similar_code

_ROWS_ABOVE = 6  # The model follows the code better if the snippets do not part the cursor from the last few lines.
_LINES_BEFORE, _LINES_SHOWN = 2, 4


@dataclass(frozen=True)
class Nearby:
    snippets: list[ContextSnippet] = field(default_factory=list)
    row: int = 0  # They go above this row, wherever the user goes on typing.


def choose_nearby(project: Project) -> Nearby:
    if project.language.is_commit_message:  # The search would find only git's own notes.
        return Nearby()
    snippets = []
    for match in similar_code(project):
        lines = [*match.before[-_LINES_BEFORE:], *match.following[:_LINES_SHOWN]]
        snippets.append(project.snippet(match.path, "\n".join(lines)))
    return Nearby([one for one in snippets if one.text], max(0, project.row - _ROWS_ABOVE))
