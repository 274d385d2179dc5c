"""Decides which files may be shown to the model, and says why the others may not."""

import os
from collections.abc import Callable, Collection
from enum import StrEnum
from pathlib import Path

from ..errors import UsageError
from ..files import file_state
from ..masking.secret_files import has_private_key, is_in_secret_folder, is_secret
from ..text import decode_text, with_line_feeds
from .git_repository import GitRepository, home_folder
from .ignore_rules import has_rule_for, ignored_by, report_unreadable

MAX_FILE_BYTES = 1 << 20

IGNORE_FILES = (".foretypeignore", ".gitignore")
_ANY_NAMES = ("foretype-any", "foretype.any")  # Only a rule that matches every name, such as `*`, matches both.


class Exclusion(StrEnum):
    """Why a file is never context. Only a file that git ignores may be completed, when the user asks."""

    SECRET = "secret"
    FORETYPEIGNORE = "foretypeignore"
    GITIGNORE = "gitignore"


class FileFilter:
    def __init__(self) -> None:
        self.roots: frozenset[Path] = frozenset()  # the workspace's folders
        self.git_rules_root: Path | None = None  # If set, git's ignore rules above this folder do not apply.

    def exclusion(self, path: Path) -> Exclusion | None:
        """Gives the strictest reason to exclude the file, or the file that it links to."""
        if not path.is_absolute():
            return Exclusion.SECRET if is_secret(path) else None
        if is_secret(path) or is_secret(_resolved(path)):
            return Exclusion.SECRET
        return self._ignore_reason(path, is_folder=False)

    def allows(self, path: Path) -> bool:
        return self.exclusion(path) is None

    def allows_folder(self, folder: Path) -> bool:
        """Tells whether the folder may hold a file that is allowed."""
        return not is_in_secret_folder(folder) and self._ignore_reason(folder, is_folder=True) is None

    def file_test(self, folder: Path) -> Callable[[str], bool] | None:
        """Gives a faster `allows` for the names of the files in one folder, none of which may be a link.

        Gives None if the folder is excluded as a whole, and is not one of the workspace's own.
        """
        probe, is_plain = folder / _ANY_NAMES[0], str(folder).isascii() and folder == _resolved(folder)
        is_quick = is_plain and self._ignore_reason(probe, is_folder=False) is None
        # An allowed probe shows that no rule excludes its folder, unless that is a repository within another.
        is_shown_allowed = is_quick and not is_in_secret_folder(folder) and not os.path.lexists(folder / ".git")
        if not (is_shown_allowed or folder in self.roots or self.allows_folder(folder)):
            return None
        if not is_quick:
            return lambda name: self.allows(folder / name)
        rules = [(above / name, above) for above in probe.parents for name in IGNORE_FILES]
        if repository := GitRepository.around(probe):
            rules += [(file, repository.root) for file in repository.exclude_files()]
        has_rule = has_rule_for(rules, folder)
        return lambda name: (
            self.allows(folder / name) if has_rule(name) or not name.isascii() else not is_secret(folder / name)
        )

    def rule_files(self, path: Path) -> set[Path]:
        """Lists the files, present or not, whose change could change whether `path` is allowed."""
        found: set[Path] = set()
        for each in {path, _resolved(path)} if path.is_absolute() else ():
            found.update(folder / name for folder in each.parents for name in (*IGNORE_FILES, ".git"))
            if repository := GitRepository.around(each):
                found.update([repository.git_folder / "index", *repository.config_files, *repository.exclude_files()])
        return found

    def allows_as_context(self, path: Path) -> bool:
        """Also refuses a symlink that leads out of its project. An open file outside the workspace is allowed."""
        root = self.root_of(path)
        return self.allows(path) and (not path.is_absolute() or _resolved(path).is_relative_to(_resolved(root)))

    def read(self, path: Path, root: Path) -> str | None:
        """Reads a file under `root`. Gives None if it is unreadable or must not be used as context."""
        is_inside = os.path.isfile(path) and _resolved(path).is_relative_to(_resolved(root))
        return read_source(path) if is_inside and self.allows(path) else None

    def root_of(self, path: Path) -> Path:
        """Gives the workspace folder that holds a file, or else its git repository, or else its parent folder."""
        if roots := [folder for folder in path.parents if folder in self.roots]:
            return roots[-1]
        repository = GitRepository.around(path)
        return repository.root if repository else path.parent

    def name(self, path: Path) -> str:
        """Gives the path to show in a prompt, which is relative to the project."""
        return path.relative_to(self.root_of(path)).as_posix()

    def _ignore_reason(self, path: Path, is_folder: bool) -> Exclusion | None:
        """A `.foretypeignore` in any folder above the path applies, and overrides git's ignore rules."""
        target = _resolved(path)
        verdicts = {
            each: ignored_by(".foretypeignore", each, Path(each.anchor), is_folder=is_folder) for each in {path, target}
        }
        if any(verdicts.values()):
            return Exclusion.FORETYPEIGNORE
        if any(verdict is None and self._matches_git_rules(each, is_folder) for each, verdict in verdicts.items()):
            repository = GitRepository.around(target)
            return None if repository and repository.tracks(target) else Exclusion.GITIGNORE
        return None

    def _matches_git_rules(self, path: Path, is_folder: bool) -> bool:
        repository = GitRepository.around(path)
        if repository is not None and repository.has_unknown_rules:
            return True
        if repository is None or not _matches(repository, path, is_folder):
            return False
        project = self._separate_project(repository, path)
        return project is None or bool(ignored_by(".gitignore", path, project, is_folder=is_folder))

    def _separate_project(self, repository: GitRepository, path: Path) -> Path | None:
        """Gives the folder of the file's project, if that lies inside the repository without being part of it.

        A dotfiles repository ignores everything that was not added by name. That says nothing about the projects
        below it, so only their own ignore files apply to them.
        """
        inner = path.parents[: path.parents.index(repository.root)][::-1]  # the outermost first
        if self.git_rules_root in inner:
            return self.git_rules_root
        roots, home = {*self.roots, *map(_resolved, self.roots)}, _resolved(home_folder())
        opened = next((folder for folder in inner if folder in roots), None)
        ignores_everything = _matches_all_in(repository, repository.root / _ANY_NAMES[0])
        if _resolved(repository.root) != home:
            return opened if opened and ignores_everything and not repository.tracks(opened) else None
        if opened:
            return opened if _matches_all_in(repository, opened) else None
        # A hidden folder in the home folder holds a program's settings, and often its keys.
        return inner[0] if ignores_everything and inner and not inner[0].name.startswith(".") else None


