"""Reads and writes the text of the key file.

Version 2 has a person's name and the hash of their key on each line. Version 1 has the key itself, and its lines are
valid in version 2 as well.
"""

import hashlib
import re
from dataclasses import dataclass, field
from pathlib import Path

from ...errors import UsageError
from ...text import decode_text

FORMAT_VERSION = 2
HEADER = f"# Foretype's keys, version {FORMAT_VERSION}. Change them with `foretype keys`."
NAME = re.compile(r"\w[\w.@+-]{0,63}")

_VERSION = re.compile(r"^# Foretype's keys, version (\d{1,9})\b", re.MULTILINE)
_COMMENT = re.compile(r"(?:^|\s)#")
_HASH = re.compile(r"sha256:([0-9a-f]{64})", re.IGNORECASE)
_MAX_LINE_CHARS = 4096

# These match what people write in titles and names, such as `Alice`, `JohnSmith2`, `TEAM` or `2026`.
_WORD = re.compile(r"(?:[A-Z]?[a-z]{1,19}(?:[A-Z][a-z]{2,19}){0,4}|[A-Z]{1,20})\d{0,4}|\d{0,8}")
_PASSPHRASE = re.compile(r"[a-z]{4,}(?:[-_][a-z]{4,}){3,}")
_MIN_RANDOM_CHARS = 8
_MIN_NAMED_KEY_CHARS = 20  # After a name, a shorter text could be the second word of a title.


@dataclass(frozen=True)
class Key:
    name: str
    digest: str  # SHA-256 in hexadecimal. The keys that we make are too long to guess, so a slow hash adds nothing.
    text: str = field(default="", repr=False)  # the key itself, where the user has stored that
    line: int = 0  # in the key file, counted from 1

    @classmethod
    def of(cls, text: str, name: str = "", line: int = 0) -> "Key":
        """A key without a name is named after its hash, so that the name does not depend on other keys."""
        return cls(name or f"key-{digest_of(text)[:6]}", digest_of(text), text, line)

    @property
    def entry(self) -> str:
        return f"{self.name} sha256:{self.digest}"


@dataclass(frozen=True)
class KeyFile:
    text: str = field(repr=False)
    keys: list[Key]
    problems: list[str]  # a message for each line that is neither a key nor a comment


def digest_of(key: str) -> str:
    return hashlib.sha256(key.encode()).hexdigest()


def read_key_file(path: Path) -> KeyFile:
    try:
        text = decode_text(path.read_bytes(), str(path), errors="replace")
    except OSError as error:
        raise UsageError(f"Cannot read the keys in {path}: {error.strerror}. Check --api-key-file.") from None
    if (version := _VERSION.search(text)) and int(version[1]) > FORMAT_VERSION:
        raise UsageError(f"A later version of Foretype wrote {path}. Upgrade Foretype to read it.")
    keys, problems = [], []
    for number, line in enumerate(text.splitlines(), 1):
        content, *comment = _COMMENT.split(line, maxsplit=1)
        if not content.strip():
            continue
        if len(line) <= _MAX_LINE_CHARS and (key := _key(content.split(), "".join(comment), number)):
            keys.append(key)
        else:  # The line is not quoted, since it may be a key with a typing error.
            problems.append(
                f"Line {number} of {path} is ignored, because it is not a random key or a name with a key's hash. "
                "Put # before a comment, and make a key with `foretype keys add NAME`."
            )
    return KeyFile(text, keys, problems)


def _key(words: list[str], comment: str, line: int) -> Key | None:
    *before, last = words
    name = "-".join(before).removesuffix(":") or _name_in(comment)
    if name and not NAME.fullmatch(name):
        return None
    if found := _HASH.fullmatch(last):
        return Key(name or f"key-{found[1][:6].lower()}", found[1].lower(), line=line)
    is_cut_hash = last.lower().startswith("sha256:")
    may_be_title = len(before) > 1 or (before and len(last) < _MIN_NAMED_KEY_CHARS)
    if is_cut_hash or may_be_title or not _can_be_key(last):
        return None
    return Key.of(last, name, line)


def _name_in(comment: str) -> str:
    """Takes `KEY  # Alice Smith` to name the key `Alice-Smith`. Names are logged, so another key is no name."""
    words = comment.split()
    name = "-".join(words)
    return name if len(words) <= 3 and NAME.fullmatch(name) and not any(map(_can_be_key, words)) else ""


def _can_be_key(text: str) -> bool:
    """Tells a key from a title, a name, a date or an address, any of which someone could guess."""
    if not (text.isascii() and text.isprintable()):
        return False
    parts = re.split(r"[-_.,:;=/@+*~()\[\]<>'\"]", text)
    random_chars = sum(len(part) for part in parts if len(set(part)) > 1 and not _WORD.fullmatch(part))
    return random_chars >= _MIN_RANDOM_CHARS or bool(_PASSPHRASE.fullmatch(text))
