"""Finds more code like the lines above the cursor than a prompt could hold. The server favours its n-grams."""

from ..protocol import SUFFIX_CHARS
from ..text import whole_characters
from .index.windows import WINDOW_LINES
from .project import LINE_CHARS, Project
from .staged_changes import staged_text

_WINDOWS = 20
_OWN_ROWS = range(-600, 300)  # These are about the rows of the edited file that a request has anyway.


def related_code(project: Project) -> str:
    if project.language.is_commit_message:
        return staged_text(project)
    found = project.index.windows(project.search_text, project.language, 4 * _WINDOWS)
    windows = [hit for hit in found if hit.path != project.own.path or hit.row - project.row not in _OWN_ROWS]
    kept, room = [], SUFFIX_CHARS * 3 // 4  # Masks may make the text longer.
    for window in windows[:_WINDOWS]:
        if (source := project.read(window.path)) is None:
            continue
        stop = window.row + WINDOW_LINES + 2
        lines = source.split("\n", stop)[window.row : stop]
        text = "".join(f"{line}\n" for line in lines if len(line) < LINE_CHARS // 2)
        if (room := room - len(text)) < 0:
            break
        project.sources.add(window.path)
        kept.append(text)
    return whole_characters("".join(kept))