class DiskState:
    """Tells, cheaply enough for every keystroke, whether a source of context has changed or been excluded."""

    def __init__(self, paths: Collection[Path], file_filter: FileFilter) -> None:
        self._file_filter = file_filter
        self._files = {path: file_state(path) for path in paths}
        # Files in one folder have the same rules, unless they are links.
        samples = {path if path.is_symlink() else path.parent: path for path in paths}.values()
        self._rule_files = list({rule for path in samples for rule in file_filter.rule_files(path)})
        self._rules: object = None  # their states when all of the files were last found to be allowed
        self.is_current()

    def is_current(self) -> bool:
        if any(file_state(path) != state for path, state in self._files.items()):
            return False
        rules = self._file_filter.roots, list(map(file_state, self._rule_files))
        if rules != self._rules and not all(map(self._is_allowed, self._files)):
            return False
        self._rules = rules
        return True

    def _is_allowed(self, path: Path) -> bool:
        return self._file_filter.allows_folder(path) if path.is_dir() else self._file_filter.allows_as_context(path)


def read_source(path: Path) -> str | None:
    """Reads an allowed file, with LF line ends. Gives None if it is unreadable, or its text must not be context."""
    try:
        data = path.read_bytes() if path.is_file() and path.stat().st_size <= MAX_FILE_BYTES else None
        text = None if data is None else decode_text(data, path.name)
    except FileNotFoundError:
        return None
    except (OSError, UsageError) as error:
        report_unreadable(path, error, "it is left out")
        return None
    return with_line_feeds(text) if text is not None and is_shareable(text) else None


def is_shareable(text: str) -> bool:
    return len(text) <= MAX_FILE_BYTES and "\0" not in text and not has_private_key(text)


def _matches(repository: GitRepository, path: Path, is_folder: bool = False) -> bool:
    return bool(ignored_by(".gitignore", path, repository.root, repository.exclude_files(), is_folder=is_folder))


def _matches_all_in(repository: GitRepository, folder: Path) -> bool:
    return all(_matches(repository, folder / name) for name in _ANY_NAMES)


def _resolved(path: Path) -> Path:
    return Path(os.path.realpath(path))
