"""Finds the record for an editor's language id, a file's name, or a piece of code."""

import re
from dataclasses import replace
from fnmatch import fnmatchcase, translate
from pathlib import PurePosixPath

from .language import Language
from .records import LANGUAGES
from .records.parts import HASH_COMMENT, QUOTED, TRIPLE_QUOTED

UNKNOWN = Language(
    "",
    line_comment="#",
    comment_pattern=HASH_COMMENT,
    literals=(TRIPLE_QUOTED, *QUOTED),
    is_balanced=False,
    has_docstrings=True,
)
"""This stands for a file whose language nothing tells."""

# Clients send an extension in place of an id, and some ids are also extensions, so one table serves for both.
_BY_NAME = {
    name: record for record in LANGUAGES for name in (record.name, *record.ids.split(), *record.extensions.split())
}
_BY_FILE_NAME = [(pattern, record) for record in LANGUAGES for pattern in record.file_names.split()]
_ANY_FILE_NAME = re.compile("|".join(translate(pattern) for pattern, _ in _BY_FILE_NAME))
_TAG = re.compile(r"\s{0,4}(?:#|//|/\*|--) {0,2}[Ll]anguage: ([\w+#]+)")  # minuet and twinny send this.


def language_of(language_id: str, path: str = "") -> Language:
    """Gives the language that an editor's id names, or else the one that the file's name suggests.

    The file's name also wins if it is more exact: a `.tsx` file is TSX even if the editor calls it TypeScript.
    """
    named, by_path = language_id.strip().lower(), _by_path(path)
    language = _BY_NAME.get(named) or _BY_NAME.get(named.partition(".")[0])  # Vim has ids such as `yaml.ansible`.
    if by_path is not None:
        is_vague = language is not None and language.name == "plaintext" and by_path.kind != "prose"
        if language is None or is_vague or by_path.dialect_of == language.name:
            return by_path
    if language is None and (name := named or PurePosixPath(path).suffix[1:].lower()):
        # We must not guess at its comments in a prompt.
        return replace(UNKNOWN, name=name, line_comment="", has_docstrings=False)
    return language or UNKNOWN


def language_in(text: str) -> Language:
    """Guesses the language from the code: from a "Language:" comment, or else from the records' signatures."""
    if (tag := _TAG.match(text)) and tag[1].lower() in _BY_NAME:
        return _BY_NAME[tag[1].lower()]
    return next((record for record in LANGUAGES if record.signature and re.search(record.signature, text)), UNKNOWN)


def is_known(language: Language) -> bool:
    return language.name in _BY_NAME


def _by_path(path: str) -> Language | None:
    file = PurePosixPath(path.replace("\\", "/").lower())
    by_extension = _BY_NAME.get(file.suffix[1:])
    if not _ANY_FILE_NAME.match(file.name):
        return by_extension
    # `Makefile.am` is a makefile, but `makefile.py` is Python.
    patterns = (entry for entry in _BY_FILE_NAME if by_extension is None or not entry[0].endswith("*"))
    return next((record for pattern, record in patterns if fnmatchcase(file.name, pattern)), by_extension)
