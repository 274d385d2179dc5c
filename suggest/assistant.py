"""Answers what our own editors ask: it picks the window, and holds back what is doubtful."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass, replace

from ..engine.backend import Backend, Piece, Priority, Sampling
from ..models.prompts.prompt import Document, Prompt, Snippet
from ..models.prompts.prompt_format import PromptFormat
from ..protocol import Suggestion, SuggestReply, SuggestRequest
from .cursor.cursor import Cursor
from .judge import confidence, leaves_syntax_error
from .pipeline import Suggester

SHORT_WINDOW = 256
_MAX_PREFILL_S = 0.25  # about the time between two keystrokes


@dataclass(frozen=True)
class Assistant:
    prompt_format: PromptFormat
    defaults: Sampling
    window: int | None
    min_confidence: float
    prefill_s: Callable[[Prompt], float] = lambda _: 0.0  # how long the part that is not cached would take

    async def answer(self, request: SuggestRequest, backend: Backend, deadline: float) -> SuggestReply:
        suggester, is_shortened = await asyncio.to_thread(self._prepare, request)
        max_tokens = self.defaults.max_tokens if request.count else 0
        sampling = replace(self.defaults, max_tokens=max_tokens, is_short_window=is_shortened)
        if request.is_speculative:
            sampling = replace(sampling, priority=Priority.SPECULATIVE)
        patience_s = None if request.patience_ms is None else request.patience_ms / 1000
        if request.is_automatic and self.min_confidence:
            sampling = replace(sampling, logprobs=0, needs_logprobs=False)
        pieces = await suggester.alternatives(backend, sampling, request.count, deadline, patience_s)
        suggestions = [Suggestion(text=piece.text, reason=piece.empty_reason) for piece in pieces]
        if request.is_automatic and pieces[0].text:
            suggestions = [await asyncio.to_thread(self._vetted, suggester.cursor, pieces[0])]
        return SuggestReply(suggestions=suggestions, is_shortened=is_shortened)

    def _prepare(self, request: SuggestRequest) -> tuple[Suggester, bool]:
        def prepared(document: Document, window: int | None) -> Suggester:
            max_tokens = self.defaults.max_tokens
            return Suggester.prepare(
                self.prompt_format, document, max_tokens, window, request.indent, chooses_mode=True
            )

        document = Document(request.prefix, request.suffix, request.path, request.language)
        references = tuple(Snippet(other.path, other.text) for other in request.snippets)
        full = prepared(replace(document, references=references), self.window)
        if request.may_shorten and (full_s := self.prefill_s(full.prompt)) > _MAX_PREFILL_S:
            short = prepared(document, SHORT_WINDOW)
            if 2 * self.prefill_s(short.prompt) < full_s:
                return short, True
        return full, False

    def _vetted(self, cursor: Cursor, piece: Piece) -> Suggestion:
        if leaves_syntax_error(cursor, piece.text):
            return Suggestion(text="", reason="unfinished")
        sureness = confidence(piece.scores, piece.text)
        if sureness is not None and sureness < self.min_confidence:
            return Suggestion(text="", reason="unsure", confidence=sureness, withheld=piece.text)
        return Suggestion(text=piece.text, confidence=sureness)
