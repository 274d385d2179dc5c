"""Reads a repository's latest commits as hunks: runs of old lines, each with the lines that took its place."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from ...context.exclusions import MAX_FILE_BYTES, is_shareable
from ...context.git_repository import GitRepository
from ...context.index.listing import is_minified
from ...errors import UsageError
from ...languages.registry import language_of
from ...syntax.changes import differences
from ...syntax.tokens import words
from ...text import with_line_feeds
from ..repository import Repository

_MAX_FILES = 10  # A commit that changes more was probably made by a tool.
# `git diff-tree` gives two modes, two blobs and a name. A plain file's mode begins with 100.
_MODIFIED_FILE = re.compile(r":\d+ 100\d+ (\w+) (\w+) M\0([^\0]+)\0")


@dataclass(eq=False)
class Hunk:
    above: list[str]  # the unchanged lines since the hunk before
    lines: list[str]  # at first the old lines, and then whatever typing has made of them
    target: list[str]

    @property
    def is_done(self) -> bool:
        """White space is ignored."""
        return words(self.lines) == words(self.target)


@dataclass(eq=False)
class ChangedFile:
    path: Path
    hunks: list[Hunk]  # The last one changes nothing, and holds the end of the file.

    @property
    def lines(self) -> list[str]:
        return [line for hunk in self.hunks for line in (*hunk.above, *hunk.lines)]

    def row_of(self, hunk: Hunk) -> int:
        earlier = self.hunks[: self.hunks.index(hunk)]
        return sum(len(other.above) + len(other.lines) for other in earlier) + len(hunk.above)


def latest_commits(repository: Repository) -> Iterator[list[ChangedFile]]:
    """Yields the source files that each commit modified under the folder, the newest commit first. It skips merges."""
    if (git := GitRepository.around(repository.root / "any")) is None or not repository.is_folder:
        raise UsageError("--edits replays a git history. Name a folder in a git repository.")
    for commit in _output(git, "rev-list", "--min-parents=1", "--max-parents=1", "HEAD", "--").decode().split():
        if files := _changed_files(git, commit, repository):
            yield files


def _changed_files(git: GitRepository, commit: str, repository: Repository) -> list[ChangedFile]:
    changes = os.fsdecode(_output(git, "diff-tree", "-r", "-z", "--no-commit-id", "--diff-filter=M", commit, "--"))
    modified = []
    for old_blob, new_blob, name in _MODIFIED_FILE.findall(changes):
        path = git.root / name
        language = language_of("", path.name)
        is_source = language.kind == "code" and language.grammar
        if is_source and path.is_relative_to(repository.root) and repository.file_filter.allows(path):
            modified.append((path, old_blob, new_blob))
    files = []
    for path, *blobs in modified if len(modified) <= _MAX_FILES else ():
        old, new = (_lines(_output(git, "cat-file", "blob", blob)) for blob in blobs)
        if old and new:
            files.append(ChangedFile(path, _hunks(old, new)))
    return files


def _output(git: GitRepository, *arguments: str) -> bytes:
    if (output := git.run(*arguments, timeout_s=None)) is None:
        raise UsageError(f"Git cannot read the history of {git.root}. It needs commits, and all their files.")
    return output


def _lines(data: bytes) -> list[str]:
    text = with_line_feeds(data.decode("utf-8-sig", "replace")) if len(data) <= MAX_FILE_BYTES else ""
    return text.rstrip().split("\n") if text and is_shareable(text) and not is_minified(text) else []


def _hunks(old: list[str], new: list[str]) -> list[Hunk]:
    hunks, row = [], 0
    for removed, added in differences(old, new):
        hunks.append(Hunk(old[row : removed.start], old[removed.start : removed.stop], new[added.start : added.stop]))
        row = removed.stop
    return [*hunks, Hunk([*old[row:], ""], [], [])]
