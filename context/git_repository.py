"""Asks git about a repository: which files it tracks, where its ignore rules are, and what is staged.

If git is not installed, or refuses the repository because another user owns it, dulwich answers the first two.
It is only the second choice, because it reads neither a split index nor `includeIf` by itself.
"""

import io
import os
import shutil
import struct
import subprocess
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

_GIT_TIMEOUT_S = 5
_CONFIG_VARIABLES = ("GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM", "GIT_CONFIG_NOSYSTEM")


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
        submodule = _git(cls(git_folder), "config", "-z", "--file=config", "--get", "core.worktree")
        return cls(Path(os.path.normpath(git_folder / os.fsdecode(submodule.rstrip(b"\0"))))) if submodule else None

    def staged_files(self) -> list[Path]:
        names = self._staged("--name-only", "-z").split(b"\0")
        return [self.root / os.fsdecode(name) for name in names if name]

    def staged_diff(self, path: Path) -> str:
        return self._staged("--unified=0", "--", path.relative_to(self.root).as_posix()).decode(errors="replace")

    def _staged(self, *arguments: str) -> bytes:
        """While `git commit FILE` or `git commit -a` waits for its message, what it will commit is in a lock file."""
        locks = [*self.git_folder.glob("next-index-*.lock"), *self.git_folder.glob("index.lock")]
        diff = ("--literal-pathspecs", "diff", "--cached", "--no-color", "--no-ext-diff", "--no-textconv")
        return _git(self, *diff, "--ignore-submodules", *arguments, index=locks[0] if locks else None) or b""

    def tracks(self, path: Path) -> bool:
        """Tells whether the index has this file, or any file in this folder."""
        return _tracks(self, path.relative_to(self.root).as_posix(), file_state(self.git_folder / "index"))

    def exclude_files(self) -> list[Path]:
        """Gives the user's global ignore file, and then the repository's private one, which overrides it."""
        named = _excludes_file(self, tuple(map(file_state, self.config_files)))
        return [self.root / named if named else _user_folder() / "ignore", self._common_folder / "info" / "exclude"]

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
    def _common_folder(self) -> Path:
        """Gives the folder that all of the repository's worktrees share."""
        folder = self.git_folder
        return folder / _first_line(folder / "commondir")


def file_state(path: Path) -> tuple[int, ...] | None:
    """Gives a value that changes when the file does, for use as a cache key."""
    try:
        status = path.stat()
    except (OSError, ValueError):
        return None
    return status.st_ino, status.st_mtime_ns, status.st_size


def home_folder() -> Path:
    return Path(os.path.expanduser("~"))  # noqa: PTH111 (pathlib raises for a user with no home)


@lru_cache(1024)
def _tracks(repository: GitRepository, name: str, index_state: object) -> bool:
    if index_state is None:
        return False
    if (listed := _git(repository, "--literal-pathspecs", "ls-files", "-z", "--", name)) is not None:
        return bool(listed)
    return os.fsencode(name) in _names_without_git(repository, index_state)


@lru_cache(64)
def _excludes_file(repository: GitRepository, _config_states: object) -> str:
    named = _git(repository, "config", "-z", "--path", "--default=", "--get", "core.excludesFile")
    if named is None:
        named = _setting_without_git(repository, b"core", b"excludesFile")
    return os.path.expanduser(os.fsdecode(named.rstrip(b"\0")))  # noqa: PTH111 (pathlib raises for an unknown ~user)


def _git(repository: GitRepository, *arguments: str, index: Path | None = None) -> bytes | None:
    """Gives git's output, or None if it fails. It runs no program that the repository supplies or configures."""
    program = shutil.which("git")
    if program is None or not Path(program).is_absolute():  # A relative path could lead into the workspace.
        return None
    # An editor that git started has inherited variables, such as GIT_INDEX_FILE, that describe another repository.
    environment = {name: value for name, value in os.environ.items() if name[:4] != "GIT_" or name in _CONFIG_VARIABLES}
    # Reading an index runs `core.fsmonitor`. In a partial clone it may also fetch, which runs `core.sshCommand`.
    environment |= {"GIT_ALLOW_PROTOCOL": "none", "GIT_NO_LAZY_FETCH": "1", "GIT_OPTIONAL_LOCKS": "0"}
    environment |= {"GIT_INDEX_FILE": str(index)} if index else {}
    try:
        return subprocess.run(
            [program, "-C", repository.root, "-c", "core.fsmonitor=", *arguments],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            check=True,
            env=environment,
            timeout=_GIT_TIMEOUT_S,
            creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
        ).stdout
    except (OSError, ValueError, subprocess.SubprocessError):
        return None


@lru_cache(4)
def _names_without_git(repository: GitRepository, _index_state: object) -> frozenset[bytes]:
    """Gives the files in the index, and the folders that hold them. A damaged index has none."""
    from dulwich.index import UnsupportedIndexFormat, read_index
    from dulwich.object_format import get_object_format

    names: set[bytes] = set()
    with suppress(AssertionError, UnsupportedIndexFormat, ValueError, struct.error):
        hash_name = _setting_without_git(repository, b"extensions", b"objectFormat") or b"sha1"
        index = io.BytesIO(_bytes_of(repository.git_folder / "index"))
        for entry in read_index(index, get_object_format(hash_name.decode())):
            name = entry.name
            while name and name not in names:
                names.add(name)
                name = name.rpartition(b"/")[0]
    return frozenset(names)


def _setting_without_git(repository: GitRepository, section: bytes, name: bytes) -> bytes:
    from dulwich.config import ConfigFile

    for path in reversed(repository.config_files):
        with suppress(KeyError, ValueError):
            config = ConfigFile.from_path(path, file_opener=lambda file: io.BytesIO(_bytes_of(Path(file))))
            return config.get(section, name)
    return b""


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
