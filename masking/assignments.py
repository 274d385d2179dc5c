"""Finds the values that are given to a secret's name. It reads punctuation, and so works in any language."""

import re
from collections.abc import Iterator

from .names import Kind, Name, is_secret, secret_names
from .statements import secrets_in_statements
from .unquoted import unquoted_secret
from .values import SCHEME, SEEN_CHARS, Span, is_password

# A value may begin on the next line: after YAML's `|`, a backslash, a bracket, a triple quote or a heredoc's tag.
_NEXT_LINE = r"(?:[ \t]*+(?:[|>][+-]?|\\|\(|\"\"\"|'''|<<[-~]?'?\w++'?)?\r?\n[ \t]*+(?:(?:\#|//|[-+])[ \t]++)?)"
_NAME_END = r"""(?:\\?["'`])?[\])]{0,2}+"""
_OPERATOR = rf"[ \t]*+(?:[:?+|]{{0,2}}=[=>~]?=?|!==?|<-|:-|:(?!:))[ \t]*+{_NEXT_LINE}?"
# A type after the name: `: str`, `[32]`, ` string` or ` As String`.
_TYPE = r"(?:[?!]?[ \t]*+:[\w.&'<>\[\]|?, ]{1,40}?|\[\w{0,20}\]|[ \t]++(?:As )?[\w.\[\]()]{1,20}|\$)"
_OPERATED = re.compile(rf"{_NAME_END}{_OPERATOR}")  # `name = ` or `"name": `
# Each of these stands between a name and its value.
_ASSIGNED = (
    re.compile(
        r"""["']?,?[ \t\r]*\n[ \t#/+-]*+["']?(?:android:)?(?:value|default)["']?[ \t]*[:=][ \t]*"""
    ),  # under `name: ...`
    _OPERATED,
    re.compile(r"""["']?>(?![@:,;)])\s{0,80}+(?:<!\[CDATA\[)?"""),  # `<name>`
)
_TYPED = re.compile(rf"{_TYPE}[ \t]*+=[ \t]*+{_NEXT_LINE}?")
_ARGUMENT = re.compile(r"""\\?["'`],\s{0,80}+""")  # `"name", `
# Only a space, as in `ENV NAME value`, or words, as in `password for the shop: ` and `password is `.
_SPACED = re.compile(r"(?:(?: \w{1,20}+){1,5}:(?= ))?[ \t]++(?:(?:is|was|to) ++)?")
_OPENING = re.compile(r"""(?:[A-Za-z@]{1,2}|[rR]\#)?(?P<quote>\\?(?:\"\"\"|'''|["'`]))""")
# Perl's `q{...}` and Ruby's `%q(...)`.
_BRACKET_QUOTED = re.compile(r"(?:qq?|%[qQ]?)(?:\{([^\r\n}]{1,200}+)\}|\(([^\r\n)]{1,200}+)\)|\[([^\r\n\]]{1,200}+)\])")
_ODBC_QUOTED = re.compile(r"(?<=\w=)\{((?:[^\r\n}]|\}\}){1,200}+)\}(?=[;\"'])")  # `PWD={...};`
# Sixteen or more bytes in brackets, perhaps after a type, as in `[]byte{0x1f, ...}`.
_BYTE = r"(?:\(byte\) ?)?0[xX][0-9a-fA-F]{1,2}+\b"
_BYTE_LIST = re.compile(rf"[\w.!&\[\]( ]{{0,30}}?[\[{{(]\s{{0,80}}+({_BYTE}(?:,\s{{0,80}}+{_BYTE}){{15,}}+)")
_RECORD_KEY = re.compile(r"(?i)key\W{1,6}[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")  # only an identifier


def named_secrets(text: str, is_open: bool) -> Iterator[Span]:
    """With `is_open`, the text may end in the middle of a secret."""
    names, end = [name for name in secret_names(text) if not _RECORD_KEY.match(text, name.start)], 0
    for name in names:
        if name.start < end:
            continue
        for span in _byte_rows(text, name) or filter(None, [_own_value(text, name, is_open)]):
            yield span
            end = span[1]
    if names:
        yield from secrets_in_statements(text, names)


def _byte_rows(text: str, name: Name) -> list[Span]:
    """Gives each line of a key that is written as a list of bytes."""
    link = _TYPED.match(text, name.end) or _OPERATED.match(text, name.end)
    found = _BYTE_LIST.match(text, link.end()) if link and name.kind > Kind.DOUBTFUL else None
    if found is None or len(set(re.findall(r"\w+", found[1]))) < 12:
        return []
    return [row.span() for row in re.compile(r"\S[^\r\n]*").finditer(text, *found.span(1))]


def _own_value(text: str, name: Name, is_open: bool) -> Span | None:
    """Finds the value that directly follows the name."""
    if (link := _TYPED.match(text, name.end)) and (span := _quoted(text, link.end(), name.kind, is_open)):
        return span
    if link := next(filter(None, (pattern.match(text, name.end) for pattern in _ASSIGNED)), None):
        quoted = _quoted(text, link.end(), name.kind, is_open)
        return quoted or unquoted_secret(text, link.end(), name, is_open, is_spaced=False)
    if link := _ARGUMENT.match(text, name.end):
        # In a call such as `set("password", "...")` the next string is its value. In a list it is another name.
        is_call = re.search(r"""\(\s*\\?["'`]\Z""", text[max(0, name.start - 20) : name.start])
        return _quoted(text, link.end(), name.kind if is_call else min(name.kind, Kind.TOKEN), is_open)
    if (link := _SPACED.match(text, name.end)) and not text.startswith("`", link.end()):
        name = name._replace(kind=Kind.TOKEN) if name.text.lower() == "pass" else name  # It is mostly a verb.
        quoted = _quoted(text, link.end(), name.kind, is_open)
        return quoted or unquoted_secret(text, link.end(), name, is_open, is_spaced=True)
    return None


def _quoted(text: str, start: int, kind: Kind, is_open: bool) -> Span | None:
    if bracketed := _BRACKET_QUOTED.match(text, start):
        span = bracketed.span(bracketed.lastindex or 0)
        return span if is_secret(text[span[0] : span[1]], kind) else None
    if (braced := _ODBC_QUOTED.match(text, start)) and kind is Kind.PASSWORD and _is_no_expression(braced[1]):
        return braced.span(1)
    if (opening := _OPENING.match(text, start)) is None:
        return None
    start, quote = opening.end(), opening["quote"]
    if len(quote) > 2 and (blank := re.match(r"\s+", text[start : start + SEEN_CHARS])):
        start += blank.end()
    if scheme := SCHEME.match(text, start):
        start = scheme.end()
    content = re.compile(rf"(?:(?!{re.escape(quote)})(?:\\[^\r\n]|[^\r\n]))*+")
    seen = content.match(text, start, start + SEEN_CHARS)
    if seen is None or not is_secret(seen[0], kind, is_cut=is_open and seen.end() == len(text)):
        return None
    return (content.match(text, start) or seen).span()


def _is_no_expression(value: str) -> bool:
    """Tells ODBC's braces from those of a format string, as in `f"PWD={config.password};"`."""
    return not re.match(r"[\w.]*[(\['\"]|[a-z_.]*[0-9]?(?:$|[!:][a-z]$)", value) and is_password(value)
