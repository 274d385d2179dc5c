"""A job is one generation: it takes logits, samples tokens, sends pieces of text and decides when to stop."""

import math
from collections.abc import Callable
from typing import Literal

import numpy as np

from ..models.prompts.prompt import Prompt
from ..models.prompts.prompt_format import PromptFormat
from ..models.runners.runner import Logits
from ..models.tokens.healing import allowed_tokens
from ..models.tokens.vocabulary import Ids
from .backend import EngineError, Finish, Piece, Sampling, Score
from .decoding.ngram_bias import NgramBias
from .decoding.sampler import Sampler, discounted, log_total, score, unscored
from .decoding.text_stream import TextStream

Send = Callable[[Piece | EngineError], None]


class Job:
    """Only the engine's thread may use a job, except that any thread may call `cancel`."""

    def __init__(self, prompt: Prompt, sampling: Sampling, prompt_format: PromptFormat, send: Send) -> None:
        self.prompt, self.sampling = prompt, sampling
        self.tokens = list(prompt.ids)
        self.cached_tokens: int | None = None  # the prefix cache's hit when the job first started
        self.is_over = False
        # The scheduler sets the fields from here to `oom_retry_until`.
        self.priority, self.arrived_step, self.served_step = sampling.priority, 0, 0
        self.may_draft = True
        self.oom_retry_until = 0  # running out of memory again, at or below this length, fails the job
        self._prompt_format, self._send = prompt_format, send
        self.vocabulary = prompt_format.tokenizer.vocabulary
        self.forced = prompt.forced  # the forced bytes (see `Prompt`) that the model has yet to write
        self._sampler = Sampler(sampling, prompt.ids)
        unseen = prompt.unseen
        self._bias = None if unseen is None else NgramBias(self.vocabulary, unseen, prompt_format.vocab_size)
        self._healing_logprob = 0.0  # of the way in which the forced bytes were written, until a score includes it
        self._logprob = 0.0  # of all the scored tokens
        self._text = TextStream([*sampling.stop, prompt.stop_text])
        self._max_tokens = min(sampling.max_tokens, prompt_format.window - prompt.token_count)
        self._written = 0  # output tokens, not counting those that only repeat forced bytes
        self._prompt_scores = [unscored(self.vocabulary, prompt.ids[0])] if sampling.score_prompt else []

    @property
    def max_length(self) -> int:
        return min(self._prompt_format.window, len(self.prompt.ids) + len(self.prompt.forced) + self._max_tokens)

    @property
    def is_scoring(self) -> bool:
        """Says whether the prompt is being scored. That needs every position's logits, so it cannot use the cache."""
        return bool(self._prompt_scores)

    @property
    def tokens_left(self) -> int:
        """Returns how many more tokens the job may generate."""
        return min(self._max_tokens - self._written, self.max_length - len(self.tokens) + 1)

    def allowed(self, forced: bytes) -> Ids | None:
        """Returns the tokens that token healing allows while `forced` remains to be written. None means any token."""
        if not forced:
            return None
        agreeing = allowed_tokens(self.vocabulary, forced)
        return agreeing[agreeing < self._prompt_format.vocab_size]

    def cancel(self) -> None:
        self.is_over = True

    def fail(self, error: EngineError) -> None:
        self.is_over = True
        self._send(error)

    def score_prompt(self, start: int, logits: Logits) -> None:
        """Scores prompt tokens from the logits of consecutive positions, of which the first is `start`."""
        del self._prompt_scores[start + 1 :]  # a preempted job scores its prompt again
        for row, token in zip(logits, self.prompt.ids[start + 1 :], strict=False):
            self._prompt_scores.append(score(self.vocabulary, row, token, self.sampling.logprobs or 0))

    def advance(self, logits: Logits) -> None:
        """Samples one token from the logits that follow `tokens`, and sends any new text."""
        if self._max_tokens <= 0:
            return self._emit("", (), "length")
        typed, logits = self.forced, self._adjusted(logits)
        token = self._choose(logits)
        text = self.vocabulary.text(token)
        self.tokens.append(token)
        self.forced = typed[len(text) :]
        is_output = not typed or len(text) > len(typed)
        self._sampler.record(token, is_output=is_output)
        if self.sampling.weighs_healing and (allowed := self.allowed(typed)) is not None:
            chosen = self.vocabulary.extending(typed) if is_output else np.array([token])
            self._healing_logprob += log_total(logits, chosen) - log_total(logits, allowed)
        # Token healing can write the forced bytes in more tokens than the prompt used, and so fill the window.
        is_full = len(self.tokens) > self._prompt_format.window
        if not is_output:
            return self._emit("", (), "length" if is_full else None)

        self._written += 1
        scores = self._scores(logits, token, typed)
        if not typed and token in self.prompt.stop_ids:
            return self._emit("", scores, "stop")
        added = text[len(typed) :].removeprefix(self.prompt.padding if self._written == 1 else b"")
        new = self._text.push(added, may_stop=self._written > self.sampling.min_tokens)
        if self._text.stopped:
            return self._emit(new, scores, "stop")
        is_unlikely = math.exp(self._logprob) < self.sampling.min_probability
        is_last = is_full or is_unlikely or self._written == self._max_tokens
        return self._emit(new, scores, "length" if is_last else None)

    def _adjusted(self, logits: Logits) -> Logits:
        if self._bias is not None:
            logits = self._bias.applied(logits, self.tokens)
        if self.forced and self.sampling.weighs_healing:
            logits = discounted(self.vocabulary, logits, self.forced)
        return logits

    def _scores(self, logits: Logits, token: int, typed: bytes) -> tuple[Score, ...]:
        if (wanted := self.sampling.logprobs) is None:
            return ()
        scored = score(self.vocabulary, logits, token, wanted, typed, self._healing_logprob)
        self._healing_logprob, self._logprob = 0.0, self._logprob + (scored.logprob or 0.0)
        return (scored,)

    def _choose(self, logits: Logits) -> int:
        if self.forced:
            return self._sampler.choose(logits, self.allowed(self.forced))
        too_short = self._written < self.sampling.min_tokens
        return self._sampler.choose(logits, banned=self.prompt.stop_ids if too_short else ())

    def _emit(self, text: str, scores: tuple[Score, ...], reason: Literal["stop", "length"] | None) -> None:
        finish, cached = None, min(self.cached_tokens or 0, self.prompt.token_count)
        if reason is not None:
            self.is_over = True
            text += self._text.flush()
            finish = Finish(reason)
        if text or scores or finish:
            self._send(Piece(text, scores, tuple(self._prompt_scores), finish, self._written, cached))
            self._prompt_scores.clear()
