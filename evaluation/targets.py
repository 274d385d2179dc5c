"""Asks for a suggestion at each hole. The target is either our own pipeline or any OpenAI-style server."""

import sys
import time
from collections import deque
from collections.abc import Sequence
from contextlib import aclosing
from dataclasses import dataclass
from typing import Protocol

from tqdm import tqdm

from ..context.imports import imports_of
from ..context.snippet_cache import SnippetCache, SnippetKey
from ..context.snippets import SourceFile
from ..engine.backend import EngineError
from ..engine.upstream.client import FAILURES, UpstreamClient
from ..protocol import PREFIX_CHARS, SUFFIX_CHARS, ContextSnippet, EditorRequest, Suggestion
from ..suggest.cursor.lexer import LexerState, indent_of, lex
from ..suggest.cursor.lexicon import lexicon_of
from ..suggest.pipeline import suggest
from ..suggest.request import CompletionModel, SuggestionRequest
from ..text import with_line_feeds
from .holes import File, Hole
from .repository import Repository
from .scores import Result, scored

_OPEN_FILES = 5
_MAX_FAILURES = 3  # in a row


class Target(Protocol):
    async def ask(self, hole: Hole) -> Suggestion: ...


class PipelineTarget:
    """Sends the automatic request that the language server would, but with no short window and no early cut-off.

    The last few files that were visited, if they are in the same language, count as the editor's open files.
    """

    def __init__(self, model: CompletionModel, repository: Repository | None) -> None:
        self._model, self._repository = model, repository
        self._visited: deque[File] = deque(maxlen=_OPEN_FILES + 1)  # the latest first
        self._snippet_caches: dict[str, SnippetCache] = {}

    async def ask(self, hole: Hole) -> Suggestion:
        body = EditorRequest(
            prefix=hole.prefix[-PREFIX_CHARS:],
            suffix=hole.suffix[:SUFFIX_CHARS],
            path=hole.file.name if self._repository else "",
            language=hole.file.language,
            snippets=await self._snippets(hole, self._repository) if self._repository else [],
            is_automatic=True,
            may_replace=True,
        )
        suggestions = await suggest(SuggestionRequest.from_editor(body, self._model), self._model)
        return (await suggestions.editor_reply()).suggestions[0]

    async def _snippets(self, hole: Hole, repository: Repository) -> list[ContextSnippet]:
        def source(file: File, text: str) -> SourceFile:
            return SourceFile(repository.root / file.name, file.language, text.splitlines(keepends=True))

        if (file := hole.file) not in self._visited:
            self._visited.appendleft(file)
        own = source(file, hole.prefix + hole.suffix)
        others = [one for one in self._visited if one != file and one.language == file.language]
        # The imports also serve as the revision. If the hole hides an import, its snippet must go too.
        imports = tuple(imports_of(file.language, own.lines))
        key = SnippetKey(imports, hole.row, frozenset(imports))
        cache = self._snippet_caches.setdefault(file.name, SnippetCache(own.path, repository.file_filter))
        return await cache.get(key, lambda: (own, hole.row, [source(one, one.text) for one in others]), False)


@dataclass(frozen=True)
class ServerTarget:
    """Takes another server's output with no clean-up, except for the cut that any plugin would make."""

    client: UpstreamClient
    fields: dict[str, object]  # sent with every request
    prefix_chars: int
    sends_suffix: bool

    async def ask(self, hole: Hole) -> Suggestion:
        prefix = hole.prefix[-self.prefix_chars :]
        if len(prefix) < hole.start and "\n" in prefix.rstrip():
            prefix = prefix.partition("\n")[2]
        body = {**self.fields, "prompt": prefix, "stream": True}
        body |= {"suffix": hole.suffix[: self.prefix_chars // 3]} if self.sends_suffix else {}
        body |= {} if hole.kind == "body" else {"stop": ["\n"]}
        written = ""
        async with aclosing(self.client.events(body)) as events:
            async for event in events:
                if event.finish_reason in FAILURES:
                    break
                written += event.text
                text = cut_plainly(hole, with_line_feeds(written))
                if event.finish_reason is not None or text != with_line_feeds(written):
                    return Suggestion(text=text.rstrip(), reason=None if text.strip() else "blank")
        raise EngineError("The server's reply ended early, or is not a completion. Check --url, and see its log.")


def cut_plainly(hole: Hole, text: str) -> str:
    """Cuts the text at the end of the line, at the bracket that closes the hole, or where a body's indent ends."""
    first, *later = text.split("\n")
    if hole.kind == "brackets":
        ends = lex(lexicon_of(hole.file.language), LexerState(), first).ends
        return first[: next((end.column for end in ends if end.opened is None), None)]
    kept = [first]
    for line in later if hole.kind == "body" else ():
        if line.strip() and len(indent_of(line)) < len(hole.head):
            break
        kept.append(line)
    return "\n".join(kept)


async def run_evaluation(target: Target, holes: Sequence[Hole], results: list[Result], *, is_one_line: bool) -> None:
    """Appends to `results`, so an interrupted run keeps them. With `is_one_line`, only the first line is scored."""
    failures = 0
    with tqdm(holes, unit="place", leave=False, dynamic_ncols=True) as progress:
        if not progress.fp.isatty():  # In a log file, each update would be a new line.
            progress.mininterval = progress.maxinterval = 30
        for hole in progress:
            began = time.perf_counter()
            try:
                suggestion, failures = await target.ask(hole), 0
            except EngineError as error:
                if not results or (failures := failures + 1) == _MAX_FAILURES:
                    raise
                progress.write(f"{hole.file.name}:{hole.row + 1} counts as a miss. {error}", sys.stderr)
                suggestion = Suggestion(text="", reason="error")
            latency_ms = 1000 * (time.perf_counter() - began)
            if is_one_line:
                lines = {name: getattr(suggestion, name).partition("\n")[0] for name in ("text", "withheld")}
                suggestion = suggestion.model_copy(update=lines)
            results.append(scored(hole, suggestion, latency_ms))
            progress.set_postfix_str(f"{sum(one.is_exact for one in results) / len(results):.0%} exact", refresh=False)
