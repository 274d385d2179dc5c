"""Types a hole's hidden text as a patient person would, and counts the keys that automatic suggestions save.

The typist waits for a suggestion before each key. One that is right to its end is taken with one key, and any other is
typed over. The editor indents, so a line break with its indentation is one key.
"""

import re
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace

from ..protocol import Suggestion
from .holes import Hole

_KEY = re.compile(r"\n[ \t]*|.")
_INSIDE_WORD = re.compile(r"\w\w")


@dataclass
class Typing:
    """What happened while one hole was typed with this `min_confidence`."""

    min_confidence: float
    chars: int  # the keys that it takes with no suggestions
    lines: int
    keys: int = 0
    right: int = 0  # suggestions
    wrong: int = 0
    is_first_shown: bool = False  # of the suggestion before the first key
    is_first_exact: bool = False


async def type_hole(hole: Hole, min_confidence: float, ask: Callable[[Hole], Awaitable[Suggestion]]) -> Typing:
    text, lines = hole.file.text, sum(bool(line.strip()) for line in hole.hidden.split("\n"))
    typing, shown = Typing(min_confidence, len(_KEY.findall(hole.hidden)), lines), ""
    while hole.start < hole.end:
        suggestion = Suggestion(text="") if shown else await ask(hole)  # One that still fits what is typed stays.
        if not typing.keys:
            typing.is_first_shown = bool(suggestion.text)
            typing.is_first_exact = suggestion.text.rstrip() in (hole.hidden, hole.hidden + suggestion.replaced)
        end = hole.start + len(suggestion.text)
        if suggestion.text and text.startswith(suggestion.text, hole.start) and not _INSIDE_WORD.match(text, end - 1):
            typed, passed = suggestion.text, suggestion.replaced
            typing.right += 1
        else:
            typed = _KEY.findall(text[hole.start : hole.start + 200])[0]
            passed, shown = typed, shown or suggestion.text
            shown = shown.removeprefix(typed) if shown.startswith(typed) else ""
            typing.wrong += bool(suggestion.text)
        typing.keys += 1
        hole = replace(hole, start=hole.start + len(typed), closers=hole.closers.removeprefix(passed))
    return typing
