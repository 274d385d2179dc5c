"""Finds the secrets that are passed to a function by position, and so have no name: `FTP(host, "ann", "...")`."""

import re
from collections.abc import Iterator

from .values import Span, has_every_class, is_password, is_random, wordiness

_ARGUMENT = re.compile(r"""[(,]\s{0,40}+b?(["'])([\w!@#$%^&*+-]{8,80}+)\1(?=\s{0,40}+[,)])""", re.ASCII)
_CALL_CHARS = 200
# A function's name, and the arguments so far.
_OPEN_CALL = re.compile(r"""(?<![\w.])([\w.]++)\(((?:[^()\[\]{}"'\n]|"[^"\n]*+"|'[^'\n]*+'|\n[ \t])*+)\Z""")
_TAKES_KEY = re.compile(r"(?i)(?:client|wallet|api|sdk|search|init|initiali[sz]e|configure)$")
_AFTER_USER = re.compile(r"""(?:["'](?:root|admin|sa|postgres)|@[\w.-]+)["'],\Z""")
_TAKES_DATA = re.compile(r"(?i)assert|expect|equal|test|match|decode|hash|check|print|log$")


def argument_secrets(text: str) -> Iterator[Span]:
    for argument in _ARGUMENT.finditer(text):
        value = argument[2]
        if not re.search(r"[0-9]", value) or not is_password(value):
            continue
        call = _OPEN_CALL.search(text, max(0, argument.start() - _CALL_CHARS), argument.start() + 1)
        if call and not _TAKES_DATA.search(call[1]) and (_is_key(value, call[1]) or _is_login(value, call[2])):
            yield argument.span(2)


def _is_key(value: str, function: str) -> bool:
    """A hexadecimal string is mostly a hash, so it counts only where a key is expected."""
    if _TAKES_KEY.search(function):
        return is_random(value, 20)
    return has_every_class(value) and value.isalnum() and is_random(value, 20) and wordiness(value) < 0.4


def _is_login(value: str, earlier_arguments: str) -> bool:
    """A password follows a user's name. After an unknown one, it must have a mark in it or look generated."""
    if not earlier_arguments:
        return False
    if _AFTER_USER.search(earlier_arguments) and re.fullmatch(r"[A-Za-z]{4,}[0-9]{2,}", value):
        return True
    is_generated = "_" not in value and is_random(value, 10) and wordiness(value) < 0.35
    return has_every_class(value) and (is_generated or bool(re.search(r"\w[!@#$^&*]", value)))
