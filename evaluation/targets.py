"""Asks for a suggestion at each hole. The target is either our own pipeline or any OpenAI-style server."""

import asyncio
import sys
import time
from collections.abc import Sequence
from contextlib import aclosing
from dataclasses import dataclass, replace
from functools import partial
from typing import Protocol

from tqdm import tqdm

from ..client.retry import backoff_s, retry_after_s
from ..context.chooser import Context, ContextChooser
from ..context.index.workspace import WorkspaceIndex
from ..context.project import Place
from ..engine.backend import EngineError
from ..engine.upstream.client import FAILURES, RateLimitError, UpstreamClient
from ..languages.registry import language_of
from ..masking.requests import masked_suggestion_request, safe_suggestion
from ..masking.scan import secret_values
from ..protocol import PREFIX_CHARS, SUFFIX_CHARS, EditorRequest, Suggestion
from ..suggest.infill_cuts import InfillCuts
from ..suggest.pipeline import suggest
from ..suggest.request import CompletionModel, SuggestionRequest
from ..syntax.lexer import LexerState, indent_of, lex
from ..syntax.lexicon import lexicon_of
from ..syntax.snapshot import Snapshot
from ..text import with_line_feeds
from .history import TYPED_CHARS
from .holes import Hole
from .repository import Repository
from .scores import Result, scored
from .typist import Typing, type_hole

_MAX_FAILURES = 3  # in a row
_MAX_RETRIES = 6  # after a 429
_MAX_RETRY_WAIT_S = 120


class Target(Protocol):
    async def ask(self, hole: Hole) -> Suggestion: ...

    async def type(self, hole: Hole) -> list[Typing]:
        """Types the hole that was last asked about, once for each threshold that is being measured."""


class PipelineTarget:
    """Sends the automatic request that the language server would, but with no short window and no early cut-off."""

    def __init__(self, model: CompletionModel, repository: Repository | None, thresholds: Sequence[float] = ()) -> None:
        # One hole's prompt may have the next one's answer, which text that was moved from there would remember.
        self._model, self._editor = replace(model, may_move=False), repository and SimulatedEditor(repository)
        self._thresholds, self._context = thresholds, Context([])

    async def ask(self, hole: Hole) -> Suggestion:
        if self._model.infill_cuts:  # The order of the holes must not matter.
            self._model = replace(self._model, infill_cuts=InfillCuts())
        self._context = await self._editor.context(hole) if self._editor else Context([])
        return await self._suggest(hole, self._model.min_confidence, hole.row)

    async def type(self, hole: Hole) -> list[Typing]:
        """The typist never pauses, so the context stays the same."""
        asks = {least: partial(self._suggest, min_confidence=least, context_row=hole.row) for least in self._thresholds}
        return [await type_hole(hole, least, ask) for least, ask in asks.items()]

    async def _suggest(self, hole: Hole, min_confidence: float, context_row: int) -> Suggestion:
        context = self._context
        body = EditorRequest(
            prefix=hole.prefix[-PREFIX_CHARS:],
            suffix=hole.suffix[:SUFFIX_CHARS],
            path=hole.file.name if self._editor else "",
            language=hole.file.language,
            is_automatic=True,
            may_replace=True,
            min_confidence=min_confidence,
            **context.request_fields(hole.row - context_row),
        )
        masked = masked_suggestion_request(body, context.secrets)
        suggestions = await suggest(SuggestionRequest.from_editor(masked.message, self._model), self._model)
        return safe_suggestion(masked, (await suggestions.editor_reply()).suggestions[0])


class SimulatedEditor:
    """Has only the hole's file open, without the hidden text, so that nothing can find that text."""

    def __init__(self, repository: Repository) -> None:
        self._repository, self._index = repository, WorkspaceIndex(repository.file_filter)
        self._choosers: dict[str, ContextChooser] = {}
        if repository.is_folder:
            self._index.scan()

    async def context(self, hole: Hole) -> Context:
        """The user pauses at the hole, or at the start of its line if the hole is one of an added line."""
        typed = TYPED_CHARS if hole.kind == "added" else 0
        paused, now = self._place(hole, hole.start - typed), self._place(hole, hole.start)
        self._index.set_buffers([paused.own])
        chooser = self._choosers.setdefault(
            hole.file.name, ContextChooser(self._repository.file_filter, self._index.search)
        )
        chooser.keep(await chooser.search(paused))
        return await chooser.context(now)

    def _place(self, hole: Hole, cursor: int) -> Place:
        file, before = hole.file, hole.file.text[:cursor]
        lines = (before + hole.suffix).split("\n")
        own = Snapshot(language_of(file.language), lines, self._repository.root / file.name)
        return Place(own, (hole.row, len(before.rpartition("\n")[2])))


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
        request = EditorRequest(prefix=prefix, suffix=hole.suffix[: self.prefix_chars // 3], path="", language="")
        masked = masked_suggestion_request(request, secret_values(hole.file.text)).message
        body = {**self.fields, "prompt": masked.prefix, "stream": True}
        body |= {"suffix": masked.suffix} if self.sends_suffix else {}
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

    async def type(self, hole: Hole) -> list[Typing]:
        """Another server's holes are not typed, since that would take a request for each key."""
        return []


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


def first_line(suggestion: Suggestion) -> Suggestion:
    lines = {name: getattr(suggestion, name).partition("\n")[0] for name in ("text", "withheld")}
    return suggestion.model_copy(update=lines)


async def _ask_with_retries(target: Target, hole: Hole) -> tuple[Suggestion, float]:
    """Also gives the time at which the last attempt began, since waiting out a rate limit is not latency."""
    failures = 0
    while True:
        began = time.perf_counter()
        try:
            return await target.ask(hole), began
        except RateLimitError as error:
            failures += 1
            if failures > _MAX_RETRIES:
                raise
            await asyncio.sleep(min(retry_after_s(error.retry_after) or backoff_s(failures), _MAX_RETRY_WAIT_S))


async def run_evaluation(target: Target, holes: Sequence[Hole], results: list[Result], *, is_one_line: bool) -> None:
    """Appends to `results`, so an interrupted run keeps them. With `is_one_line`, only the first line is scored."""
    failures = 0
    with tqdm(holes, unit="place", leave=False, dynamic_ncols=True) as progress:
        if not progress.fp.isatty():  # In a log file, each update would be a new line.
            progress.mininterval = progress.maxinterval = 30
        for hole in progress:
            began, typing = time.perf_counter(), []
            try:
                suggestion, began = await _ask_with_retries(target, hole)
                ended = time.perf_counter()
                typing, failures = await target.type(hole), 0
            except EngineError as error:
                if not results or (failures := failures + 1) == _MAX_FAILURES:
                    raise
                progress.write(f"{hole.file.name}:{hole.row + 1} counts as a miss. {error}", sys.stderr)
                suggestion = Suggestion(text="", reason="error")
                ended = time.perf_counter()
            result = scored(hole, first_line(suggestion) if is_one_line else suggestion, 1000 * (ended - began))
            results.append(replace(result, typing=typing))
            progress.set_postfix_str(
                f"{sum(result.is_exact for result in results) / len(results):.0%} exact", refresh=False
            )
