"""The two things that can be measured: our own pipeline, and any OpenAI-style server."""

import sys
import time
from collections import deque
from collections.abc import Sequence
from contextlib import aclosing
from dataclasses import dataclass
from typing import Protocol

from tqdm import tqdm

from ..context.imports import imports_of
from ..context.snippets import FAR_ROWS, SourceFile, choose_snippets
from ..engine.backend import Backend, EngineError
from ..engine.upstream.client import FAILURES, UpstreamClient
from ..protocol import PREFIX_CHARS, SUFFIX_CHARS, ContextSnippet, Suggestion, SuggestRequest
from ..suggest.assistant import Assistant
from ..suggest.cursor.lexer import LexerState, indent_of, lex
from ..suggest.cursor.lexicon import lexicon_of
from ..text import with_line_feeds
from .holes import File, Hole
from .repository import Repository
from .scores import Result, scored

_OPEN_FILES = 5

_MAX_FAILURES = 3  # in a row


class Target(Protocol):
    async def ask(self, hole: Hole) -> Suggestion: ...


class PipelineTarget:
    """Asks as the language server does unprompted, but waits for the full window and the whole suggestion.

    The files that were visited last count as open.
    """

    def __init__(self, assistant: Assistant, backend: Backend, deadline_s: float, repository: Repository | None):
        self._assistant, self._backend, self._deadline_s, self._repository = assistant, backend, deadline_s, repository
        self._visited: deque[File] = deque(maxlen=_OPEN_FILES + 1)  # the last one first
        self._pinned: tuple[object, int, list[ContextSnippet]] | None = None

    async def ask(self, hole: Hole) -> Suggestion:
        request = SuggestRequest(
            prefix=hole.prefix[-PREFIX_CHARS:],
            suffix=hole.suffix[:SUFFIX_CHARS],
            path=hole.file.name if self._repository else "",
            language=hole.file.language,
            snippets=self._snippets(hole),
            is_automatic=True,
        )
        reply = await self._assistant.answer(request, self._backend, time.monotonic() + self._deadline_s)
        return reply.suggestions[0]

    def _snippets(self, hole: Hole) -> list[ContextSnippet]:
        if (repository := self._repository) is None:
            return []

        def source(file: File, text: str) -> SourceFile:
            return SourceFile(repository.root / file.name, file.language, text.splitlines(keepends=True))

        file = hole.file
        if file not in self._visited:
            self._visited.appendleft(file)
        own = source(file, hole.prefix + hole.suffix)
        place = file, tuple(imports_of(file.language, own.lines))  # a hidden import must not give its snippet away
        if self._pinned is None or self._pinned[0] != place or abs(self._pinned[1] - hole.row) > FAR_ROWS:
            others = [source(one, one.text) for one in self._visited if one != file and one.language == file.language]
            chosen = choose_snippets(own, hole.row, others, repository.file_filter)
            self._pinned = place, hole.row, [snippet for _, snippet in chosen]
        return self._pinned[2]


@dataclass(frozen=True)
class ServerTarget:
    """Takes the output as it comes, with no clean-up but `cut_plainly`."""

    client: UpstreamClient
    fields: dict[str, object]  # of every request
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
    """As any plugin would: at the end of the line, of the brackets that the cursor is in, or of a body's indent."""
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
    """Adds to `results` as it goes, so that an interrupted run keeps them. With `is_one_line`, only one is scored."""
    failures = 0
    with tqdm(holes, unit="place", leave=False, dynamic_ncols=True) as progress:
        if not progress.fp.isatty():  # a log wants few lines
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
