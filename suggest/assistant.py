"""Answers what our own editors ask: it picks the window, and holds back what the model is unsure of."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass, replace

from ..engine.backend import Backend, Piece, Priority, RefusedError, Sampling
from ..models.prompts.dialect import Dialect
from ..models.prompts.prompt import Document, Prompt, Snippet
from ..protocol import Suggestion, SuggestReply, SuggestRequest
from .confidence import confidence
from .suggester import Suggester

SHORT_WINDOW = 256
_TOLERABLE_READING_S = 0.5


@dataclass(frozen=True)
class Assistant:
    dialect: Dialect
    defaults: Sampling
    window: int | None
    min_confidence: float
    reading_s: Callable[[Prompt], float] = lambda _: 0.0  # how long the part that is not cached would take

    async def answer(self, request: SuggestRequest, backend: Backend, deadline: float) -> SuggestReply:
        suggester, is_shortened = await asyncio.to_thread(self._prepare, request)
        sampling = self.defaults if request.count else replace(self.defaults, max_tokens=0)
        if request.is_speculative:
            sampling = replace(sampling, priority=Priority.SPECULATIVE)
        patience_s = None if request.patience_ms is None else request.patience_ms / 1000
        scored = replace(sampling, logprobs=0) if request.is_automatic and self.min_confidence else sampling
        try:
            pieces = await suggester.alternatives(backend, scored, request.count, deadline, patience_s)
        except RefusedError:  # not every upstream has log-probabilities
            if scored is sampling:
                raise
            pieces = await suggester.alternatives(backend, sampling, request.count, deadline, patience_s)
        return SuggestReply(suggestions=[self._judged(piece) for piece in pieces], is_shortened=is_shortened)

    def _prepare(self, request: SuggestRequest) -> tuple[Suggester, bool]:
        def prepared(document: Document, window: int | None) -> Suggester:
            max_tokens = self.defaults.max_tokens
            return Suggester.prepare(self.dialect, document, max_tokens, window, request.indent, chooses_mode=True)

        document = Document(request.prefix, request.suffix, request.path, request.language)
        references = tuple(Snippet(other.path, other.text) for other in request.snippets)
        full = prepared(replace(document, references=references), self.window)
        if request.may_shorten and (full_s := self.reading_s(full.prompt)) > _TOLERABLE_READING_S:
            short = prepared(document, SHORT_WINDOW)
            if 2 * self.reading_s(short.prompt) < full_s:
                return short, True
        return full, False

    def _judged(self, piece: Piece) -> Suggestion:
        sureness = confidence(piece.scores, piece.text)
        if sureness is not None and sureness < self.min_confidence:
            return Suggestion(text="", reason="unsure", confidence=sureness, withheld=piece.text)
        return Suggestion(text=piece.text, reason=piece.empty_reason, confidence=sureness)
