"""Makes holes of the lines that were added after a commit, with that commit's files as the workspace.

Nothing that was written later can then be found by a search. In the edited file itself, the text above the hole is the
new version, and the text below it is the old one, as if the author had worked from the top down.
"""

import io
import os
import random
import stat
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from ..context.exclusions import IGNORE_FILES, MAX_FILE_BYTES
from ..context.git_repository import GitRepository
from ..errors import UsageError
from ..languages.registry import language_of
from ..syntax.changes import differences
from ..syntax.snapshot import Snapshot
from .holes import File, Hole, holes_in
from .repository import Repository

TYPED_CHARS = 3

_FILES_AT_ONCE = 200  # One run of git reads this many.


@dataclass(frozen=True)
class _AddedLine:
    hole: Hole  # the whole line, in the new file
    closers: str  # for the brackets that are open around the line and that the same change closes
    old_lines: list[str]
    old_row: int  # where the old file goes on after this change

    def as_typed(self) -> Hole:
        hole = self.hole
        text = "\n".join([hole.file.text[: hole.end] + self.closers, *self.old_lines[self.old_row :]])
        return Hole(File(hole.file.name, hole.file.language, text), "added", hole.start + TYPED_CHARS, hole.end)


def holes_since(now: Repository, revision: str, folder: Path, count: int, seed: int) -> tuple[Repository, list[Hole]]:
    """Writes the commit's files into the empty `folder`, and gives them with up to `count` holes."""
    for name, data in _files_at(now, revision):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(data)
    then, added = Repository(folder), list[_AddedLine]()
    gone = {path: then.file(path) for path in then.paths() if not (now.root / path.relative_to(then.root)).exists()}
    for path in now.paths():
        if (new := now.file(path)) is not None:
            old_path = then.root / path.relative_to(now.root)
            if not old_path.exists() and (renamed := _renamed_from(new, gone)):
                del gone[renamed]
                os.renames(renamed, old_path)
            old = then.file(old_path)
            added += _added_lines(old.text if old else "", new)
    chosen = random.Random(seed).sample(added, min(count, len(added)))
    return then, sorted((line.as_typed() for line in chosen), key=lambda hole: (hole.file.name, hole.start))


def _files_at(now: Repository, revision: str) -> Iterator[tuple[Path, bytes]]:
    """Yields the commit's plain files under the evaluated folder, except those that today's rules exclude."""
    if (repository := GitRepository.around(now.root / "any")) is None:
        raise UsageError(f"{now.root} is not in a git repository, so it takes no --since.")
    unreadable = UsageError(f"Git cannot read the commit {revision!r}. Give --since a commit that `git log` shows.")
    listing = repository.run(
        "ls-tree", "-r", "-z", "--long", "--end-of-options", f"{revision}^{{commit}}", timeout_s=None
    )
    if listing is None:
        raise unreadable
    wanted = []
    for entry in filter(None, listing.split(b"\0")):
        details, name = entry.split(b"\t", 1)
        mode, _, blob, size = details.split()
        path = repository.root / os.fsdecode(name)
        if not stat.S_ISREG(int(mode, 8)) or not _is_evaluated(path, now):
            continue
        if not size.isdigit():  # A partial clone lacks the file.
            raise unreadable
        if int(size) <= MAX_FILE_BYTES:
            wanted.append((path.relative_to(now.root), blob, int(size)))
    for start in range(0, len(wanted), _FILES_AT_ONCE):
        batch = wanted[start : start + _FILES_AT_ONCE]
        output = repository.run("cat-file", "--batch", stdin=b"\n".join(blob for _, blob, _ in batch), timeout_s=None)
        if output is None:
            raise unreadable
        contents = io.BytesIO(output)
        for path, _, length in batch:
            contents.readline()  # Git puts a header before each file, and a line break after it.
            yield path, contents.read(length + 1)[:-1]


def _is_evaluated(path: Path, now: Repository) -> bool:
    is_inside = path.is_relative_to(now.root) and not {"..", ".git"} & set(path.relative_to(now.root).parts)
    return is_inside and path.name not in IGNORE_FILES and now.file_filter.allows(path)


def _renamed_from(new: File, gone: dict[Path, File | None]) -> Path | None:
    """Finds a deleted file that has at least half of the new file's lines."""
    lines = set(new.text.split("\n"))
    shared = ((len(lines.intersection(old.text.split("\n"))), path) for path, old in gone.items() if old)
    count, path = max(shared, default=(0, None))
    return path if 2 * count >= len(lines) else None


def _added_lines(old_text: str, new: File) -> Iterator[_AddedLine]:
    if old_text == new.text:
        return
    old_lines, new_lines = old_text.split("\n"), new.text.split("\n")
    states = Snapshot(language_of(new.language), new_lines).lexer_states
    holes = {hole.row: hole for hole in holes_in(new) if hole.kind == "line"}
    for removed, added in differences(old_lines, new_lines):
        replaced = {old_lines[row].strip() for row in removed}  # A line that only moved was not typed.
        for row in added:
            hole = holes.get(row)
            if hole and hole.hidden not in replaced and any(map(str.isalnum, hole.hidden[TYPED_CHARS:])):
                around = [bracket for bracket in states[row].brackets if bracket in states[row + 1].brackets]
                closed = [bracket for bracket in around if bracket not in states[added.stop].brackets]
                closers = "".join(f"\n{bracket.indent}{bracket.closer}" for bracket in reversed(closed))
                yield _AddedLine(hole, closers, old_lines, removed.stop)
