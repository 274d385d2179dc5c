"""Decides which files may be shown to the model. Secrets and ignored files may not."""

import os
import re
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from pathspec import GitIgnoreSpec

from ..errors import UsageError
from ..text import decode_text

MAX_FILE_BYTES = 1 << 20

_SECRET_NAMES = """
.env .env.* .env-* .env_* *.env .envrc .flaskenv .dev.vars local.settings.json *.secret *.secrets
.netrc _netrc .npmrc .pypirc .pgpass .htpasswd .git-credentials .my.cnf .s3cfg .dockercfg .vault-token .*_history
*.pem *.key *.p8 *.p12 *.pfx *.ppk *.jks *.keystore *.kdbx *.gpg *.asc *.ovpn id_rsa* id_dsa* id_ecdsa* id_ed25519*
*.tfvars *.tfvars.json *.tfstate *.tfstate.* kubeconfig *.kubeconfig
client_secret*.json service-account*.json service_account*.json
"""
_SECRETS = GitIgnoreSpec.from_lines(_SECRET_NAMES.split())
_SECRET_DATA = re.compile(
    r"\.?(?:secrets?|credentials)(?:(?:[-_.].*)?\.(?:cfg|conf|ini|json|properties|toml|txt|xml|ya?ml))?"
)
_SECRET_FOLDERS = frozenset({".aws", ".azure", ".docker", ".gnupg", ".kube", ".password-store", ".ssh"})
_PRIVATE_KEY = re.compile(r"-----BEGIN [A-Z ]*PRIVATE KEY")
_GIT_IGNORE_FILES = (".git/info/exclude", ".gitignore")  # The later file overrides the earlier.
_EXCLUDES_FILE = re.compile(r'^\s*excludesfile\s*=\s*"?(.*?)"?\s*$', re.IGNORECASE | re.MULTILINE)


class _Rules(NamedTuple):
    files: GitIgnoreSpec
    folders: GitIgnoreSpec


class FileFilter:
    def __init__(self) -> None:
        self.roots: frozenset[Path] = frozenset()  # the workspace's folders
        self.git_rules_root: Path | None = None  # If set, git's ignore rules above this folder do not apply.

    def allows(self, path: Path) -> bool:
        """Refuses a secret or ignored file, and a symlink to one."""
        if not path.is_absolute():
            return not _is_secret(path)
        return not any(_is_secret(each) or self._is_ignored(each) for each in {path, _resolved(path)})

    def allows_as_context(self, path: Path) -> bool:
        """Also refuses a symlink that leads out of its project. An open file outside the workspace is allowed."""
        root = self.root_of(path)
        return self.allows(path) and (not path.is_absolute() or _resolved(path).is_relative_to(_resolved(root)))

    def read(self, path: Path, root: Path) -> str | None:
        """Reads a file under `root`. Gives None if it is unreadable or must not be used as context."""
        if not _resolved(path).is_relative_to(_resolved(root)):
            return None
        try:
            if not path.is_file() or path.stat().st_size > MAX_FILE_BYTES or not self.allows(path):
                return None
            text = _text_of(path)
        except (OSError, UsageError):
            return None
        return text if is_shareable(text) else None

    def root_of(self, path: Path) -> Path:
        """Gives the workspace folder that holds a file, or else its git repository, or else its parent folder."""
        roots = [folder for folder in path.parents if folder in self.roots]
        return roots[-1] if roots else _repository(path) or path.parent

    def name(self, path: Path) -> str:
        """Gives the path to show in a prompt, which is relative to the project."""
        return path.relative_to(self.root_of(path)).as_posix()

    def allows_folder(self, folder: Path) -> bool:
        return not _is_secret(folder / "file") and not self._is_ignored(folder, is_folder=True)

    def _is_ignored(self, path: Path, is_folder: bool = False) -> bool:
        """A `.foretypeignore` in any folder above the path applies, and overrides git's ignore rules."""
        if (verdict := _ignored_by(path, Path(path.anchor), (".foretypeignore",), [], is_folder)) is not None:
            return verdict
        roots = [root for known in self.roots for root in {known, _resolved(known)} if root in path.parents]
        top = min([*roots, _repository(path) or path.parent], key=lambda folder: len(folder.parts))
        if (limit := self.git_rules_root) is not None and limit.is_relative_to(top) and limit in path.parents:
            top = limit
        return bool(_ignored_by(path, top, _GIT_IGNORE_FILES, _global_ignore_files(top), is_folder))


