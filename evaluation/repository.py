"""Picks holes at random in a folder of code. The same seed gives the same holes."""

import os
import random
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cache
from itertools import cycle
from pathlib import Path

from ..context.exclusions import MAX_FILE_BYTES, FileFilter, is_shareable
from ..errors import ForetypeError
from ..languages.registry import is_known, language_of
from ..text import decode_text, with_line_feeds
from .holes import KINDS, File, Hole, Kind, holes_in

_SKIPPED_FOLDERS = frozenset({"__pycache__", "node_modules", "site-packages", "third_party", "vendor"})
_MINIFIED_LINE_CHARS = 200  # on average
_MAX_FILES_TRIED = 100  # for one hole; then its kind is given up, since some languages have no bodies


class Repository:
    """Skips the files that the language server excludes, and also hidden folders, dependencies and minified files."""

    def __init__(self, path: Path) -> None:
        self._path = path.resolve()
        self.root = self._path if self._path.is_dir() else self._path.parent
        self.file_filter = FileFilter()
        self.file_filter.roots = frozenset({self.root})
        # The user named this folder, so it counts even if a repository above ignores it, as with an installed package.
        if not (self.root / ".git").exists() and not self.file_filter.allows_folder(self.root):
            self.file_filter.git_rules_root = self.root

    def holes(self, count: int, seed: int, kinds: Sequence[Kind] = KINDS) -> list[Hole]:
        """Picks up to `count` holes, of each kind in turn. They are sorted so that neighbours share a cached prefix."""
        rng, sizes, by_kind = random.Random(seed), dict(self._sizes()), cache(self._by_kind)
        pools = {kind: dict(sizes) for kind in kinds}
        chosen: list[Hole] = []
        for kind in cycle(kinds):
            if len(chosen) == count or not any(pools.values()):
                break
            pool = pools[kind]
            for _ in range(min(len(pool), _MAX_FILES_TRIED)):
                [path] = rng.choices(list(pool), list(pool.values()))
                if left := by_kind(path)[kind]:
                    chosen.append(left.pop(rng.randrange(len(left))))
                    break
                del pool[path]
            else:
                pool.clear()
        return sorted(chosen, key=lambda hole: (hole.file.name, hole.start, hole.end, hole.kind))

    def _sizes(self) -> Iterator[tuple[Path, int]]:
        for path in self._paths():
            with suppress(OSError):
                language = language_of("", path.name)
                is_code = is_known(language) and language.kind == "code" and path.suffix.lower() != ".ipynb"
                is_plain_file = is_code and path.is_file() and not path.is_symlink()
                if is_plain_file and 0 < (size := path.stat().st_size) <= MAX_FILE_BYTES:
                    yield path, size

    def _paths(self) -> Iterator[Path]:
        if self._path != self.root:
            yield self._path
            return
        for folder, folders, names in os.walk(self.root):
            own = (name for name in sorted(folders) if not name.startswith(".") and name not in _SKIPPED_FOLDERS)
            folders[:] = [name for name in own if self.file_filter.allows_folder(Path(folder, name))]
            yield from (Path(folder, name) for name in sorted(names))

    def _by_kind(self, path: Path) -> dict[Kind, list[Hole]]:
        found: dict[Kind, list[Hole]] = {kind: [] for kind in KINDS}
        with suppress(OSError, ForetypeError):  # unreadable, or not text
            text = with_line_feeds(decode_text(path.read_bytes(), path.name)) if self.file_filter.allows(path) else ""
            if is_shareable(text) and len(text) <= _MINIFIED_LINE_CHARS * (text.count("\n") + 1):
                name = path.relative_to(self.root).as_posix().encode(errors="replace").decode()
                for hole in holes_in(File(name, language_of("", path.name).name, text)):
                    found[hole.kind].append(hole)
        return found
