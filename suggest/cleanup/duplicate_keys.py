"""Finds a key that a data file already has. A second one is an error in TOML, and elsewhere overrides the first."""

from collections.abc import Iterable, Iterator

from ...syntax.lexer import indent_of, is_code
from ...syntax.lexicon import compiled
from ..cursor.cursor import Cursor


def repeats_key(cursor: Cursor, earlier: list[str], line: str) -> bool:
    """Tells whether `line`, which follows the suggestion's `earlier` lines, has the key of one of its siblings."""
    language, typed = cursor.language, 0 if earlier else len(cursor.head)
    if not language.key:
        return False
    above = [*cursor.above, *earlier]
    if language.section and (section := compiled(language.section).match(line)):
        if section.lastindex is None or section.end() < typed:
            return False
        # Each element of TOML's `[[a]]` may have its own `[a.b]`.
        arrays = (other.strip("[] ") for other in above if other.startswith("[["))
        is_in_array = any(section[1].startswith(f"{array}.") for array in arrays)
        return not is_in_array and any(other.startswith(section[0]) for other in (*above, *cursor.below))
    if (key := compiled(language.key).match(line)) is None or key.end() < typed:
        return False
    indent = indent_of(line)
    return key[0] in (*_sibling_keys(cursor, indent, reversed(above)), *_sibling_keys(cursor, indent, cursor.below))


def _sibling_keys(cursor: Cursor, indent: str, lines: Iterable[str]) -> Iterator[str]:
    language = cursor.language
    for line in (line for line in lines if is_code(cursor.lexicon, line)):
        is_section = language.section and compiled(language.section).match(line.lstrip())
        if (
            len(indent_of(line).expandtabs()) < len(indent.expandtabs())
            or is_section
            or line.startswith((f"{indent}{{", f"{indent}}}, {{"))
        ):
            return
        if key := compiled(language.key).match(line):
            yield key[0]
