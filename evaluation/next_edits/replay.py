"""Types each commit's hunks from top to bottom. After each line it asks for the next edit, and takes a right one."""

import os
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from rapidfuzz.distance import Indel
from tqdm import tqdm

from ...edits.log import Edit
from ...syntax.tokens import words
from ...text import Point
from .commits import ChangedFile, Hunk
from .editor import Editor, Offer

_SIMILAR = 0.5  # A line is edited into one that is at least this like it, and is otherwise deleted or added.


@dataclass
class Tally:
    commits: int = 0
    hunks: int = 0
    right: int = 0  # offers
    wrong: int = 0
    reached: set[Hunk] = field(default_factory=set)  # the hunks that got a right offer

    def table(self) -> str:
        offers = self.right + self.wrong
        figures = {
            "Commits": f"{self.commits:,}",
            "Hunks": f"{self.hunks:,}",
            "Offers": f"{offers:,}",
            "Offers that the commit made": f"{self.right / offers:.1%}" if offers else "-",
            "Hunks that got such an offer": f"{len(self.reached) / self.hunks:.1%}",
            "Wrong offers per 100 hunks": f"{100 * self.wrong / self.hunks:.1f}",
        }
        return "\n".join(f"{name:<30}{figure:>8}" for name, figure in figures.items())


async def replay(editor: Editor, commits: Iterable[list[ChangedFile]], max_hunks: int, tally: Tally) -> None:
    """Adds to `tally`, so an interrupted run keeps its figures. It ends with the commit that reaches `max_hunks`."""
    with tqdm(total=max_hunks, unit="hunk", leave=False, dynamic_ncols=True, disable=None) as progress:
        for files in commits:
            count = sum(not hunk.is_done for file in files for hunk in file.hunks)
            tally.commits, tally.hunks = tally.commits + 1, tally.hunks + count
            await _Commit(editor, {file.path: file for file in files}, tally).replay()
            progress.update(count)
            if tally.hunks >= max_hunks:
                return


@dataclass(frozen=True)
class _Commit:
    editor: Editor
    files: dict[Path, ChangedFile]
    tally: Tally

    async def replay(self) -> None:
        for file in self.files.values():
            self.editor.open(file.path, file.lines)
        for file in self.files.values():
            for hunk in file.hunks:
                while hunk.lines != hunk.target:
                    await self._take_offers(file.path, self._type_line(file, hunk))
        for path in self.files:
            self.editor.close(path)

    def _type_line(self, file: ChangedFile, hunk: Hunk) -> Point:
        """Edits, adds or deletes the first line that differs, and gives the cursor."""
        left = Edit.between("", 0, hunk.lines, hunk.target)
        row, old, new = file.row_of(hunk) + left.row, left.before, left.after
        if old and new and (len(old) == len(new) or Indel.normalized_similarity(old[0], new[0]) >= _SIMILAR):
            hunk.lines[left.row] = new[0]
            head, tail = _unchanged_ends(old[0], new[0])
            cursor = self.editor.replace(file.path, (row, head), (row, len(old[0]) - tail), "")
            keys = new[0][head : len(new[0]) - tail]
        elif len(new) > len(old):
            hunk.lines.insert(left.row, new[0])
            keys = new[0].lstrip()
            indent = new[0].removesuffix(keys)
            self.editor.replace(file.path, (row, 0), (row, 0), f"{indent}\n")
            cursor = row, len(indent)
        else:
            count = 1 if new else len(old)
            del hunk.lines[left.row : left.row + count]
            cursor, keys = self.editor.replace(file.path, (row, 0), (row + count, 0), ""), ""
        for key in keys:
            cursor = self.editor.replace(file.path, cursor, cursor, key)
        return cursor

    async def _take_offers(self, path: Path, cursor: Point) -> None:
        while (offer := await self.editor.next_edit(path, cursor)) is not None:
            if (hunk := self._apply_if_right(offer)) is None:
                self.tally.wrong += 1
                return await self.editor.answer(offer, is_accepted=False)
            self.tally.right += 1
            self.tally.reached.add(hunk)
            path, cursor = offer.path, self.editor.replace(offer.path, offer.start, offer.end, offer.text)
            await self.editor.answer(offer, is_accepted=True)
        return None

    def _apply_if_right(self, offer: Offer) -> Hunk | None:
        """An offer is right if it changes one hunk only, and each token that it changes brings the commit closer."""
        file = self.files[offer.path]
        old, new, row = file.lines, file.lines, 0
        new[offer.start[0] : offer.end[0] + 1] = offer.new_lines(old)
        for hunk in file.hunks:
            start = row + len(hunk.above)
            row = start + len(hunk.lines)
            stop = row + len(new) - len(old)
            if start <= stop and new[:start] == old[:start] and new[stop:] == old[row:]:
                before, after, target = map(words, (hunk.lines, new[start:stop], hunk.target))
                step = Indel.distance(before, after)
                if step and Indel.distance(before, target) == step + Indel.distance(after, target):
                    hunk.lines = new[start:stop]
                    return hunk
        return None


def _unchanged_ends(old: str, new: str) -> tuple[int, int]:
    """Counts the characters at each end that a typist would keep. They retype a changed word whole."""
    head = len(re.sub(r"\w*$", "", os.path.commonprefix([old, new])))  # noqa: RUF071
    return head, len(re.sub(r"\w*$", "", os.path.commonprefix([old[head:][::-1], new[head:][::-1]])))  # noqa: RUF071
