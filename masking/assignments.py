"""Finds the values that are given to a secret's name. It reads punctuation, and so works in any language."""

import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence

from .names import Kind, Name, secret_names
from .values import Span, is_password, is_placeholder, is_plain, is_random, pieces, wordiness

_SEEN_CHARS = 80  # A value is judged by its start, which keeps the work for each name small.
_REACH = 400  # from a name to a string in its statement
_NAMES_TRIED = 4  # for each string

_LEAST_CHARS = {Kind.PASSWORD: 8, Kind.TOKEN: 8, Kind.DOUBTFUL: 16}
_NEXT_LINE = r"(?:[ \t]*+(?:[|>][+-]?|\\|\(|\"\"\"|'''|<<[-~]?'?\w++'?)?\r?\n[ \t]*+(?:(?:\#|//|[-+])[ \t]++)?)"
_NAME_END = r"""(?:\\?["'`])?[\])]{0,2}+"""
_OPERATOR = rf"[ \t]*+(?:[:?+|]{{0,2}}=[=>~]?=?|!==?|<-|:-|:(?!:))[ \t]*+{_NEXT_LINE}?"
_TYPE = r"(?:[?!]?[ \t]*+:[\w.&'<>\[\]|?, ]{1,40}?|\[\w{0,20}\]|[ \t]++(?:As )?[\w.\[\]()]{1,20}|\$)"
# Each of these stands between a name and its value.
_ASSIGNED = (
    re.compile(r"""["']?,?[ \t\r]*\n[ \t#/+-]*+["']?(?:value|default)["']?[ \t]*[:=][ \t]*"""),  # under `name: ...`
    re.compile(rf"{_NAME_END}{_OPERATOR}"),
    re.compile(r"""["']?>(?![@:,;)])\s{0,80}+(?:<!\[CDATA\[)?"""),
)
_TYPED = re.compile(rf"{_TYPE}[ \t]*+=[ \t]*+{_NEXT_LINE}?")
_ARGUMENT = re.compile(r"""\\?["'`],\s{0,80}+""")
_SPACED = re.compile(r"(?:(?: \w{1,20}+){1,5}:(?= ))?[ \t]++(?:(?:is|was|to) ++)?")
_OPENING = re.compile(r"""(?:[A-Za-z@]{1,2}|[rR]\#)?(?P<quote>\\?(?:\"\"\"|'''|["'`]))""")
_SCHEME = re.compile(r"(?i)(?:bearer|basic|token|bot|ssws|api-?key|key) +|base64:")
_BARE_END = r";(?:[\w ]{1,30}=|(?!\S))|&[\w.;-]{1,30}=|</|\]\]>|\\[nr](?![a-z0-9])|,[\w-]{1,30}[=:]"
_BARE = re.compile(rf"""(?:(?!{_BARE_END})[^\s"'`])*+""")
_EXPRESSION = re.compile(r"[-+*&!$@:~#(\[{<]*+([^\W\d][\w$]*+)(?:[.(\[,;)<{]|->|::|\?[.?]|!\.|\|\||&&)")
_SETTING_LEAD = re.compile(r"""(?:^|[;?&"'`]|\bexport |\bENV |\bARG |\bset |\s-e |\s)[ \t#/*+-]*\Z""")
_CODE_WORD = re.compile(r"(?i)pass|pw|secret|key|token|str|int|float|array|byte|sha|base|utf|md5|arg|val|param|hash")

_RECORD_KEY = re.compile(r"(?i)key\W{1,6}[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")  # only an identifier
_STRING = re.compile(r"""(?<=["'`>])(?:Bearer )?([^\s"'`<>]{8,}+)(?=["'`]|</)""")
_LABEL = re.compile(r"""([\w-]++)\\?["']?[ \t]*+(?:=>|[:=](?![=:]))[ \t]*+[A-Za-z]?\\?["'`]\Z""")
_NO_LITERAL = re.compile(r"^[,;:)\]}=.]|[(=,\[]$(?<![\w+/=-]{12}=)|\\[xuU0-9r]|\(\)")  # code between strings, or data
_VALUE_LABEL = re.compile(r"(?i)(?:default|value|content|fallback|data|text)\w*+")
_STEP = re.compile(r"""[\[({\])};,\n]|["'`][^"'`\n]*+["'`]""")
_GOES_ON = re.compile(r"(?:[=+|?:.\\>]|\bor)[ \t\r]*\Z")
_CARRIED = re.compile(r"[ \t]*(?:[+.?|:]|or\b|<string>|(?:value|default)\b)")
_NAMED_AFTER = re.compile(r"""["'`](?:[ \t]*[!=]==?[ \t]*\$?|\.equals\(|[;,)]*[ \t]+(?:#|//|--) ?(?:[\w']+ ){0,3})\Z""")


