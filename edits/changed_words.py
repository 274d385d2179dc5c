"""Finds the names that an edit replaced. It compares words and not tokens, so it also sees those inside a string."""

import re
from dataclasses import dataclass
from functools import lru_cache

from ..syntax.changes import differences
from ..syntax.snapshot import Snapshot
from ..text import Point
from .log import MAX_EDITS, Edit
from .plan import MAX_LINE_CHARS, Rename

_PIECE = re.compile(r"[\w$]+|\S")


@dataclass(frozen=True)
class ChangedWord:
    end: Point  # of the new word
    old: str
    new: str
    is_alias: bool  # The old word is still there, as in `{ old: new }` or `old as new`.


@lru_cache(2 * MAX_EDITS)
def changed_words(edit: Edit) -> tuple[tuple[ChangedWord, ...], int]:
    """Lists the words that an edit replaced one for one, and counts the other words and marks that it changed."""
    words, others = [], 0
    if len(edit.before) != len(edit.after) or any(len(line) > MAX_LINE_CHARS for line in edit.after):
        return (), 1
    for row, (before, after) in enumerate(zip(edit.before, edit.after, strict=True), edit.row):
        old, found = _PIECE.findall(before), list(_PIECE.finditer(after))
        new = [piece[0] for piece in found]
        runs = differences(old, new)
        if len(old) == len(new):  # A diff would match a swapped word with its namesake nearby.
            runs = ((range(at, at + 1),) * 2 for at in range(len(old)) if old[at] != new[at])
        for removed, added in runs:
            is_alias = not removed and len(added) == 2 and new[added.start] in (":", "as") and removed.start > 0
            was = old[removed.start - is_alias] if is_alias or len(removed) == len(added) == 1 else ""
            if _is_name(was) and _is_name(new[added[-1]]):
                words.append(ChangedWord((row, found[added[-1]].end()), was, new[added[-1]], is_alias))
            else:
                others += max(len(removed), len(added))
    return tuple(words), others


def rename_at(word: ChangedWord, name: str, file: Snapshot) -> Rename | None:
    """Gives None if the word is no name. A name may be more or less than the word, as `@size` and PHP's `size` are."""
    row, end = word.end
    if (found := file.name_at((row, end - 1))) is None:
        return None
    line, (start, stop) = file.lines[row], file.span(found)
    if word.is_alias:  # In `with lock as held`, `lock` is still a variable, and in `a: int`, `int` is no definition.
        kept = file.name_at((row, line.rfind(word.old, 0, start[1])))
        if not found.is_definition or (kept is not None and not (kept.is_member or kept.is_import)):
            return None
    old_line = line[: end - len(word.new)] + word.old + line[end:]
    return Rename(name, start, old_line[start[1] : stop[1] + len(word.old) - len(word.new)], file.between(start, stop))


def _is_name(word: str) -> bool:
    return word.replace("$", "_").isidentifier()
