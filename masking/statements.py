"""Finds the secrets that stand further on in a name's statement, as in `token = env("TOKEN") or "..."`."""

import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence

from .names import Kind, Name
from .values import SEEN_CHARS, Span, has_code_word, has_every_class, is_password, is_random

_REACH = 400  # from a name to a string in its statement
_NAMES_TRIED = 4  # for each string

# The inside of a string or an XML element, if it is one word of eight characters or more.
_STRING = re.compile(r"""(?<=["'`>])(?:Bearer |\{noop\})?([^\s"'`<>]{8,}+)(?=["'`]|</)""")
# A name of the string's own, as in `region: "`.
_LABEL = re.compile(r"""([\w-]++)\\?["']?[ \t]*+(?:=>|[:=](?![=:]))[ \t]*+[A-Za-z]?\\?["'`]\Z""")
_NO_LITERAL = re.compile(r"^[,;:)\]}=.]|[(=,\[]$(?<![\w+/=-]{12}=)|\\[xuU0-9r]|\(\)")  # code between strings, or data
_VALUE_LABEL = re.compile(r"(?i)(?:(?:env)?default|value|content|fallback|data|text)\w*+")
_LOGIN_CALL = re.compile(r"(?i)auth|login|connect")
_KEYED_CALL = re.compile(r"(?i)login|jwt|hmac|crypt|fernet")  # A random argument of one of these is its key.
# From a column's name to one of the values, in SQL's `INSERT`.
_INSERTED = re.compile(r"""(?i)[\w\s,"`]*\)\s*VALUES\s*\([^;]*""")
_STEP = re.compile(r"""[\[({\])};,\n]|["'`][^"'`\n]*+["'`]""")
# A statement goes on to the next line if its line ends, or the next begins, in one of these ways.
_GOES_ON = re.compile(r"(?:[=+|?:.\\>]|\bor)[ \t\r]*\Z")
_CARRIED = re.compile(r"[ \t]*(?:[+.?|:]|or\b|<string>|(?:value|default)\b)")
# The name may also follow the string, in a comparison, a comment or Swift's `setValue("...", forKey: "token")`.
_NAMED_AFTER = re.compile(
    r"""["'`](?:[ \t]*[!=]==?[ \t]*\$?|\.equals\(|[;,)]*[ \t]+(?:#|//|--) ?(?:[\w']+ ){0,3}|,? for\w+: ?@?")\Z"""
)


def secrets_in_statements(text: str, names: Sequence[Name]) -> Iterator[Span]:
    starts = [name.start for name in names]
    for string in _STRING.finditer(text):
        start, value = string.start(1), string[1][:SEEN_CHARS]
        count = bisect_right(starts, start - 1)
        before = [name for name in names[max(0, count - _NAMES_TRIED) : count] if 0 < start - name.end < _REACH]
        after = [name for name in names[count : count + 2] if 0 < name.start - string.end() < 40]
        if not (before or after) or _NO_LITERAL.search(value) or not is_password(value, 8):
            continue
        if text[string.start() - 1] == "`" and not is_random(value, 10 if has_every_class(value) else 20):
            continue  # Comments quote code in this way.
        owners = [name for name in before if _is_in_statement(text, name, string.start())]
        owners += [name for name in after if _NAMED_AFTER.match(text, string.end(), name.start)]
        if any(_fits(value, name) for name in owners):
            yield start, start + len(string[1].rstrip("\\"))


def _fits(value: str, name: Name) -> bool:
    """A statement has other strings too, so these must look more random than a name's own value."""
    is_login = name.kind > Kind.DOUBTFUL or _LOGIN_CALL.search(name.text)
    if is_login and has_every_class(value) and re.search("[0-9]", value) and re.search(r"[!@#$%^&*]", value):
        return not re.search(r"[(){}=;,]", value) or is_random(value, 8)
    if name.kind is Kind.DOUBTFUL and _KEYED_CALL.search(name.text) and value.isalnum() and is_random(value, 16):
        return True
    if name.kind is Kind.DOUBTFUL and not re.search(r"(?i)key|salt", name.text):
        return has_every_class(value) and is_random(value, 8 if is_login else 16) and not re.search("[.:]", value)
    if name.kind is Kind.TOKEN and "cred" in name.text.lower() and re.fullmatch(r"[A-Za-z]{4,}[0-9]{3,}", value):
        return not has_code_word(value)
    if name.kind is Kind.PASSWORD and value.isascii() and value.isalnum():
        return not has_code_word(value) or is_random(value, 8)
    return is_random(value, {Kind.PASSWORD: 8, Kind.TOKEN: 12, Kind.DOUBTFUL: 16}[name.kind])


def _is_in_statement(text: str, name: Name, start: int) -> bool:
    """Tells whether the string at `start` is part of what the name is given, and has no name of its own."""
    is_quoted = text.startswith(("'", '"', "`"), name.end)
    between = text[name.end + is_quoted : start]
    if re.match(r"(?: [a-z]+){3}|[.,] [A-Za-z]+ [a-z]", between):
        return False  # The name is a word in a sentence.
    if _INSERTED.fullmatch(between):
        return True
    label = _LABEL.search(between[-60:])
    is_plural = name.text.lower().endswith(("keys", "passwords", "secrets", "tokens")) and name.kind > Kind.DOUBTFUL
    if label and not _VALUE_LABEL.fullmatch(label[1]) and not is_plural:
        return False
    # In `user, password = "ann", "..."` and in `set(PASSWORD, "...")`, a comma does not end the name's part.
    is_unpacked = re.fullmatch(r"""[ \t]*(?::?=[ \t]*(["']).*\1)?, *["']""", between) and (
        "=" in between or name.text.isupper()
    )
    depth = 0
    for step in _STEP.finditer(between):
        mark = step[0]
        depth += (mark in "([{") - (mark in ")]}")
        if depth > 0:
            continue
        if mark == ";" or (mark == "," and not (is_quoted and step.start() == 0) and not label and not is_unpacked):
            return False
        if mark == "\n" and not (
            _GOES_ON.search(between, max(0, step.start() - 8), step.start()) or _CARRIED.match(between, step.end())
        ):
            return False
    return not between.endswith(">") or between.endswith(("<string>", "<value>"))
