"""Picks holes at random in a folder of code. The same seed gives the same holes."""

import random
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cache
from itertools import cycle
from pathlib import Path

from ..context.exclusions import MAX_FILE_BYTES, FileFilter, read_source
from ..context.index.listing import is_minified, is_source, source_folders
from ..languages.registry import language_of
from ..text import whole_characters
from .holes import KINDS, File, Hole, Kind, holes_in

_MAX_FILES_TRIED = 100  # for one hole; then its kind is given up, since some languages have no bodies


class Repository:
    """Skips the files that the language server excludes, and also hidden folders, dependencies and minified files."""

    def __init__(self, path: Path) -> None:
        self._path = path.resolve()
        self.is_folder = self._path.is_dir()
        self.root = self._path if self.is_folder else self._path.parent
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

    def paths(self) -> list[Path]:
        """Lists the source files, in the order of a depth-first walk."""
        if not self.is_folder:
            return [self._path] if is_source(self._path.name) and self._path.is_file() else []
        folders = sorted(source_folders(self.file_filter), key=lambda found: found[0].parts)
        return [folder / name for folder, names in folders for name in names]

    def file(self, path: Path) -> File | None:
        if not self.file_filter.allows(path) or (text := read_source(path)) is None or is_minified(text):
            return None
        name = whole_characters(path.relative_to(self.root).as_posix())
        return File(name, language_of("", path.name).name, text)

    def _sizes(self) -> Iterator[tuple[Path, int]]:
        for path in self.paths():
            with suppress(OSError):
                if 0 < (size := path.stat().st_size) <= MAX_FILE_BYTES:
                    yield path, size

    def _by_kind(self, path: Path) -> dict[Kind, list[Hole]]:
        file = self.file(path)
        holes = list(holes_in(file)) if file else []
        return {kind: [hole for hole in holes if hole.kind == kind] for kind in KINDS}