def is_private_key(start: str) -> bool:
    """Tells whether a file that begins with `start` is a private key, whatever its name."""
    return bool(_PRIVATE_KEY.match(start.lstrip()))


def is_shareable(text: str) -> bool:
    return len(text) <= MAX_FILE_BYTES and "\0" not in text and not _PRIVATE_KEY.search(text)


def _ignored_by(path: Path, top: Path, names: tuple[str, ...], outer: list[Path], is_folder: bool) -> bool | None:
    """Applies the ignore files called `names` from `top` down, over the global ones in `outer`. None means no match.

    As in git, the deepest file with a matching rule wins, and `!` cannot re-include a file in an ignored folder.
    """
    parts, verdict = path.relative_to(top).parts, None
    specs = [(0, _ignore_rules(file)) for file in outer]
    for depth in range(len(parts)):
        specs += [(depth, _ignore_rules(top.joinpath(*parts[:depth], name))) for name in names]
        is_file = not is_folder and depth + 1 == len(parts)
        verdicts = (
            (rules.files if is_file else rules.folders).check_file("/".join(parts[start : depth + 1])).include
            for start, rules in reversed(specs)
            if rules is not None
        )
        if verdict := next((one for one in verdicts if one is not None), None):
            break
    return verdict


def _global_ignore_files(repository: Path) -> list[Path]:
    folder = Path(os.environ.get("XDG_CONFIG_HOME") or os.path.expanduser("~/.config")) / "git"
    found = [folder / "ignore"]
    for config in (folder / "config", Path(os.path.expanduser("~/.gitconfig")), repository / ".git" / "config"):
        with suppress(OSError, UsageError):
            named = _EXCLUDES_FILE.findall(_text_of(config)) if config.is_file() else []
            found += [repository / os.path.expanduser(name) for name in named]
    return found


def _is_secret(path: Path) -> bool:
    name = path.name.lower().removesuffix("~").removesuffix(".bak")
    is_git_config = path.parts[-2:] == (".git", "config")  # A remote's URL may contain a password.
    in_secret_folder = not _SECRET_FOLDERS.isdisjoint(part.lower() for part in path.parent.parts)
    return in_secret_folder or is_git_config or bool(_SECRET_DATA.fullmatch(name)) or _SECRETS.match_file(name)


def _resolved(path: Path) -> Path:
    return Path(os.path.realpath(path))


def _repository(path: Path) -> Path | None:
    return next((folder for folder in path.parents if path.is_absolute() and os.path.lexists(folder / ".git")), None)


def _ignore_rules(path: Path) -> _Rules | None:
    try:
        status = path.stat()
        return _read_rules(path, status.st_mtime_ns, status.st_size) if path.is_file() else None
    except (OSError, ValueError, UsageError):
        return None


@lru_cache(256)
def _read_rules(path: Path, *_: int) -> _Rules:
    lines = list(filter(_is_rule, _text_of(path).splitlines()))
    # For `folder/`, pathspec lets `*` override a later `!*/`. So folders are matched as files, without the slash.
    as_files = filter(_is_rule, (re.sub(r"(?<=[^!/])/ *$", "", line) for line in lines))
    return _Rules(GitIgnoreSpec.from_lines(lines), GitIgnoreSpec.from_lines(as_files))


def _text_of(path: Path) -> str:
    return decode_text(path.read_bytes(), path.name, errors="replace")  # One bad byte must not cost an ignore rule.


def _is_rule(line: str) -> bool:
    """Tells whether the line is well formed. Like git, we skip a malformed line and keep the others."""
    try:
        GitIgnoreSpec.from_lines([line])
    except (ValueError, re.error):
        return False
    return True