def named_secrets(text: str, is_open: bool) -> Iterator[Span]:
    """With `is_open`, the text may end in the middle of a secret."""
    names, end = [name for name in secret_names(text) if not _RECORD_KEY.match(text, name.start)], 0
    for name in names:
        if name.start >= end and (span := _own_value(text, name, is_open)):
            yield span
            end = span[1]
    if names:
        yield from _strings_near(text, names)


def _own_value(text: str, name: Name, is_open: bool) -> Span | None:
    """Finds the value that directly follows the name."""
    if (link := _TYPED.match(text, name.end)) and (span := _quoted(text, link.end(), name.kind, is_open)):
        return span
    if link := next(filter(None, (pattern.match(text, name.end) for pattern in _ASSIGNED)), None):
        return _quoted(text, link.end(), name.kind, is_open) or _bare(text, link.end(), name, is_open, is_spaced=False)
    if link := _ARGUMENT.match(text, name.end):
        # In a call such as `set("password", "...")` the next string is its value. In a list it is another name.
        is_call = re.search(r"""\(\s*\\?["'`]\Z""", text[max(0, name.start - 20) : name.start])
        return _quoted(text, link.end(), name.kind if is_call else min(name.kind, Kind.TOKEN), is_open)
    if (link := _SPACED.match(text, name.end)) and not text.startswith("`", link.end()):
        name = name._replace(kind=Kind.TOKEN) if name.text.lower() == "pass" else name  # It is mostly a verb.
        return _quoted(text, link.end(), name.kind, is_open) or _bare(text, link.end(), name, is_open, is_spaced=True)
    return None


def _quoted(text: str, start: int, kind: Kind, is_open: bool) -> Span | None:
    if (opening := _OPENING.match(text, start)) is None:
        return None
    start, quote = opening.end(), opening["quote"]
    if len(quote) > 2 and (blank := re.match(r"\s+", text[start : start + _SEEN_CHARS])):
        start += blank.end()
    if scheme := _SCHEME.match(text, start):
        start = scheme.end()
    content = re.compile(rf"(?:(?!{re.escape(quote)})(?:\\[^\r\n]|[^\r\n]))*+")
    seen = content.match(text, start, start + _SEEN_CHARS)
    if seen is None or not _is_secret(seen[0], kind, is_cut=is_open and seen.end() == len(text)):
        return None
    return (content.match(text, start) or seen).span()


def _bare(text: str, start: int, name: Name, is_open: bool, *, is_spaced: bool) -> Span | None:
    """Reads a value with no quotes. In a settings file that is a literal, and in a program it is code."""
    if scheme := _SCHEME.match(text, start):
        start = scheme.end()
    if not (value := _bare_value(text, start, start + _SEEN_CHARS)):
        return None
    end = start + len(value)
    is_cut = is_open and end == len(text)
    lead = text[max(0, name.start - 12) : name.start]
    is_last = re.match(r"""[ \t\r]*(?:$|\n| #)|[;&"'`<}]|\s+(?:\\|-|\w+=)""", text[end : end + _SEEN_CHARS])
    is_setting = bool(is_last and (_SETTING_LEAD.search(lead) or lead.endswith(("<", "{"))))
    if is_spaced:  # Only some formats have no operator, as in `ENV NAME value` and `--name value`.
        is_setting = is_setting and bool(re.search(r"(?:^|\n|ENV )[ \t]*\Z", lead) or name.text.startswith("--"))
    is_variable = is_setting and name.text.isupper() and text[name.end : start] == "="  # A program would have spaces.
    code = None if is_variable and is_random(value, 8) else _EXPRESSION.match(value)
    if code and not _is_literal(code[1], value, is_setting):
        return None
    if re.fullmatch(r"[-*&$@:]*+[^\W\d][\w$]*+[?!]?", value) and not _is_literal_word(value, name, is_setting):
        return None
    if re.fullmatch(r"-?(?:0[xb][0-9a-fA-F_]{1,16}|[0-9_.e-]+)[uUlLn]*", value) and not (
        is_setting and value.isdecimal()
    ):
        return None
    if not is_setting and not re.fullmatch(r"[\w+/=.~-]+", value) and not _has_every_class(value):
        return None
    kind = name.kind if is_setting else min(name.kind, Kind.TOKEN)
    if not _is_secret(value, kind, is_cut=is_cut) or (is_spaced and not is_setting and not _is_key_in_prose(value)):
        return None
    return start, start + len(_bare_value(text, start, len(text)))


def _bare_value(text: str, start: int, stop: int) -> str:
    value = found[0] if (found := _BARE.match(text, start, stop)) else ""
    return value.rstrip(",;.\\" + "".join(closer for opener, closer in ("()", "[]", "{}") if opener not in value))


