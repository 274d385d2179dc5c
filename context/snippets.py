"""Chooses the snippets for a cursor: imported definitions, recent edits, and similar code in open files."""

import re
import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import chain, islice, zip_longest
from pathlib import Path

from ..languages.language import Language
from ..languages.modules import Importer
from ..languages.registry import language_of
from ..protocol import ContextSnippet
from .definitions import definitions_in
from .exclusions import FileFilter, is_shareable
from .imports import imports_of

_TOTAL_CHARS = 6000  # The server keeps as much of this as fits in a quarter of its window.
_SNIPPET_CHARS = 500
_SNIPPET_LINES = 12
_MAX_PER_KIND = 4
_MAX_OPEN_FILES = 20
_IMPORTED_CHARS = 1 << 20  # a limit on the imported files in total, since parsing delays the first suggestion
_SEARCHED_LINES = 3000
_PROMPT_ROWS = 150  # the rows above the cursor that are probably in the prompt already
_MIN_SIMILARITY = 0.05

_WORD = re.compile(r"[^\W\d]\w{2,}")
_LINE_CHARS = 300


@dataclass(frozen=True)
class SourceFile:
    path: Path
    language: str
    lines: Sequence[str]  # with their line endings
    edits: tuple[tuple[int, int], ...] = ()  # recent edits as (age, row); the editor's newest has age 0

    def words(self, rows: range) -> frozenset[str]:
        lines = self.lines[max(0, rows.start) : max(0, rows.stop)]
        return frozenset(_WORD.findall(" ".join(line[:_LINE_CHARS] for line in lines)))


def choose_snippets(
    own: SourceFile, row: int, others: Sequence[SourceFile], file_filter: FileFilter
) -> list[tuple[Path, ContextSnippet]]:
    """Gives the most useful snippets first, skipping any that mostly repeats the prompt or an earlier snippet.

    `own` is the file being edited, and `others` are the other open files, the most recently used first.
    """
    allowed = (other for other in others[:_MAX_OPEN_FILES] if file_filter.allows_as_context(other.path))
    others = [other for other in allowed if is_shareable("".join(other.lines))]
    near = own.words(range(row - 20, row + 5))
    kinds = (_definitions(own, row, near, others, file_filter), _edits(own, row, others), _similar(near, others))
    seen = {line.strip() for line in own.lines[max(0, row - _PROMPT_ROWS) : row + 20]}
    chosen, room = [], _TOTAL_CHARS
    # The kinds take turns, so that a small budget has some of each.
    for path, text in filter(None, chain.from_iterable(zip_longest(*(islice(kind, _MAX_PER_KIND) for kind in kinds)))):
        text = _shortened(text)
        code_lines = {line.strip() for line in text.splitlines() if any(map(str.isalnum, line))}
        if 2 * len(code_lines - seen) > len(code_lines) and len(text) <= room:
            seen, room = seen | code_lines, room - len(text)
            chosen.append((path, ContextSnippet(path=_utf8_safe(file_filter.name(path)), text=_utf8_safe(text))))
    return chosen


def _definitions(
    own: SourceFile, row: int, near: frozenset[str], others: Sequence[SourceFile], file_filter: FileFilter
) -> Iterator[tuple[Path, str]]:
    """Yields a snippet for each imported file. Names used near the cursor come first, then those imported by name."""
    found = []
    for path, (text, names) in _imported_files(own, row, near, others, file_filter).items():
        defined = definitions_in(_imported_language(path, language_of(own.language)), text)
        listed = [one for one in defined if (one.names & names if names else any(name[0] != "_" for name in one.names))]
        listed.sort(key=lambda one: near.isdisjoint(one.names))
        if listed:
            found.append((near.isdisjoint(listed[0].names), not names, path, "\n".join(one.text for one in listed)))
    yield from (entry[2:] for entry in sorted(found))


def _imported_files(
    own: SourceFile, row: int, near: frozenset[str], others: Sequence[SourceFile], file_filter: FileFilter
) -> dict[Path, tuple[str, frozenset[str]]]:
    """Gives each file's text, and the names that are imported from it."""
    resolve = language_of(own.language).modules
    if resolve is None or not own.path.is_absolute():
        return {}
    root, unsaved = file_filter.root_of(own.path), {other.path: other for other in others}

    @cache
    def read(path: Path) -> str | None:
        if path == own.path:
            return None
        return "".join(unsaved[path].lines) if path in unsaved else file_filter.read(path, root)

    importer = Importer(own.path, [folder for folder in own.path.parents if folder.is_relative_to(root)], read, near)
    wanted: dict[Path, tuple[str, frozenset[str]]] = {}
    room = _IMPORTED_CHARS
    # The cursor's line may be an import, but if it is half typed it may also hide those below it from the parser.
    heads = own.lines, [*own.lines[:row], *own.lines[row + 1 :]]
    for imported in dict.fromkeys(one for head in heads for one in imports_of(own.language, head)):
        places = (
            {path: text for path in place if (text := read(path)) is not None}
            for place in resolve(imported.module, importer)
        )
        for path, text in next(filter(None, places), {}).items():
            if path in wanted or len(text) <= room:
                room -= 0 if path in wanted else len(text)
                wanted[path] = text, imported.names | wanted.get(path, ("", frozenset()))[1]
    return wanted


def _imported_language(path: Path, importer: Language) -> Language:
    language = language_of("", path.name)
    return importer if language.grammar is None or path.suffix[1:] in importer.shared_extensions.split() else language


def _edits(own: SourceFile, row: int, others: Sequence[SourceFile]) -> Iterator[tuple[Path, str]]:
    edits = [(age, at, source) for source in (own, *others) for age, at in source.edits]
    for _, at, source in sorted(edits, key=lambda edit: edit[0]):
        if source is not own or not row - _PROMPT_ROWS < at < row + 20:
            yield source.path, "".join(source.lines[max(0, at - 3) : at + 4])


def _similar(near: frozenset[str], others: Sequence[SourceFile]) -> Iterator[tuple[Path, str]]:
    """Yields from each open file the run of lines whose words best match those near the cursor (Jaccard index)."""
    best = []
    for recency, other in enumerate(others):
        step = _SNIPPET_LINES // 2
        starts = range(0, min(len(other.lines), _SEARCHED_LINES), step)
        halves = [*(other.words(range(start, start + step)) for start in starts), frozenset()]
        stretches = (halves[index] | halves[index + 1] for index in range(len(starts)))
        scores = [len(words & near) / (len(words | near) or 1) for words in stretches]
        if max(scores) >= _MIN_SIMILARITY:
            best.append((-max(scores), recency, starts[scores.index(max(scores))]))
    for _, recency, start in sorted(best):
        yield others[recency].path, "".join(others[recency].lines[start : start + _SNIPPET_LINES])


def _shortened(text: str) -> str:
    lines = [line.rstrip() for line in text[: 4 * _SNIPPET_CHARS].splitlines() if line.strip()][:_SNIPPET_LINES]
    text = textwrap.dedent("\n".join(lines)) + "\n"
    return text[: text.rfind("\n", 0, _SNIPPET_CHARS) + 1]


def _utf8_safe(text: str) -> str:
    return text.encode(errors="replace").decode()
