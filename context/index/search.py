"""Searches the workspace: the saved files' index, which may be shared, with this editor's open files laid over it."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from tantivy import IndexWriter, Occur

from ...languages.language import Language
from .windows import WindowIndex, number_of, put, words_of

_MAX_QUERY_WORDS = 48
_MAX_HITS = 10_000


class Window(NamedTuple):
    path: Path
    row: int  # of its first line
    score: float


class SearchIndex:
    """One thread may change it, while any thread searches what was last committed."""

    def __init__(self) -> None:
        self.saved = WindowIndex()
        self.listed: dict[int, str] = {}  # the paths by their numbers. No other saved file is ever found.
        self._unsaved = WindowIndex()
        self._opened: dict[int, str] = {}
        self._has_changed = False

    def put(self, path: Path, language: Language, text: str) -> None:
        """Takes an open file's text, which hides the saved one."""
        put(self._writer, str(path), language, text)
        self._opened, self._has_changed = self._opened | {number_of(str(path)): str(path)}, True

    def remove(self, path: Path) -> None:
        self._writer.delete_documents_by_term("file", number_of(str(path)))
        self._opened = {file: name for file, name in self._opened.items() if name != str(path)}
        self._has_changed = True

    def commit(self) -> None:
        if self._has_changed:
            self._writer.commit()
            self._unsaved.reload()
            self._has_changed = False

    def windows(self, text: str, language: Language, limit: int) -> list[Window]:
        """Gives the windows whose words best match those of `text`, the best first."""
        words = list(dict.fromkeys(reversed(words_of(text))))[:_MAX_QUERY_WORDS]
        return self._search(words, Occur.Should, language, limit)[:limit]

    def files_with(self, name: str, language: Language) -> set[Path]:
        """Gives the files that have the name, and some that only have its parts close together."""
        return {window.path for window in self._search(words_of(name), Occur.Must, language, _MAX_HITS)}

    @cached_property
    def _writer(self) -> IndexWriter:
        return self._unsaved.writer()

    def _search(self, words: Sequence[str], occur: Occur, language: Language, limit: int) -> list[Window]:
        if not words:
            return []
        saved, unsaved, opened, listed = self.saved, self._unsaved, self._opened, self.listed
        # The two lists' scores are comparable only if a word counts as equally rare in both.
        larger = max(saved, unsaved, key=lambda index: index.size)
        found = []
        for index, paths, hidden in ((saved, listed, opened), (unsaved, opened, {})):
            weights = {word: 1 if index is larger else larger.rarity(word) / index.rarity(word) for word in words}
            hits = index.search(weights, occur, language, limit, hidden)
            found += [Window(Path(paths[hit.file]), hit.row, hit.score) for hit in hits if hit.file in paths]
        return sorted(found, key=lambda window: -window.score)
