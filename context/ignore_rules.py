"""Matches paths against files that have the syntax of `.gitignore`, and reports the files that cannot be read."""

import logging
import os
import re
from collections.abc import Callable, Sequence
from functools import cache, lru_cache
from pathlib import Path
from typing import NamedTuple

from pathspec import GitIgnoreSpec

from ..errors import UsageError
from ..files import file_state
from ..text import decode_text

_log = logging.getLogger(__name__)


class _Rules(NamedTuple):
    files: GitIgnoreSpec
    folders: GitIgnoreSpec


_EVERYTHING = _Rules(*[GitIgnoreSpec.from_lines(["*"])] * 2)


def ignored_by(name: str, path: Path, top: Path, outer: Sequence[Path] = (), *, is_folder: bool = False) -> bool | None:
    """Applies the ignore files called `name` from `top` down, over the files in `outer`. None means no match.

    As in git, the deepest file with a matching rule wins, and `!` cannot re-include a file in an ignored folder.
    """
    parts, verdict = path.relative_to(top).parts, None
    names = [os.fsencode(part).decode("utf-8", "replace") for part in parts]  # as the rules are read, in any locale
    specs = [(0, _rules_in(file)) for file in outer]
    for depth in range(len(parts)):
        specs.append((depth, _rules_in(top.joinpath(*parts[:depth], name))))
        is_file = not is_folder and depth + 1 == len(parts)
        verdicts = (
            (rules.files if is_file else rules.folders).check_file("/".join(names[start : depth + 1])).include
            for start, rules in reversed(specs)
            if rules is not None
        )
        if verdict := next((found for found in verdicts if found is not None), None):
            break
    return verdict


def has_rule_for(ignore_files: Sequence[tuple[Path, Path]], folder: Path) -> Callable[[str], bool]:
    """Gives a quick test of whether any rule matches a file in `folder`. Each ignore file comes with its base."""
    found = ((_rules_in(file), top) for file, top in ignore_files)
    specs = [
        (rules.files, "".join(f"{part}/" for part in folder.relative_to(top).parts)) for rules, top in found if rules
    ]
    return lambda name: any(spec.check_file(start + name).include is not None for spec, start in specs)


def _rules_in(path: Path) -> _Rules | None:
    try:
        return _read_rules(path, file_state(path)) if path.is_file() else None
    except (OSError, UsageError) as error:
        if not os.path.lexists(path):  # Its folder cannot be searched, or it has just been deleted.
            return None
        report_unreadable(path, error, "it excludes everything that it applies to")
        return _EVERYTHING


@lru_cache(256)
def _read_rules(path: Path, _state: object) -> _Rules:
    text = decode_text(path.read_bytes(), path.name)
    lines = list(filter(_is_rule, text.splitlines()))
    # For `folder/`, pathspec lets `*` override a later `!*/`. So folders are matched as files, without the slash.
    as_files = filter(_is_rule, (re.sub(r"(?<=[^!/])/ *$", "", line) for line in lines))
    return _Rules(GitIgnoreSpec.from_lines(lines), GitIgnoreSpec.from_lines(as_files))


def _is_rule(line: str) -> bool:
    """Tells whether the line is well formed. Like git, we skip a malformed line and keep the others."""
    try:
        GitIgnoreSpec.from_lines([line])
    except (ValueError, re.error):
        return False
    return True


def report_unreadable(path: Path, error: OSError | UsageError, consequence: str) -> None:
    """Names each file only once."""
    cause = f"{path.name} cannot be read: {error.strerror}. Mend that." if isinstance(error, OSError) else str(error)
    _warn_once(f"In {str(path.parent)!r}, {cause} Until then, {consequence}.".replace("\n", "\\n"))


@cache
def _warn_once(message: str) -> None:
    _log.warning("%s", message)
