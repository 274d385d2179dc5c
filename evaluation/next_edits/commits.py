"""Reads a repository's latest commits as hunks: runs of old lines, each with the lines that took its place."""

import os
import re
import stat
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from dulwich.diff_tree import CHANGE_MODIFY
from dulwich.errors import MissingCommitError, NotGitRepository
from dulwich.repo import Repo
from dulwich.walk import WalkEntry
from rapidfuzz.distance import LCSseq

from ...context.exclusions import MAX_FILE_BYTES, is_shareable
from ...context.git_repository import GitRepository
from ...context.index.listing import is_minified
from ...errors import UsageError
from ...languages.registry import language_of
from ...text import with_line_feeds
from ..repository import Repository

_MAX_FILES = 10  # A commit that changes more was probably made by a tool.
_TOKEN = re.compile(r"\w+|\S")


@dataclass(eq=False)
class Hunk:
    above: list[str]  # the unchanged lines since the hunk before
    lines: list[str]  # at first the old lines, and then whatever typing has made of them
    target: list[str]

    @property
    def is_done(self) -> bool:
        """White space is ignored."""
        return tokens_of(self.lines) == tokens_of(self.target)


@dataclass(eq=False)
class ChangedFile:
    path: Path
    hunks: list[Hunk]  # The last one changes nothing, and holds the end of the file.

    @property
    def lines(self) -> list[str]:
        return [line for hunk in self.hunks for line in (*hunk.above, *hunk.lines)]

    def row_of(self, hunk: Hunk) -> int:
        earlier = self.hunks[: self.hunks.index(hunk)]
        return sum(len(one.above) + len(one.lines) for one in earlier) + len(hunk.above)


def tokens_of(lines: Sequence[str]) -> list[str]:
    return _TOKEN.findall("\n".join(lines))


def latest_commits(repository: Repository) -> Iterator[list[ChangedFile]]:
    """Yields the source files that each commit modified under the folder, the newest commit first. It skips merges."""
    if (around := GitRepository.around(repository.root / "any")) is None or not repository.is_folder:
        raise UsageError("--edits replays a git history. Name a folder in a git repository.")
    try:
        with Repo(around.root) as git:
            for entry in git.get_walker():
                if len(entry.commit.parents) == 1 and (files := _changed_files(git, entry, around.root, repository)):
                    yield files
    except (KeyError, MissingCommitError, NotGitRepository) as error:
        raise UsageError(f"Cannot read the history of {around.root}. It needs commits, and all their files.") from error


def _changed_files(git: Repo, entry: WalkEntry, root: Path, repository: Repository) -> list[ChangedFile]:
    modified = []
    for change in entry.changes():
        if isinstance(change, list) or change.type != CHANGE_MODIFY or change.old is None or change.new is None:
            continue
        path = root / os.fsdecode(change.new.path)
        language = language_of("", path.name)
        is_source = language.kind == "code" and language.grammar and stat.S_ISREG(change.new.mode)
        if is_source and path.is_relative_to(repository.root) and repository.file_filter.allows(path):
            modified.append((path, change.old.sha, change.new.sha))
    files = []
    for path, *versions in modified if len(modified) <= _MAX_FILES else ():
        old, new = (_lines(git[sha].as_raw_string()) for sha in versions)
        if old and new:
            files.append(ChangedFile(path, _hunks(old, new)))
    return files


def _lines(data: bytes) -> list[str]:
    text = with_line_feeds(data.decode("utf-8-sig", "replace")) if len(data) <= MAX_FILE_BYTES else ""
    return text.rstrip().split("\n") if text and is_shareable(text) and not is_minified(text) else []


def _hunks(old: list[str], new: list[str]) -> list[Hunk]:
    hunks, above, old_at, new_at = [], list[str](), 0, 0
    for block in LCSseq.opcodes(old, new).as_matching_blocks():
        if block.a > old_at or block.b > new_at:
            hunks.append(Hunk(above, old[old_at : block.a], new[new_at : block.b]))
            above = []
        above += old[block.a : block.a + block.size]
        old_at, new_at = block.a + block.size, block.b + block.size
    return [*hunks, Hunk([*above, ""], [], [])]
