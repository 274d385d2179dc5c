"""Tells a secret from a word, an identifier or a placeholder, by the look of the value alone."""

import re
from functools import cache
from itertools import pairwise, product
from string import ascii_letters, digits

Span = tuple[int, int]
"""The start and the end of a secret in a text. It never holds a line break."""

MASK_STEM = "QXMASK_"  # It is a valid name in any language, and no word begins as it does.
SEEN_CHARS = 80  # A value is judged by its start, which keeps the work for each name small.
# These precede a secret.
SCHEME = re.compile(r"(?i)(?:bearer|basic|token|bot|ssws|api-?key|key|client-id) +|base64:|\{noop\}")

# Each letter, and those that often follow it in the words of code and prose. Half of all random pairs are not here.
_FOLLOWERS = """
a:bcdfgiklmnprstuvwxy b:acdeijlorstuy c:acehiklmoprstuy d:abdeilnoprstuy e:abcdefgiklmnopqrstuvwxy f:adefiloprstuy
g:aeghilnorsu h:aeimortu i:abcdefglmnoprstvxz j:aeou k:aeilsw l:acdefilnopstuvy m:abdeilmopstu n:abcdefgiklmnopstuvy
o:abcdefgiklmnoprstuvwx p:acdefhiloprstuy q:u r:abcdefgiklmnoprstuvwy s:acdefghiklmnoprstuwy t:acdefhilmnoprstuwy
u:abcdefgilmnoprst v:aeio w:aehinors x:cefipt y:eimnopst z:ei
"""
_RANDOM_ODDS = 0.7  # what the pairs of a random text score, on average
_JUDGED_CHARS = 200
_PIECE = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|[0-9]+")
_RUN = re.compile(r"[A-Za-z0-9]{12,}")
_LABEL_PART = r"(?:[A-Z]{0,12}+|[A-Z]?[a-z]{1,12}+)[0-9]{0,5}+"
_LABEL = re.compile(rf"{_LABEL_PART}(?:[-_./:+@]{_LABEL_PART})++")  # as in `rsa-sha2-512`
# `${x}`, `{{x}}`, `%(x)s`, `$(x)`, `<x>`, `%X%`, `@X@`, `+x+`, `%s` and `...`.
_TEMPLATE = re.compile(
    r"[$#%]\{[\w.:\[\]()'\" -]*(?:\}|$)|\{\{[\w .|$-]*(?:\}\}|$)|%\(\w+\)|^\$\(|^[<{\[].*[>}\]]$|^%\w+%$|^[@_]{1,2}"
    r"[A-Z_]+[@_]$|^\+[\w.]+(?:\+|[()][\w.(),]*\+?)$|^(?:%[-+#.\d]*[a-z]\W*)+$|\.\.\.|…"
)
_VARIABLE = re.compile(r"\{([A-Za-z_][\w.]*)\}|(?:^|[-_:/ ])\$([A-Za-z_]\w*)$|\\\((\w+)\)")  # `{x}`, `$x` and `\(x)`
_FILLER = re.compile(r"(?i)x{5}|\*{4}|[-_]x{3,}$")
_SAMPLE_WORD = re.compile(
    r"change[-_ ]?(?:me|this|it)|dummy|example|fake|insert|placeholder|redacted|replace|sample|todo|your|[-_ ]here$"
)
_STOCK_PASSWORD = re.compile(
    r"(?:my|the|db|some|test)?[-_]?(?:pass(?:word|wd)?|pwd?|secret|token|key|user(?:name)?|test|foo|bar|baz|admin"
    r"|root|guest|postgres|mysql|none|null|empty|x-oauth-basic)[0-9]?|.{0,2}"
)
# A URL, a path or a file's name.
_LOCATION = re.compile(r"(?:[a-z][a-z0-9+.-]*://|arn:|urn:|(?:~|\.{1,2})/|[A-Z]:\\)|[\w./-]+\.[a-z]{2,4}$")
# A version, or a type such as `RSAPrivateKey` or `List[Token]`.
_NAME_OR_NUMBER = re.compile(r"[0-9]+(?:\.[0-9]+)+|[\w.]+(?:Private|Public)Key|[A-Z][a-z]+\[[\w., |\[\]]+\]")
_TYPE_WORD = re.compile(r"(?i)(?:int|float|sha|base|utf|md)[0-9]|str(?!on)|array|byte|hash")
_VARIABLE_WORD = re.compile(r"(?i)pass|pw|secret|key|token|arg|val|param")
# Signs of a regular expression.
_PATTERN = re.compile(r"\\[dswbSW][*+{]|\[\^|\[\w?(?:a-z|0-9|A-Z)|\(\?[:=!P<i]|\.[*+][?)$]")
_SENTENCE_WORD = re.compile(
    r"pass|secret|token|key|\b(?:a|an|and|are|be|can|cannot|do|does|enter|for|from|has|in|invalid|is|it|must|no|not|of"
    r"|on|or|please|required|should|that|the|this|to|use|was|will|with|you)\b"
)
# Code, a column's type or a rule for passwords: `a + b1`, `VARCHAR(64) NULL`, `12 characters`.
_NO_PHRASE = re.compile(r"(?i)[=(){}\[\]<>|,:;\\]| [-+*/%] |^ | $|ch?ara[ck]|chars|bits?\b|byte|digit|\bm(?:in|ax)")


def pieces(text: str) -> list[str]:
    """Splits `parseHTTP2_reply` into `parse`, `http`, `2` and `reply`."""
    return [piece.lower() for piece in _PIECE.findall(text)]


