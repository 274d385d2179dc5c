"""Reads and writes the text of the key file.

Version 2 has a person's name and the hash of their key on each line. Version 1 has the key itself, and its lines are
valid in version 2 as well.
"""

import hashlib
import re
from dataclasses import dataclass, field
from functools import lru_cache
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

_HEXADECIMAL = re.compile(r"(?=.*\d)[0-9a-f]{16,}", re.IGNORECASE)
_BASE64 = re.compile(r"(?:[\w+/-]{4}){5,}[\w+/-]{2}[\w+/=-]=")
_PASSPHRASE = re.compile(r"(?=.{28})[a-z]{4,}(?:[-_][a-z]{4,}){3,}")
_DATE_OR_URL = re.compile(r".*://.*|\d{4}-?[01]\d-?[0-3]\d(?:T[\d:]+Z?)?(?![0-9A-Za-z])")
_RUN = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+")  # `APIKeys2026` has the runs `API`, `Keys` and `2026`.
_WORD = re.compile(r"(?=.*[aeiouy])(?!.*[^aeiouy]{6})[a-z]{3,20}", re.IGNORECASE)
_MIN_KEY_CHARS = 12
_MAX_JOINED_WORDS = 5  # as in `TeamAPIKeysQ3`
_MIN_RANDOMNESS = 5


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
        return _parsed(path, path.read_bytes())
    except OSError as error:
        raise UsageError(f"Cannot read the keys in {path}: {error.strerror}. Check --api-key-file.") from None


@lru_cache(maxsize=1)  # A server reads the file again for every key that it does not know.
def _parsed(path: Path, data: bytes) -> KeyFile:
    text = decode_text(data, str(path), errors="replace")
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
    if len(words) == 2 and NAME.fullmatch(words[0]) and (found := _HASH.fullmatch(words[1])):
        return Key(words[0], found[1].lower(), line=line)
    # Any other word on the line may be a mark such as `REVOKED`, so it must not leave the key valid.
    if len(words) == 1 and not words[0].lower().startswith("sha256:") and _can_be_key(words[0]):
        return Key.of(words[0], _name_in(comment), line)
    return None


def _name_in(comment: str) -> str:
    """Takes `KEY  # Alice Smith` to name the key `Alice-Smith`. Names are logged, so another key is no name."""
    words = comment.split()
    name = "-".join(words)
    return (
        name
        if len(words) <= 3 and NAME.fullmatch(name) and not any(len(word) > 20 or _can_be_key(word) for word in words)
        else ""
    )


def _can_be_key(text: str) -> bool:
    """Tells a key from a title, a name, a date or an address, any of which someone could guess."""
    if not (text.isascii() and text.isprintable()) or len(text) < _MIN_KEY_CHARS or len(set(text)) < 4:
        return False
    if _HEXADECIMAL.fullmatch(text.replace("-", "")) or _BASE64.fullmatch(text) or _PASSPHRASE.fullmatch(text):
        return True
    # Names and titles are mostly words. A random text falls into many short runs, or has long ones that are no words.
    text = _DATE_OR_URL.sub("-", text)
    others = [run for run in _RUN.findall(text) if not _WORD.fullmatch(run)]
    randomness = sum(len(run) if len(run) > 4 else 1 for run in others)
    extra_runs = max(len(_RUN.findall(part)) for part in re.split(r"[-_./]", text)) - _MAX_JOINED_WORDS
    return randomness + max(0, extra_runs) >= _MIN_RANDOMNESS
