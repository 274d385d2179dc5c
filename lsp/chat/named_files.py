"""Reads the names of files in a question, such as `@src/app.py`, and lists the files that a question may name."""

import os
import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from ...context.exclusions import MAX_FILE_BYTES, FileFilter
from ...context.index.listing import source_folders
from ...languages.registry import is_known, language_of
from ...text import whole_characters

_MENTION = re.compile(r"(?<!\S)@(?:\"([^\"\n]{1,300})\"|([\w./\\~@+-]{0,300}\w))")
_MAX_LISTED = 20_000


def names_in(question: str) -> list[str]:
    return list(dict.fromkeys(quoted or bare for quoted, bare in _MENTION.findall(question)))


def in_workspace(file_filter: FileFilter, name: str) -> Path | None:
    paths = ((root, Path(os.path.normpath(root / name))) for root in sorted(file_filter.roots))
    return next((path for root, path in paths if path.is_relative_to(root) and os.path.isfile(path)), None)  # noqa: PTH113


def listed_files(file_filter: FileFilter, near: list[Path]) -> list[dict[str, str]]:
    """Gives each file's `name`, and the `mention` that a question needs. Those beside the `near` files come first."""
    return list(islice(_files(file_filter, near), _MAX_LISTED))


def _files(file_filter: FileFilter, near: list[Path]) -> Iterator[dict[str, str]]:
    for folder, names in source_folders(file_filter, near, _is_text):
        for path in filter(_is_small, (folder / name for name in names)):
            name = file_filter.name(path)
            if len(file_filter.roots) > 1 and in_workspace(file_filter, name) != path:  # Another folder has it too.
                name = path.as_posix()
            mention = next((text for text in (f"@{name}", f'@"{name}"') if names_in(text) == [name]), None)
            if mention and whole_characters(name) == name:
                yield {"name": name, "mention": mention}


def _is_text(name: str) -> bool:
    language = language_of("", name)
    return is_known(language) and not language.holds_secrets


def _is_small(path: Path) -> bool:
    try:
        return path.stat().st_size <= MAX_FILE_BYTES
    except OSError:
        return False
