"""Finds the language at the cursor in a file that mixes several, such as the JavaScript in an HTML page."""

from ...languages.language import Language
from ...protocol import PREFIX_CHARS
from ...syntax.lexicon import compiled
from .cursor import Cursor


def cursor_at(prefix: str, suffix: str, language: Language) -> Cursor:
    """Inside an embedded region, the cursor sees only that region, as if it were a file of its own."""
    start = max(0, len(prefix) - PREFIX_CHARS)
    for region in language.embedded:
        openers = list(compiled(region.opener).finditer(prefix, start))
        if not openers:
            continue
        inside, closer = prefix[openers[-1].end() :], compiled(region.closer)
        ended = closer.search(inside)
        if (ended is not None and ended[0]) or "\n" not in inside:
            continue
        # If the region begins or ends on the cursor's line, only the outer language can tell what that line holds.
        end = closer.search(suffix)
        if end is not None and (not end[0] or "\n" in suffix[: end.start()]):
            return Cursor(inside, suffix[: end.start()], region.language, end[0] if end[0].startswith("</") else "")
    return Cursor(prefix, suffix, language.name)
