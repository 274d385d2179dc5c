"""Defines the interface between the server and an engine: the sampling options, the output and the errors."""

from collections.abc import AsyncGenerator, Mapping
from dataclasses import dataclass, replace
from enum import IntEnum
from typing import Literal, Protocol

from ..errors import ForetypeError
from ..models.prompts.prompt import Prompt

NO_LOGPROB = -9999.0  # what OpenAI's API writes for a log-probability that is missing or infinite


class EngineError(ForetypeError):
    """Generation failed. The message never quotes the prompt or the output."""


class OutOfMemoryError(EngineError):
    """This request ran out of memory. The next one may still fit."""


class UnavailableError(EngineError):
    """The replica was lost, or none is ready. Another try may well succeed."""


class UpstreamError(EngineError):
    """The server that does the generating failed, or could not be understood."""


class UpstreamTimeoutError(UpstreamError):
    """The upstream server sent nothing within the time limit."""


class Priority(IntEnum):
    INLINE = 0
    CHAT = 1
    BACKGROUND = 2  # prefetches and warm-ups, which run only while there is no other job


@dataclass(frozen=True)
class Sampling:
    max_tokens: int = 128
    min_tokens: int = 0
    temperature: float = 0.0
    top_k: int = 0  # 0 keeps all tokens
    top_p: float = 1.0
    presence_penalty: float = 0.0
    frequency_penalty: float = 0.0
    repetition_penalty: float = 1.0
    seed: int | None = None
    choice: int = 0  # the index among a request's choices; each derives its own random numbers from the seed
    stop: tuple[str, ...] = ()
    logprobs: int | None = None  # score each token, and list this many of the likeliest beside it
    needs_logprobs: bool = True  # if False, a backend that cannot give log-probabilities generates without them
    weighs_healing: bool = False  # see `sampler.discounted`; the first score then includes the doubt about the healing
    min_probability: float = 0.0  # with `logprobs`, a local engine stops once the whole output is less likely than this
    score_prompt: bool = False
    priority: Priority = Priority.INLINE
    owner: str = ""  # identifies the client by its API key; nothing cached for one owner serves another

    def within(self, max_length: int | None, prompt: Prompt) -> "Sampling":
        """Lowers `max_tokens` so that the prompt and the output together have at most `max_length` tokens."""
        room = self.max_tokens if max_length is None else max_length - prompt.token_count
        return replace(self, max_tokens=max(0, min(self.max_tokens, room)))


@dataclass(frozen=True)
class Score:
    label: str  # how the token is named in a table of log-probabilities
    text: bytes  # what the token adds to the text
    logprob: float | None  # None for a prompt's first token, which nothing predicts
    likeliest: Mapping[str, float] | None


@dataclass(frozen=True)
class Finish:
    reason: Literal["stop", "length"]


@dataclass(frozen=True)
class Piece:
    """A piece is one chunk of streamed output, never taken back. Its text may lag behind the scores of its tokens."""

    text: str = ""
    scores: tuple[Score, ...] = ()
    prompt_scores: tuple[Score, ...] = ()  # in the first piece, if asked for
    finish: Finish | None = None  # in the last piece
    # These are running totals, so a reader that stops before the last piece has them too.
    completion_tokens: int = 0
    cached_tokens: int = 0  # prompt tokens that came from the prefix cache


class Backend(Protocol):
    def generate(self, prompt: Prompt, sampling: Sampling) -> AsyncGenerator[Piece]:
        """Streams the completion. Closing the stream stops the work, and a failure raises `EngineError`."""