def _is_literal(first_word: str, value: str, is_setting: bool) -> bool:
    """Tells whether a value that begins as `a.b` or `f(x)` do is a secret all the same."""
    if len(first_word) >= 10 and is_random(first_word, 10):
        return True
    is_balanced = all(value.count(opener) == value.count(closer) for opener, closer in ("()", "[]", "{}"))
    is_odd = bool(re.search(r"[\w)\]][!@#^~$%]\w|(?<![\w.])[0-9]+[A-Za-z]{2}", value)) or not is_balanced
    return (
        is_setting and _has_every_class(value) and wordiness(value) < (0.5 if is_odd else 0.2) and value[-1] not in "(["
    )


def _is_literal_word(value: str, name: Name, is_setting: bool) -> bool:
    """Tells whether a value that could be an identifier is a secret, as `hunter2` is and `newPassword2` is not."""
    if value.startswith("$") and (value.isupper() or wordiness(value) > 0.4):
        return False
    if is_random(value, 8) and value.endswith("!"):
        return True
    if is_random(value, 8) and (len(value) >= 16 or _has_every_class(value) or is_setting) and wordiness(value) < 0.42:
        return True
    if is_setting and name.kind is Kind.PASSWORD and len(pieces(value)) >= max(4, len(value) / 3):
        return wordiness(value) < 0.6 and not _CODE_WORD.search(value)
    return (
        is_setting and name.kind is Kind.PASSWORD and bool(re.search("[0-9]", value)) and not _CODE_WORD.search(value)
    )


def _is_key_in_prose(value: str) -> bool:
    return len(value) >= 10 and bool(re.search(r"[0-9].*[A-Za-z].*[0-9]|[A-Za-z][0-9]+[A-Za-z]|[!@#%^]\w", value))


def _has_every_class(value: str) -> bool:
    return value.lower() != value != value.upper() and bool(re.search(r"[0-9!@#^~%]", value))


def _is_secret(value: str, kind: Kind, *, is_cut: bool = False) -> bool:
    if is_cut and kind > Kind.DOUBTFUL and 3 <= len(value) < 8 and value.isascii():
        return not is_placeholder(value) and not is_plain(value) and " " not in value and value[0] not in "<{[/"
    if kind is Kind.PASSWORD:
        return is_password(value)
    return is_random(value, 8 if is_cut else _LEAST_CHARS[kind])


def _strings_near(text: str, names: Sequence[Name]) -> Iterator[Span]:
    """Finds the random strings further on in a name's statement, as in `token = env("TOKEN") or "..."`."""
    starts = [name.start for name in names]
    for string in _STRING.finditer(text):
        start, value = string.start(1), string[1][:_SEEN_CHARS]
        count = bisect_right(starts, start - 1)
        before = [name for name in names[max(0, count - _NAMES_TRIED) : count] if 0 < start - name.end < _REACH]
        after = [name for name in names[count : count + 2] if 0 < name.start - string.end() < 40]
        if not (before or after) or _NO_LITERAL.search(value) or not is_password(value, 8):
            continue
        if text[string.start() - 1] == "`" and not is_random(value, 20):  # Comments quote code in this way.
            continue
        owners = [name for name in before if _is_in_statement(text, name, string.start())]
        owners += [name for name in after if _NAMED_AFTER.match(text, string.end(), name.start)]
        if any(_fits(value, name) for name in owners):
            yield start, start + len(string[1].rstrip("\\"))


def _fits(value: str, name: Name) -> bool:
    is_login = name.kind > Kind.DOUBTFUL or re.search(r"(?i)auth|login|connect", name.text)
    if is_login and _has_every_class(value) and re.search("[0-9]", value) and re.search(r"[!@#$%^&*]", value):
        return not re.search(r"[(){}=;,]", value) or is_random(value, 8)
    if name.kind is Kind.DOUBTFUL and not re.search(r"(?i)key|salt", name.text):
        return _has_every_class(value) and is_random(value, 8 if is_login else 16) and not re.search("[.:]", value)
    if name.kind is Kind.PASSWORD and re.fullmatch(r"[A-Za-z]{4,}[0-9]{2,}|[A-Za-z0-9]+", value):
        return not _CODE_WORD.search(value) or is_random(value, 8)
    return is_random(value, {Kind.PASSWORD: 8, Kind.TOKEN: 12, Kind.DOUBTFUL: 16}[name.kind])


def _is_in_statement(text: str, name: Name, start: int) -> bool:
    """Tells whether the string at `start` is part of what the name is given, and has no name of its own."""
    is_quoted = text.startswith(("'", '"', "`"), name.end)
    between = text[name.end + is_quoted : start]
    if re.match(r"(?: [a-z]+){3}|[.,] [A-Za-z]+ [a-z]", between):
        return False  # The name is a word in a sentence.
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
