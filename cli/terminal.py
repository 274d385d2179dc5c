"""Lays out text for a terminal."""

from collections.abc import Sequence


def printable(text: str) -> str:
    """Removes the control characters, with which text from a model or a server could command the terminal."""
    return "".join(each for each in text if each in "\n\t" or not (each < " " or "\x7f" <= each <= "\x9f"))


def table(rows: Sequence[Sequence[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return printable("\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows))
