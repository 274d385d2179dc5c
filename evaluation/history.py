"""Makes holes of the lines that were added after a commit, with that commit's files as the workspace.

Nothing that was written later can then be found by a search. In the edited file itself, the text above the hole is the
new version, and the text below it is the old one, as if the author had worked from the top down.
"""

import os
import random
import stat
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from dulwich.errors import NotGitRepository, NotTreeError
from dulwich.object_store import iter_tree_contents
from dulwich.objectspec import parse_commit, parse_object
from dulwich.repo import Repo
from rapidfuzz.distance import LCSseq

from ..context.exclusions import IGNORE_FILES, MAX_FILE_BYTES
from ..context.git_repository import GitRepository
from ..errors import UsageError
from ..syntax.lexer import Bracket
from .holes import File, Hole, holes_in, lex_file
from .repository import Repository

TYPED_CHARS = 3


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
    try:
        with Repo(repository.root) as git:
            commit = parse_commit(git, parse_object(git, os.fsencode(revision or "?")).id)
            for entry in iter_tree_contents(git.object_store, commit.tree):
                path = repository.root / os.fsdecode(entry.path)
                is_inside = path.is_relative_to(now.root) and not {"..", ".git"} & set(path.relative_to(now.root).parts)
                if (
                    is_inside
                    and stat.S_ISREG(entry.mode)
                    and path.name not in IGNORE_FILES
                    and now.file_filter.allows(path)
                ):
                    data = git[entry.sha].as_raw_string()
                    if len(data) <= MAX_FILE_BYTES:
                        yield path.relative_to(now.root), data
    except (LookupError, ValueError, AssertionError, NotGitRepository, NotTreeError) as error:
        raise UsageError(f"Cannot read the commit {revision!r}. Give --since a commit that `git log` shows.") from error


def _renamed_from(new: File, gone: dict[Path, File | None]) -> Path | None:
    """Finds a deleted file that has at least half of the new file's lines."""
    lines = set(new.text.split("\n"))
    shared = ((len(lines.intersection(old.text.split("\n"))), path) for path, old in gone.items() if old)
    count, path = max(shared, default=(0, None))
    return path if 2 * count >= len(lines) else None


def _added_lines(old_text: str, new: File) -> Iterator[_AddedLine]:
    if old_text == new.text:
        return
    old_lines, new_lines, lexed = old_text.split("\n"), new.text.split("\n"), lex_file(new)
    holes = {hole.row: hole for hole in holes_in(new) if hole.kind == "line"}
    old_start = new_start = 0
    for block in LCSseq.opcodes(old_lines, new_lines).as_matching_blocks():
        replaced = {line.strip() for line in old_lines[old_start : block.a]}  # A line that only moved was not typed.
        for row in range(new_start, block.b):
            hole = holes.get(row)
            if hole and hole.hidden not in replaced and any(map(str.isalnum, hole.hidden[TYPED_CHARS:])):
                around = [one for one in lexed[row - 1].state.brackets if row and one in lexed[row].state.brackets]
                closed = [one for one in around if one not in lexed[block.b - 1].state.brackets]
                yield _AddedLine(hole, _closing_lines(closed), old_lines, block.a)
        old_start, new_start = block.a + block.size, block.b + block.size


def _closing_lines(brackets: list[Bracket]) -> str:
    return "".join(f"\n{bracket.indent}{bracket.closer}" for bracket in reversed(brackets))
