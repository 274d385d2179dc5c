"""The places, and the suggestions, that the language server keeps quiet about unless the user asks."""

import re

from ...syntax.lexer import indent_of
from .query import Query

_ONLY_CLOSERS = re.compile(r"[)\]}][\s)\]}]*")


def undoing_reason(query: Query, text: str) -> str | None:
    """Gives the reason to hide a text that would put back what the user has just deleted."""
    if _restores_indent(query, text):
        return "dedented"
    head = query.prefix.rpartition("\n")[2]
    return "deleted" if query.document.deletions.are_restored_by(query.point[0], head, text, query.rest) else None


def is_mid_line(query: Query) -> bool:
    """Tells whether the cursor is before a word, where nothing fits, or in a line's indent, where Tab must indent."""
    head, rest = query.prefix.rpartition("\n")[2], query.rest
    if _ONLY_CLOSERS.fullmatch(rest) and (query.document.language.has_trailing_closers or _is_body_indent(query)):
        return False  # Enter has carried the closers down, and the next line of code goes in front of them.
    return bool(re.match(r"\w", rest) or (rest.strip() and not head.strip()))


def _is_body_indent(query: Query) -> bool:
    """Tells whether the cursor's line is indented as a line inside the brackets is, and not as their end."""
    earlier, _, head = query.prefix.rpartition("\n")
    above = earlier.rstrip().rpartition("\n")[2]
    return len(head) - len(indent_of(above)) >= above.endswith(("(", "[", "{"))


def _restores_indent(query: Query, text: str) -> bool:
    """Tells whether the user has just deleted indentation, and the text would put its code further right again."""
    head = query.prefix.rpartition("\n")[2]
    if head.strip() or not query.document.is_dedented(query.point[0]):
        return False
    indent = (head + text).removesuffix(text.lstrip()).rpartition("\n")[2]
    return len(indent.expandtabs()) > len(head.expandtabs())
