"""Counts the work that one request causes. It never holds the user's text, so it is safe to log."""

import time
from collections.abc import AsyncGenerator
from contextlib import aclosing
from dataclasses import dataclass, field, replace
from typing import Literal

from starlette.requests import Request

from ...engine.backend import Backend, Piece, Sampling
from ...models.prompts.prompt import Prompt

SCOPE_KEY = "foretype.stats"


@dataclass(eq=False)
class RequestStats:
    client: str
    owner: str = ""  # the hash of the API key, if the server has keys
    key_name: str = ""  # the person whose key it is
    began: float = field(default_factory=time.monotonic)
    first_token_s: float | None = None  # counted from `began`
    prompt_tokens: int = 0
    cached_tokens: int = 0
    completion_tokens: int = 0
    empty_reason: str | None = None
    is_superseded: bool = False
    error: Literal["engine", "server"] | None = None  # the part that failed

    @property
    def elapsed_s(self) -> float:
        return time.monotonic() - self.began

    @property
    def has_generated(self) -> bool:
        return bool(self.prompt_tokens or self.empty_reason)

    def metering(self, backend: Backend) -> Backend:
        """Wraps a backend, to count its tokens here and to label its work with this request's owner."""
        return _Metered(backend, self)


def stats_of(request: Request) -> RequestStats:
    stats: RequestStats = request.scope[SCOPE_KEY]
    return stats


@dataclass(frozen=True)
class _Metered:
    backend: Backend
    stats: RequestStats

    async def generate(self, prompt: Prompt, sampling: Sampling) -> AsyncGenerator[Piece]:
        # Only the first choice counts the prompt. The others would report the first one's prefill as a cache hit.
        stats, is_first = self.stats, sampling.choice == 0
        stats.prompt_tokens += prompt.token_count * is_first
        cached = written = 0
        try:
            async with aclosing(self.backend.generate(prompt, replace(sampling, owner=stats.owner))) as pieces:
                async for piece in pieces:
                    stats.first_token_s = stats.first_token_s or stats.elapsed_s
                    stats.cached_tokens += (piece.cached_tokens - cached) * is_first
                    stats.completion_tokens += piece.completion_tokens - written
                    cached, written = piece.cached_tokens, piece.completion_tokens
                    yield piece
        except Exception:
            stats.error = "engine"
            raise
