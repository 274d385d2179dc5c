"""Lists the workspace's source files, beginning with those nearest the open ones."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from ...languages.registry import is_known, language_of
from ..exclusions import FileFilter

DEPENDENCIES = frozenset({"__pycache__", "node_modules", "site-packages", "third_party", "vendor"})
_MINIFIED_LINE_CHARS = 200  # on average


def is_source(name: str) -> bool:
    language = language_of("", name)
    return is_known(language) and language.kind == "code" and not name.lower().endswith(".ipynb")


def source_folders(
    file_filter: FileFilter, near: Iterable[Path] = (), is_wanted: Callable[[str], bool] = is_source
) -> Iterator[tuple[Path, list[str]]]:
    """Yields each folder with the names of its allowed source files. It follows no links."""
    roots = frozenset(root for root in file_filter.roots if root.is_absolute())
    starts = [path.parent for path in near if is_reachable(path.parent, roots)]
    # This is a breadth-first search that goes up as well as down. A root comes last if nothing leads to it.
    queue, later, seen = deque(starts), deque(sorted(roots)), set[Path]()
    while queue or later:
        if (folder := (queue or later).popleft()) in seen:
            continue
        seen.add(folder)
        if folder not in roots:
            queue.append(folder.parent)
        if (allows := file_filter.file_test(folder)) is not None:
            folders, names = _entries(folder)
            queue += (folder / name for name in folders if _is_own(name))
            yield folder, [name for name in names if is_wanted(name) and allows(name)]


def is_minified(text: str) -> bool:
    return len(text) > _MINIFIED_LINE_CHARS * (text.count("\n") + 1)


def _is_own(folder_name: str) -> bool:
    return not folder_name.startswith(".") and folder_name not in DEPENDENCIES


def is_reachable(folder: Path, roots: frozenset[Path]) -> bool:
    """Tells whether a search down from a root would come to the folder."""
    for above in (folder, *folder.parents):
        if above in roots:
            return True
        if not _is_own(above.name) or os.path.islink(above):  # noqa: PTH114 (pathlib raises for a very long name)
            break
    return False


def _entries(folder: Path) -> tuple[list[str], list[str]]:
    """Gives the names of the folders and of the files."""
    try:
        with os.scandir(folder) as found:
            entries = sorted(found, key=lambda entry: entry.name)
        folders = [entry.name for entry in entries if entry.is_dir(follow_symlinks=False)]
        return folders, [entry.name for entry in entries if entry.is_file(follow_symlinks=False)]
    except (OSError, ValueError):
        return [], []
