"""Tells, cheaply enough for every keystroke, whether a file that context came from has changed or been excluded."""

from collections.abc import Collection
from pathlib import Path

from .exclusions import FileFilter
from .git_repository import file_state


class DiskState:
    def __init__(self, paths: Collection[Path], file_filter: FileFilter) -> None:
        self._file_filter = file_filter
        self._files = {path: file_state(path) for path in paths}
        # Files in one folder have the same rules, unless they are links.
        samples = {path if path.is_symlink() else path.parent: path for path in paths}.values()
        self._rule_files = list({rule for path in samples for rule in file_filter.rule_files(path)})
        self._rules: object = None  # their states when all of the files were last found to be allowed
        self.is_current()

    def is_current(self) -> bool:
        if any(file_state(path) != state for path, state in self._files.items()):
            return False
        rules = self._file_filter.roots, list(map(file_state, self._rule_files))
        if rules != self._rules and not all(map(self._is_allowed, self._files)):
            return False
        self._rules = rules
        return True

    def _is_allowed(self, path: Path) -> bool:
        return self._file_filter.allows_folder(path) if path.is_dir() else self._file_filter.allows_as_context(path)
