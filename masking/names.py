"""Tells from a name, such as `clientSecret` or `X-API-Key`, what kind of secret its value would be."""

import re
from collections.abc import Iterator
from enum import IntEnum
from typing import NamedTuple

from .values import is_password, is_placeholder, is_plain, is_random, pieces


class Kind(IntEnum):
    """The higher the kind, the less random a value need look."""

    DOUBTFUL = 1  # `key` or `salt`, which often hold no secret
    TOKEN = 2
    PASSWORD = 3


class Name(NamedTuple):
    start: int
    end: int
    text: str
    kind: Kind


# Only a name that has one of these is looked at, which saves time.
_HINT = re.compile(
    r"p(?:ass|w|sw|sk|epper|at\b)|s(?:ecret|alt|ig|ession)|token|key|auth|c(?:red|ookie|onnect)|bearer|jwt|hmac"
    r"|l(?:icen[cs]e|ogin)|mnemonic|fernet|encrypt|decrypt|appid|senha|contrasen|kennwort|wachtwoord"
)
_NAME_CHARS = 60
_HEAD, _TAIL = re.compile(r"[a-z0-9_.-]*"), re.compile(r"(?:[a-z0-9_]|[.-](?=[a-z]))*")
_PASSWORD = re.compile(
    r"\w*(?:password|passwd|passphrase|passcode|secret|apikey)s?|(?:db|pg|ftp|smtp|ssh|store|key|require|admin|user"
    r"|root)?(?:pass|pwd|pw)|pswd?|psk|mnemonic|masterauth"
    r"|passwort|kennwort|wachtwoord|senha|contrasen[ih]?a|motdepasse"
)
_TOKEN = re.compile(
    r"\w*(?:token|credential|accesskey|secretkey|privatekey|privkey|authkey|appkey)s?|creds?|authorization|bearer|jwt"
    r"|pepper|hmac"
)
_DOUBTFUL = re.compile(
    r"keys?|\w*auth|authenticate|salt|sig|signature|session|sessionid|cookie|licen[cs]e|login|connect(?:ion)?"
    r"|fernet|encrypt|decrypt|appid"
)
# After one of these words, `key` names a secret.
_SECRET_KEY = re.compile(
    r"access|account|admin|aes|api|app|application|auth|cipher|client|consumer|crypto|decryption|deploy|encrypt"
    r"|encryption|hmac|jwt|licen[cs]e|master|priv|private|secret|server|service|shared|sign|signing|ssh|subscription"
    r"|write"
)
# A name with one of these words holds something about a secret, or a key that is none.
_NOT_SECRET = re.compile(
    r"algorithm|alphabet|checksum|commit|digest|fingerprint|hash|hashed|idempotency|md|pub|public|publishable|regex"
    r"|sha|thumbprint|uuid|guid"
)
# A name that ends in one of these describes a secret, as `password_file` does.
_ABOUT = re.compile(
    r"address|arn|chars|class|count|dir|endpoint|env|error|field|file|format|id|ids|label|length|message|method|msg"
    r"|name|names|param|path|pattern|policy|prefix|prompt|ref|re|size|type|uri|url|version"
)
# After one of these words, `key` names no secret.
_OTHER_KEY = re.compile(r"cache|foreign|hot|i|lookup|map|object|partition|primary|project|react|row|sort|storage")


def secret_names(text: str) -> Iterator[Name]:
    lower = text.encode("ascii", "replace").lower().decode()  # Unlike `text.lower()`, this keeps every offset.
    position = 0
    kinds: dict[str, Kind | None] = {}
    while hint := _HINT.search(lower, position):
        before = lower[max(position, hint.start() - _NAME_CHARS) : hint.start()]
        start = hint.start() - _length(_HEAD, before[::-1])
        position = hint.start() + _length(_TAIL, lower[hint.start() : hint.start() + _NAME_CHARS])
        if (name := text[start:position]) not in kinds:
            kinds[name] = kind_of(name)
        if kind := kinds[name]:
            yield Name(start, position, name, kind)


def kind_of(name: str) -> Kind | None:
    words = [word for word in pieces(name) if not word.isdecimal()]
    last = [word for word in pieces(name.rpartition(".")[2]) if not word.isdecimal()]
    if not last or any(map(_NOT_SECRET.fullmatch, last)):
        return None
    if _ABOUT.fullmatch(last[-1]):
        return Kind.DOUBTFUL if last[-2:] in (["secret", "id"], ["session", "id"]) else None
    kinds = [_kind_of_word(words[at - 1] if at else "", word) for at, word in enumerate(words)]
    kind = max(filter(None, kinds), default=None)
    if any(kinds[-len(last) :]):
        is_class = not kinds[-1] and re.fullmatch(r"[A-Z][A-Za-z]*[a-z]", name)  # as in `PasswordManager`
        return Kind.TOKEN if is_class and kind is Kind.PASSWORD else kind
    # In `secrets.region` and `token.Pos`, only the owner speaks of secrets.
    return {Kind.PASSWORD: Kind.TOKEN, Kind.TOKEN: Kind.DOUBTFUL}.get(kind) if kind else None


def _kind_of_word(earlier: str, word: str) -> Kind | None:
    is_key = word in ("key", "keys")
    if _PASSWORD.fullmatch(word) or (is_key and earlier == "api"):
        return Kind.PASSWORD
    if _TOKEN.fullmatch(word) or (word == "pat" and earlier) or (is_key and _SECRET_KEY.fullmatch(earlier)):
        return Kind.TOKEN
    return Kind.DOUBTFUL if _DOUBTFUL.fullmatch(word) and not _OTHER_KEY.fullmatch(earlier) else None


def _length(pattern: re.Pattern[str], text: str) -> int:
    found = pattern.match(text)
    return found.end() if found else 0


def is_secret(value: str, kind: Kind, *, is_cut: bool = False) -> bool:
    """With `is_cut`, the value may be only the start of one, so a few odd characters are enough."""
    if is_cut and kind > Kind.DOUBTFUL and 3 <= len(value) < 8 and value.isascii():
        return not is_placeholder(value) and not is_plain(value) and " " not in value and value[0] not in "<{[/"
    if kind is Kind.PASSWORD:
        return is_password(value)
    return is_random(value, 16 if kind is Kind.DOUBTFUL and not is_cut else 8)
