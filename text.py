"""Text as the rest of Foretype expects it: decoded, with LF line ends, and with no half characters."""

from collections.abc import Iterable
from contextlib import suppress

from .errors import UsageError

Point = tuple[int, int]
"""A row and a column in characters, both counted from 0."""


def decode_text(data: bytes, name: str, errors: str = "strict") -> str:
    """Decodes a user's file as UTF-8, with or without a byte-order mark."""
    with suppress(UnicodeDecodeError):
        if b"\0" not in data:  # Text in UTF-16 can be valid UTF-8, with a NUL beside each letter.
            return data.decode("utf-8-sig", errors)
    raise UsageError(f"{name} is not UTF-8 text. Save it as UTF-8.")


def with_line_feeds(text: str) -> str:
    """Turns CRLF and CR into LF, which is the only line end in prompts and suggestions."""
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


def joined_lines(lines: Iterable[str]) -> str:
    """Gives a text with LF line ends and no byte-order mark."""
    return "\n".join(lines).removeprefix("\ufeff")


def utf16_length(text: str) -> int:
    return len(text) if text.isascii() else len(text.encode("utf-16-le", "surrogatepass")) // 2


def has_in_order(text: str, characters: str) -> bool:
    """Tells whether `text` is `characters` with other characters added anywhere."""
    remaining = iter(text)  # An iterator makes each `in` start where the last one stopped.
    return all(character in remaining for character in characters)


def whole_characters(text: str) -> str:
    """Replaces a lone surrogate with U+FFFD. Editors send one when they cut a string in the middle of an emoji."""
    return text if text.isascii() else text.encode("utf-16-le", "surrogatepass").decode("utf-16-le", "replace")
