"""Asks git about a repository: which files it tracks, where its ignore rules are, and what is staged.

Where git is not installed, or fails, no file counts as tracked. So a failure can only leave more files ignored.
"""

import logging
import os
import re
import shutil
import subprocess
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from ..files import file_state

_log = logging.getLogger(__name__)

_GIT_TIMEOUT_S = 5
_CONFIG_VARIABLES = ("GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM", "GIT_CONFIG_NOSYSTEM")
_MAY_NAME_RULES = re.compile(rb"(?i)excludesFile|\[include")


@dataclass(frozen=True)
class GitRepository:
    root: Path  # the top of the working tree, which may be a linked worktree or a submodule

    @classmethod
    def around(cls, path: Path) -> "GitRepository | None":
        """Gives the innermost repository that holds the path."""
        folders = path.parents if path.is_absolute() else ()
        return next((cls(folder) for folder in folders if os.path.lexists(folder / ".git")), None)

    @classmethod
    def owning(cls, git_folder: Path) -> "GitRepository | None":
        """Gives the repository whose `git_folder` this is."""
        if link := _first_line(git_folder / "gitdir"):  # a linked worktree
            return cls(Path(os.path.normpath(git_folder / link)).parent)
        if git_folder.name == ".git":
            return cls(git_folder.parent)
        submodule = cls(git_folder).run("config", "-z", "--file=config", "--get", "core.worktree")
        return cls(Path(os.path.normpath(git_folder / os.fsdecode(submodule.rstrip(b"\0"))))) if submodule else None

    def run(
        self, *arguments: str, index: Path | None = None, stdin: bytes = b"", timeout_s: float | None = _GIT_TIMEOUT_S
    ) -> bytes | None:
        """Gives git's output, or None if it fails. It runs no program that the repository supplies or configures."""
        program = shutil.which("git")
        if program is None or not Path(program).is_absolute():  # A relative path could lead into the workspace.
            return None
        try:
            return subprocess.run(
                [program, "-C", self.root, "-c", "core.fsmonitor=", *arguments],
                input=stdin,
                capture_output=True,
                check=True,
                env=_environment(index),
                timeout=timeout_s,
                creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
            ).stdout
        except (OSError, ValueError, subprocess.SubprocessError):
            return None

    def staged_files(self) -> list[Path]:
        names = self._staged("--name-only", "-z").split(b"\0")
        return [self.root / os.fsdecode(name) for name in names if name]

    def staged_diff(self, path: Path) -> str:
        return self._staged("--unified=0", "--", path.relative_to(self.root).as_posix()).decode(errors="replace")

    def _staged(self, *arguments: str) -> bytes:
        """While `git commit FILE` or `git commit -a` waits for its message, what it will commit is in a lock file."""
        locks = [*self.git_folder.glob("next-index-*.lock"), *self.git_folder.glob("index.lock")]
        diff = ("--literal-pathspecs", "diff", "--cached", "--no-color", "--no-ext-diff", "--no-textconv")
        return self.run(*diff, "--ignore-submodules", *arguments, index=locks[0] if locks else None) or b""

    def tracks(self, path: Path) -> bool:
        """Tells whether the index has this file, or any file in this folder."""
        return _tracks(self, path.relative_to(self.root).as_posix(), file_state(self.git_folder / "index"))

    def exclude_files(self) -> list[Path]:
        """Gives the user's global ignore file, and then the repository's private one, which overrides it."""
        named = self._global_rules
        return [self.root / named if named else _user_folder() / "ignore", self._common_folder / "info" / "exclude"]

    @property
    def has_unknown_rules(self) -> bool:
        """Tells whether there may be a global ignore file that only git could have named."""
        return self._global_rules is None

    @property
    def git_folder(self) -> Path:
        """In a linked worktree or a submodule, `.git` is a file that names this folder."""
        return self.root / (_first_line(self.root / ".git").removeprefix("gitdir: ") or ".git")

    @property
    def config_files(self) -> list[Path]:
        """A later file overrides an earlier one."""
        named = os.environ.get("GIT_CONFIG_GLOBAL")
        own = [Path(named)] if named else [_user_folder() / "config", home_folder() / ".gitconfig"]
        return [*own, self._common_folder / "config", self.git_folder / "config.worktree"]

    @property
    def _global_rules(self) -> str | None:
        return _excludes_file(self, tuple(map(file_state, self.config_files)))

    @property
    def _common_folder(self) -> Path:
        """Gives the folder that all of the repository's worktrees share."""
        folder = self.git_folder
        return folder / _first_line(folder / "commondir")


def home_folder() -> Path:
    return Path(os.path.expanduser("~"))  # noqa: PTH111 (pathlib raises for a user with no home)


@lru_cache(1024)
def _tracks(repository: GitRepository, name: str, index_state: object) -> bool:
    return index_state is not None and bool(repository.run("--literal-pathspecs", "ls-files", "-z", "--", name))


@lru_cache(64)
def _excludes_file(repository: GitRepository, _config_states: object) -> str | None:
    """Gives "" if `core.excludesFile` is not set, and None if that cannot be told."""
    # Git would silently skip the settings of a repository that another user owns.
    own = [word for path in repository.config_files[-2:] for word in ("-c", f"include.path={path}")]
    named = repository.run(*own, "config", "-z", "--path", "--default=", "--get", "core.excludesFile")
    if named is not None:
        return os.fsdecode(named.rstrip(b"\0"))
    if not any(_MAY_NAME_RULES.search(_bytes_of(path)) for path in repository.config_files):
        return ""
    _log.warning(
        "`git config` cannot be run in %r to find the global ignore file, so every file there counts as ignored. "
        "Put a working git on the PATH, and restart the editor.",
        str(repository.root),
    )
    return None


def _environment(index: Path | None) -> dict[str, str]:
    # An editor that git started has inherited variables, such as GIT_INDEX_FILE, that describe another repository.
    environment = {name: value for name, value in os.environ.items() if name[:4] != "GIT_" or name in _CONFIG_VARIABLES}
    # Reading an index runs `core.fsmonitor`. In a partial clone it may also fetch, which runs `core.sshCommand`.
    environment |= {"GIT_ALLOW_PROTOCOL": "none", "GIT_NO_LAZY_FETCH": "1", "GIT_OPTIONAL_LOCKS": "0"}
    return environment | ({"GIT_INDEX_FILE": str(index)} if index else {})


def _user_folder() -> Path:
    return Path(os.environ.get("XDG_CONFIG_HOME") or home_folder() / ".config") / "git"


def _first_line(path: Path) -> str:
    return os.fsdecode(_bytes_of(path).partition(b"\n")[0].rstrip(b"\r"))


def _bytes_of(path: Path) -> bytes:
    """Gives nothing for a file that is missing or unreadable, or that is a pipe, which would block."""
    try:
        return path.read_bytes() if path.is_file() else b""
    except OSError:
        return b""
