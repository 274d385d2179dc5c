"""Chooses the snippets that go just above the cursor: the definitions of what is being typed, and similar code."""

from dataclasses import dataclass, field

from ..protocol import ContextSnippet
from .cursor_definitions import code_under_test, definitions_at_cursor
from .project import LINE_CHARS, Project, utf8_safe
from .similar_code import similar_code

_ROWS_ABOVE = 6  # The model follows the code better if the snippets do not part the cursor from the last few lines.
_SHOWN_MATCHES = 3
_LINES_BEFORE, _LINES_SHOWN, _LINES_EXPECTED = 2, 4, 8


@dataclass(frozen=True)
class Nearby:
    snippets: list[ContextSnippet] = field(default_factory=list)
    row: int = 0  # They go above this row, wherever the user goes on typing.
    expected: str = ""  # the lines that followed similar code, which the server uses as drafts


def choose_nearby(project: Project) -> Nearby:
    snippets = [project.snippet(path, text) for path, text in definitions_at_cursor(project)]
    expected: list[str] = []
    for count, match in enumerate(similar_code(project)):
        if count < _SHOWN_MATCHES:
            lines = [*match.before[-_LINES_BEFORE:], *match.following[:_LINES_SHOWN]]
            snippets.append(project.snippet(match.path, "\n".join(lines)))
        project.sources.add(match.path)
        expected += [f"{line}\n" for line in match.following[:_LINES_EXPECTED] if len(line) < LINE_CHARS // 2]
    # This comes last, because a test is more like its neighbours, and the server keeps only the first few snippets.
    snippets += [project.snippet(path, text) for path, text in code_under_test(project)]
    return Nearby(
        [one for one in snippets if one.text], max(0, project.row - _ROWS_ABOVE), utf8_safe("".join(expected))
    )
