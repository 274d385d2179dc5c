"""Reads a value that has no quotes. In a settings file that is a literal, and in a program it is code."""

import re

from .names import Kind, Name, is_secret
from .values import SCHEME, SEEN_CHARS, Span, has_code_word, has_every_class, is_password, is_random, pieces, wordiness

# The next field of a connection string or a query ends a value, and so does a closing tag.
_BARE_END = r";(?:[\w ]{1,30}=|(?!\S))|&[\w.;-]{1,30}=|</|\]\]>|\\[nr](?![a-z0-9])|,[\w-]{1,30}[=:]"
_BARE = re.compile(rf"""(?:(?!{_BARE_END})[^\s"'`])*+""")
# A name, and then a mark that only code puts after one: `a.b`, `f(`, `a->b`.
_EXPRESSION = re.compile(r"[-+*&!$@:~#(\[{<]*+([^\W\d][\w$]*+)(?:[.(\[,;)<{]|->|::|\?[.?]|!\.|\|\||&&)")
# What may stand before a setting's name, and what may follow its value.
_SETTING_LEAD = re.compile(r"""(?:^|[;?&"'`]|\bexport |\bENV |\bARG |\bset |\s-e |\s)[ \t#/*+-]*\Z""")
_SETTING_END = re.compile(r"""[ \t\r]*(?:$|\n| #)|[;&"'`<}]|\s+(?:\\|-|\w+=)""")
_CODE_START = re.compile(r"[*&]?\[\w*\]|map\[|\w+\[\w*\]?$")  # a type, as in `[]byte`
_CODE_NAME = re.compile(r"Private|Public|Tests?\b|With[A-Z]|Key\b|PKCS|SHA[0-9]|^[A-Z0-9]+_[A-Z0-9_]+\b")
_IDENTIFIER = re.compile(r"[-*&$@:]*+[^\W\d][\w$]*+[?!]?")
_NUMBER = re.compile(r"-?(?:0[xb][0-9a-fA-F_]{1,16}|[0-9_.e-]+)[uUlLn]*")
_PHRASE = re.compile(r"([\w!@$%^&*-]++(?: [\w!@$%^&*-]++){2,9}+)(?=[ \t\r]*(?:$|\n| #))")  # words, to the line's end


def unquoted_secret(text: str, start: int, name: Name, is_open: bool, *, is_spaced: bool) -> Span | None:
    """With `is_spaced`, no operator stands between the name and the value, so they may be words of a sentence."""
    if scheme := SCHEME.match(text, start):
        start = scheme.end()
    if not is_spaced and (phrase := _passphrase(text, start, name)):
        return phrase
    value = _bare_value(text, start, start + SEEN_CHARS)
    if not value or _is_never_secret(value):
        return None
    end = start + len(value)
    is_setting = _is_setting(text, name, end, is_spaced)
    # A program would have spaces around the `=`, where the environment has none.
    is_environment = is_setting and name.text.isupper() and text[name.end : start] == "="
    if not (is_environment and is_random(value, 8) and value[0] != "$") and _is_code(value, name, is_setting):
        return None
    if is_spaced and not is_setting and not _is_key_in_prose(value):
        return None
    kind = name.kind if is_setting else min(name.kind, Kind.TOKEN)
    if not is_secret(value, kind, is_cut=is_open and end == len(text)):
        return None
    return start, start + len(_bare_value(text, start, len(text)))


def _passphrase(text: str, start: int, name: Name) -> Span | None:
    """Finds a setting such as `password: tidy Walrus 82 jumps`. With no digit, it is more likely a description."""
    phrase = _PHRASE.match(text, start, start + SEEN_CHARS) if name.kind is Kind.PASSWORD else None
    if phrase is None or not re.search(r"[0-9]", phrase[1]) or re.search(r"_|\b(?:if|else|as|new)\b", phrase[1]):
        return None
    is_first_on_line = re.search(r"(?:^|\n)[ \t-]*\Z", text[max(0, name.start - 40) : name.start])
    return phrase.span(1) if is_first_on_line and is_password(phrase[1]) else None


def _bare_value(text: str, start: int, stop: int) -> str:
    found = _BARE.match(text, start, stop)
    value = found[0] if found else ""
    return value.rstrip(",;.\\" + "".join(closer for opener, closer in ("()", "[]", "{}") if opener not in value))


def _is_never_secret(value: str) -> bool:
    if _CODE_START.match(value) or (_CODE_NAME.search(value) and re.fullmatch(r"[\w.(){}\[\],*&]+", value)):
        return True
    is_word = not re.search(r"[0-9-]", value) and wordiness(value) >= 0.6  # as in `#endif`
    return is_word or bool(re.fullmatch(r"[\w.-]+:", value))  # The latter is the next line's name.


def _is_setting(text: str, name: Name, end: int, is_spaced: bool) -> bool:
    """Tells whether the name and the value stand by themselves, as in a settings file or a connection string."""
    lead = text[max(0, name.start - 12) : name.start]
    if not _SETTING_END.match(text, end, end + SEEN_CHARS):
        return False
    if is_spaced:  # Only some formats have no operator, as in `ENV NAME value` and `--name value`.
        return bool(re.search(r"(?:^|\n|ENV )[ \t]*\Z", lead)) or name.text.startswith("-")
    return bool(_SETTING_LEAD.search(lead)) or lead.endswith(("<", "{", "literal="))


def _is_code(value: str, name: Name, is_setting: bool) -> bool:
    if (expression := _EXPRESSION.match(value)) and not _is_literal(expression[1], value, is_setting):
        return True
    if _IDENTIFIER.fullmatch(value):
        return not _is_literal_word(value, name, is_setting)
    if _NUMBER.fullmatch(value):
        return not (is_setting and value.isdecimal())
    return not is_setting and not re.fullmatch(r"[\w+/=.~-]+", value) and not has_every_class(value)


def _is_literal(first_word: str, value: str, is_setting: bool) -> bool:
    """Tells whether a value that begins as `a.b` or `f(x)` do is a secret all the same."""
    if len(first_word) >= 10 and is_random(first_word, 10):
        return True
    is_balanced = all(value.count(opener) == value.count(closer) for opener, closer in ("()", "[]", "{}"))
    is_odd = bool(re.search(r"[\w)\]][!@#^~$%]\w|(?<![\w.])[0-9]+[A-Za-z]{2}", value)) or not is_balanced
    return (
        is_setting and has_every_class(value) and wordiness(value) < (0.5 if is_odd else 0.2) and value[-1] not in "(["
    )


def _is_literal_word(value: str, name: Name, is_setting: bool) -> bool:
    """Tells whether a value that could be an identifier is a secret, as `hunter2` is and `newPassword2` is not."""
    if value.startswith("$") and (value.isupper() or wordiness(value) > 0.4):
        return False
    if is_random(value, 8) and value.endswith("!"):
        return True
    if is_random(value, 8) and (len(value) >= 16 or has_every_class(value) or is_setting) and wordiness(value) < 0.42:
        return True
    if is_setting and name.kind is Kind.PASSWORD and len(pieces(value)) >= max(4, len(value) / 3):
        return wordiness(value) < 0.6 and not has_code_word(value)
    return is_setting and name.kind is Kind.PASSWORD and bool(re.search("[0-9]", value)) and not has_code_word(value)


def _is_key_in_prose(value: str) -> bool:
    return len(value) >= 10 and bool(re.search(r"[0-9].*[A-Za-z].*[0-9]|[A-Za-z][0-9]+[A-Za-z]|[!@#%^]\w", value))
