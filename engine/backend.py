"""What the server asks of an engine, and what comes back."""

from collections.abc import AsyncGenerator, Mapping
from dataclasses import dataclass, replace
from enum import IntEnum
from typing import Literal, Protocol

from ..errors import ForetypeError
from ..models.prompts.prompt import Prompt

NO_LOGPROB = -9999.0  # as OpenAI writes one that is missing or infinite


class EngineError(ForetypeError):
    """Generation failed. The message never quotes the prompt or the output."""


class OutOfMemoryError(EngineError):
    """There was no room for this request, though there may be for the next."""


class UnavailableError(EngineError):
    """The replica was lost, or none is ready. Another try may well succeed."""


class UpstreamError(EngineError):
    """The server that does the generating failed, or could not be understood."""


class UpstreamTimeoutError(UpstreamError):
    """It went silent."""


class Priority(IntEnum):
    INLINE = 0
    CHAT = 1
    SPECULATIVE = 2  # nobody waits for it yet, so it runs only while nothing else does


@dataclass(frozen=True)
class Sampling:
    max_tokens: int = 128
    min_tokens: int = 0
    temperature: float = 0.0
    top_k: int = 0  # 0 keeps all
    top_p: float = 1.0
    presence_penalty: float = 0.0
    frequency_penalty: float = 0.0
    repetition_penalty: float = 1.0
    seed: int | None = None
    choice: int = 0  # which of a request's choices this is; each draws its own numbers from the seed
    stop: tuple[str, ...] = ()
    logprobs: int | None = None  # score each token, and list this many of the likeliest beside it
    needs_logprobs: bool = True  # or else a backend that has none goes on without
    score_prompt: bool = False
    priority: Priority = Priority.INLINE
    is_short_window: bool = False  # its prompt is worth caching only until the owner's next other one has been read
    owner: str = ""  # whose request this is; nothing computed for one owner serves another

    def within(self, max_length: int | None, prompt: Prompt) -> "Sampling":
        """Lowers `max_tokens` so that the prompt and the output together have at most `max_length` tokens."""
        room = self.max_tokens if max_length is None else max_length - prompt.token_count
        return replace(self, max_tokens=max(0, min(self.max_tokens, room)))


@dataclass(frozen=True)
class Score:
    label: str
    text: bytes  # what the token adds to the text
    logprob: float | None  # None for a prompt's first token, which nothing predicts
    likeliest: Mapping[str, float] | None


@dataclass(frozen=True)
class Finish:
    reason: Literal["stop", "length"]
    completion_tokens: int
    cached_tokens: int  # how much of the prompt needed no work
    # The suggestion pipeline sets the rest. A backend never does.
    empty_reason: str | None = None  # why there is no text
    confidence: float | None = None  # the probability of the first line
    withheld: str = ""  # the text, if it was hidden for low confidence


@dataclass(frozen=True)
class Piece:
    """New text, which no later piece takes back. Text may lag behind the scores of its tokens."""

    text: str = ""
    scores: tuple[Score, ...] = ()
    prompt_scores: tuple[Score, ...] = ()  # in the first piece, if asked for
    finish: Finish | None = None  # in the last piece
    # As in `Finish`, so far, for a reader who stops early.
    completion_tokens: int = 0
    cached_tokens: int = 0

    @property
    def empty_reason(self) -> str | None:
        return self.finish.empty_reason if self.finish else None


class Backend(Protocol):
    def generate(self, prompt: Prompt, sampling: Sampling) -> AsyncGenerator[Piece]:
        """Closing the stream stops the work. A failure raises `EngineError`."""