def wordiness(text: str) -> float:
    """Gives about 1 for words and about 0 for random characters, by how many neighbours would be odd in a word."""
    odds = _odds()
    scores = [odds[pair] for pair in pairwise(text[:_JUDGED_CHARS]) if pair in odds]
    return max(0.0, 1 - sum(scores) / len(scores) / _RANDOM_ODDS) if scores else 1.0


def has_every_class(value: str) -> bool:
    """Tells whether the value has capitals, small letters, and a digit or a mark."""
    return value.lower() != value != value.upper() and bool(re.search(r"[0-9!@#^~%]", value))


def has_code_word(value: str) -> bool:
    """Tells whether the value is more likely a name, as `newPassword2` and `Uint8Array` are, than a chosen password."""
    is_numbered = re.search(r"[0-9]{2}$|!", value)  # as in `MySecret2024`
    return bool(_TYPE_WORD.search(value) or (_VARIABLE_WORD.search(value) and not is_numbered))


def is_plain(value: str) -> bool:
    """Tells whether the value is only words, such as `sunshine` or `resetPassword`."""
    if not re.fullmatch(r"[A-Za-z_. :/-]+[?!]?", value):
        return False
    return wordiness(value) >= 0.55 and len(pieces(value)) <= 1 + len(value) / 3


def is_placeholder(value: str) -> bool:
    """Tells whether the value stands for a secret, as `${TOKEN}`, `<password>` and `your-key-here` do."""
    if MASK_STEM in value or _FILLER.search(value) or len(set(value)) < min(4, len(value) / 2):
        return True
    if _TEMPLATE.search(value) and not (value[0] in "<{[" and _is_jumble(value[1:-1]) and value[1] not in "{|%"):
        return True
    if (variable := _VARIABLE.search(value)) and not _is_jumble(variable[variable.lastindex or 0]):
        return wordiness(value) >= 0.4 or variable[0] == value
    return bool(_SAMPLE_WORD.search(value.lower())) and wordiness(value) >= 0.6


def is_stock_password(value: str) -> bool:
    """Tells whether the value is what examples put in the place of a password."""
    return not value or bool(_STOCK_PASSWORD.fullmatch(value.lower())) or is_placeholder(value)


def is_random(value: str, least_chars: int) -> bool:
    """Tells whether the value looks generated, as a key does."""
    if len(value) < least_chars or not _may_be_secret(value) or " " in value:
        return False
    if _LABEL.fullmatch(value) and (len(value) < 24 or wordiness(value) > 0.3):
        return False
    if value.isdecimal():
        return len(value) >= 16
    if sum(map(str.isalnum, value)) < len(value) / 2:
        return False
    return _is_jumble(value) or any(map(_is_jumble, _RUN.findall(value)))


def is_password(value: str, least_chars: int = 6) -> bool:
    """Tells whether a value that is called a password may be a real one. People choose some, such as `Summer2024!`."""
    if len(value) < least_chars or not _may_be_secret(value) or is_stock_password(value):
        return False
    if is_random(value, 12) or (
        re.search(r"[a-z][0-9]|[0-9][A-Za-z]", value) and is_random(value.replace(" ", ""), 10)
    ):
        return True
    words = re.split(r"[ -]", value)
    if len(words) >= 4 and all(word.isalnum() and len(word) > 2 for word in words):  # a passphrase
        return value[0].islower() and not _SENTENCE_WORD.search(value.lower())
    if " " in value:  # as in `blue Horse 47 stapled!`
        has_words_and_digits = re.search(r"[A-Za-z]{3}", value) and re.search(r"[0-9]{2}|[A-Za-z][0-9]", value)
        is_text = _SENTENCE_WORD.search(value.lower()) or _NO_PHRASE.search(value)
        return bool(has_words_and_digits) and not is_text
    if is_plain(value):
        return False
    is_label = _LABEL.fullmatch(value) and wordiness(value) >= 0.5 and not re.search(r"\d|@", value)
    return not is_label and any(map(str.isalnum, value)) and (value.isascii() or bool(re.search(r"[0-9]", value)))


def _may_be_secret(value: str) -> bool:
    if is_placeholder(value) or _PATTERN.search(value) or _NAME_OR_NUMBER.fullmatch(value):
        return False
    if _LOCATION.match(value) and ("://" in value or wordiness(value) >= 0.4):
        return False
    return not ((value.startswith("/") or value.count("/") > 1) and wordiness(value) >= 0.6)


def _is_jumble(text: str) -> bool:
    steps = sum(ord(second) - ord(first) in (0, 1) for first, second in pairwise(text))  # as in `abcdef0123`
    is_mixed_run = text.isalnum() and len(re.findall(r"[0-9]+", text)) >= 3
    return len(text) >= 6 and steps < 0.7 * len(text) and wordiness(text) < (0.6 if is_mixed_run else 0.5)


@cache
def _odds() -> dict[tuple[str, str], float]:
    """Scores each pair of letters or digits from 0, if words often have it, to 1."""
    common = {entry[0] + follower for entry in _FOLLOWERS.split() for follower in entry[2:]}

    def odds(first: str, second: str) -> float:
        if first.isdigit() or second.isdigit():
            return 0.4 if (first + second).isdigit() else 1
        if first.islower() and second.isupper():
            return 0.6
        return 0.25 * (first.isupper() and second.isupper()) if (first + second).lower() in common else 1

    return {(first, second): odds(first, second) for first, second in product(ascii_letters + digits, repeat=2)}
