"""Chooses where to cut a file for an infill prompt, so that typing only appends to the prompt.

With the cursor at `|` and the cut at `^`, the file `A ^ B | closers C` gives `<prefix> A <suffix> C <middle> B`.
While the user types, only B grows, and the rest stays in the prefix cache. The closers are left for the model to write,
because the editor adds and removes them as the user types.

After a jump down, C ends where it did before, as long as enough of it is left. The engine then has all of it cached.

Any cut gives a valid prompt of the request's own text. Recent cuts are remembered only to choose the same one again.
"""

import re
import threading
from collections import deque
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import NamedTuple

from ..models.prompts.prompt import Document, Prompt
from ..protocol import SUFFIX_CHARS
from .cursor.cursor import Cursor

_MAX_MIDDLE_CHARS = 600  # After this much typing the cut moves, and the suffix is read once more.
_FIRST_MIDDLE_CHARS = 200  # A new cut is at the start of the cursor's line, or this far back in a longer line.
_LANDMARK_CHARS = 200
_MIN_SUFFIX_CHARS = 400
_CUTS_PER_OWNER = 64
_MAX_OWNERS = 1024
_CLOSERS = re.compile(r"""(?:[\s)\]}"'`]|</[\w:.-]{1,99}>){0,200}""")


class _Cut(NamedTuple):
    """A cut is known by the text beside it, since a client may send a different part of the file each time."""

    before: str  # the end of A
    after: str  # the start of C

    def middle_chars(self, prefix: str) -> int | None:
        """Gives how far before the cursor the cut is, or None if it is not near."""
        start = max(0, len(prefix) - _MAX_MIDDLE_CHARS - len(self.before))
        at = prefix.find(self.before, start)
        is_found = at == 0 if len(self.before) < _LANDMARK_CHARS else at >= 0  # A shorter one is all of A.
        return len(prefix) - at - len(self.before) if is_found else None

    def closer_chars(self, suffix: str) -> int | None:
        """Gives how many characters have been put before C, or None unless they are only closers and white space."""
        if len(self.after) < _LANDMARK_CHARS:  # It is all of C.
            at = len(suffix) - len(self.after) if suffix.endswith(self.after) else -1
        else:
            at = suffix.find(self.after, 0, 2 * _LANDMARK_CHARS)
        return at if at >= 0 and _CLOSERS.fullmatch(suffix, 0, at) else None


@dataclass
class _Recent:
    """The latest of each kind comes first."""

    cuts: deque[_Cut] = field(default_factory=lambda: deque(maxlen=_CUTS_PER_OWNER))
    ends: deque[str] = field(default_factory=lambda: deque(maxlen=_CUTS_PER_OWNER))  # the text with which C ended

    def suffix_chars(self, suffix: str) -> int | None:
        """Gives the length at which the suffix would end as an earlier one did."""
        return next(filter(None, (_length_to(end, suffix) for end in self.ends)), None)


def _length_to(end: str, suffix: str) -> int | None:
    at = suffix.find(end, _MIN_SUFFIX_CHARS - len(end), SUFFIX_CHARS)
    return at + len(end) if at >= 0 else None


class InfillCuts:
    """Each API key has cuts of its own, or its prompts would show what another key has sent."""

    def __init__(self) -> None:
        self._recent_of = lru_cache(_MAX_OWNERS)(lambda owner: _Recent())
        self._lock = threading.Lock()

    def applied(self, document: Document, cursor: Cursor, owner: str) -> Document:
        """Gives the document with its middle marked, and without the closers at the start of its suffix."""
        prefix, suffix = document.prefix, document.suffix
        if not suffix:
            return document
        with self._lock:
            recent = self._recent_of(owner)
            cuts = recent.cuts
            for cut in cuts:
                skipped, typed = cut.closer_chars(suffix), cut.middle_chars(prefix)
                if skipped is not None and typed is not None:
                    cuts.remove(cut)
                    break
            else:
                skipped, typed = _closer_chars(cursor), min(len(prefix.rpartition("\n")[2]), _FIRST_MIDDLE_CHARS)
                end = len(prefix) - typed
                cut = _Cut(prefix[max(0, end - _LANDMARK_CHARS) : end], suffix[skipped : skipped + _LANDMARK_CHARS])
            cuts.appendleft(cut)
            length = recent.suffix_chars(suffix[skipped:])
        return replace(document, suffix=suffix[skipped:], middle_chars=typed, max_suffix_chars=length)

    def remember_end(self, document: Document, prompt: Prompt, owner: str) -> None:
        """Notes where the prompt's suffix ends. `document` is what `applied` gave."""
        suffix, length = document.suffix or "", prompt.kept_suffix_chars
        end = suffix[length - _LANDMARK_CHARS : length]
        # The file's own end is no limit, and an end that also stands further up would be found there.
        if not _MIN_SUFFIX_CHARS <= length < len(suffix) or _length_to(end, suffix) != length:
            return
        with self._lock:
            ends = self._recent_of(owner).ends
            if end in ends:
                ends.remove(end)
            ends.appendleft(end)


def _closer_chars(cursor: Cursor) -> int:
    """Counts the brackets and quotes directly after the cursor that close something opened before it."""
    count, start = 0, len(cursor.head)
    for end in cursor.whole_line.ends:
        is_users = end.opened is not None and end.opened < cursor.point
        is_next = end.column == start + count and cursor.rest.startswith(end.text, count)
        if is_users and is_next and _CLOSERS.fullmatch(end.text):
            count += len(end.text)
    return count
