"""Matches paths against files that have the syntax of `.gitignore`."""

import os
import re
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from pathspec import GitIgnoreSpec

from ..errors import UsageError
from ..text import decode_text
from .git_repository import file_state


class _Rules(NamedTuple):
    files: GitIgnoreSpec
    folders: GitIgnoreSpec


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
        if verdict := next((one for one in verdicts if one is not None), None):
            break
    return verdict


def _rules_in(path: Path) -> _Rules | None:
    try:
        return _read_rules(path, file_state(path)) if path.is_file() else None
    except (OSError, UsageError):
        return None


@lru_cache(256)
def _read_rules(path: Path, _state: object) -> _Rules:
    text = decode_text(path.read_bytes(), path.name, errors="replace")  # One bad byte must not cost a rule.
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
