"""Does the prompt formatting, token healing and stopping here, and asks the upstream only to continue a text."""

import math
from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing
from dataclasses import replace
from typing import Literal

from ...models.errors import PromptError
from ...models.prompts.prompt import Prompt
from ...models.prompts.prompt_format import PromptFormat
from ...models.tokens.codec import CONTROL_NAME
from ..backend import NO_LOGPROB, Finish, Piece, Sampling, Score, UpstreamError, UpstreamTimeoutError
from ..decoding.sampler import GREEDY_BELOW
from ..decoding.text_stream import TextStream
from .client import FAILURES, CompletionChunk, RefusedError, UpstreamClient
from .separation import KeySeparation


class _HealingMismatchError(Exception):
    """The upstream's reply does not begin with the prompt's forced bytes."""


class UpstreamBackend:
    def __init__(self, client: UpstreamClient, model_name: str, prompt_format: PromptFormat) -> None:
        self._client, self._model_name, self._prompt_format = client, model_name, prompt_format
        self._control_names = {id_: name for name, id_ in prompt_format.control_ids.items()}
        self._takes_ids = True  # Ollama does not
        self._takes_logprobs = True
        self._separation = KeySeparation(prompt_format)

    async def generate(self, prompt: Prompt, sampling: Sampling) -> AsyncGenerator[Piece]:
        """Streams the completion. If log-probabilities are optional and the call fails, it retries without them."""
        is_optional = sampling.logprobs is not None and not sampling.needs_logprobs
        has_begun = was_refused = False
        if not is_optional or self._takes_logprobs:
            try:
                async with aclosing(self._healed(prompt, sampling)) as pieces:
                    async for piece in pieces:
                        has_begun = True
                        yield piece
                return
            except UpstreamError as error:
                if not is_optional or has_begun or isinstance(error, UpstreamTimeoutError):
                    raise
                was_refused = isinstance(error, RefusedError)
        async with aclosing(self._healed(prompt, replace(sampling, logprobs=None))) as pieces:
            async for piece in pieces:
                self._takes_logprobs &= not was_refused
                yield piece

    async def _healed(self, prompt: Prompt, sampling: Sampling) -> AsyncGenerator[Piece]:
        """Tries the healed prompt, then the unhealed one if the reply does not begin with the forced bytes."""
        if sampling.score_prompt:
            raise PromptError("A prompt cannot be scored through --upstream. Ask the upstream server itself.")
        is_empty_prompt = len(prompt.ids) == 1 and prompt.ids[0] in self._control_names
        is_mid_character = b"\x80" <= prompt.forced[:1] <= b"\xbf"
        if prompt.forced and sampling.max_tokens and not is_empty_prompt and not is_mid_character:
            try:
                async with aclosing(self._pieces(prompt, sampling, prompt.ids, prompt.forced)) as pieces:
                    async for piece in pieces:
                        yield piece
                return
            except _HealingMismatchError:
                pass
        start = self._prompt_format.start_ids if is_empty_prompt and prompt.forced else prompt.ids
        ids = self._unhealed(start, prompt.forced)
        async with aclosing(self._pieces(prompt, sampling, ids, b"")) as pieces:
            async for piece in pieces:
                yield piece

    def _unhealed(self, ids: tuple[int, ...], typed: bytes) -> tuple[int, ...]:
        tokenizer = self._prompt_format.tokenizer
        while ids and b"\x80" <= typed[:1] <= b"\xbf":  # back to the start of the character
            ids, typed = ids[:-1], tokenizer.vocabulary.text(ids[-1]) + typed
        return (*ids, *tokenizer.encode(typed.decode(errors="replace"), is_start=False)) if typed else ids

    async def _pieces(
        self, prompt: Prompt, sampling: Sampling, ids: tuple[int, ...], forced: bytes
    ) -> AsyncGenerator[Piece]:
        # Stop strings are matched here, since the upstream would also find them in the forced bytes.
        # Of the control tokens' names, only those count that could not be code, as `<s>` or `<filename>` could.
        names = {id_: name for id_, name in self._control_names.items() if id_ in prompt.stop_ids}
        ends = [
            name for id_, name in names.items() if id_ in self._prompt_format.stop_ids or CONTROL_NAME.fullmatch(name)
        ]
        stream, tokenizer = TextStream([*sampling.stop, prompt.stop_text, *ends]), self._prompt_format.tokenizer
        limit = min(sampling.max_tokens, self._prompt_format.window - prompt.token_count)
        # Allow extra tokens for the forced bytes. The upstream may use fewer, so we then count the output ourselves.
        spare, is_healed = max(0, prompt.token_count - len(ids)) if forced else 0, bool(forced)
        body = _sampling_fields(replace(sampling, max_tokens=max(1, limit + spare)))
        body |= {"model": self._model_name, "stop_token_ids": sorted(prompt.stop_ids)}
        body |= self._separation.fields(sampling.owner)
        written, cached, reason, padding, unscored = 0, 0, None, prompt.padding, len(forced)
        async with aclosing(self._events(self._separation.lead(sampling.owner), ids, body)) as events:
            async for event in events:
                data = event.text.encode()
                if not (data.startswith(forced) or forced.startswith(data)):
                    raise _HealingMismatchError
                data, forced = data[len(forced) :], forced[len(data) :]
                scores, unscored = _without_typed(event.scores, unscored, is_estimate=not sampling.needs_logprobs)
                reason = reason or event.finish_reason
                if not sampling.owner:  # with API keys, the count could reveal what another client has sent
                    cached = min(event.cached_tokens or cached, prompt.token_count)
                if (data or scores) and not forced and limit > 0:
                    tokens = tokenizer.encode(data.decode(errors="ignore"), is_start=False)
                    if is_healed and len(tokens) > limit - written:
                        data = tokenizer.vocabulary.join(tokens[: limit - written])
                    written = min(limit, written + max(1, len(tokens)))  # in case no usage comes
                    text = stream.push(data.removeprefix(padding), may_stop=written > sampling.min_tokens)
                    padding = b""
                    yield Piece(text, scores, completion_tokens=written, cached_tokens=cached)
                if event.completion_tokens and not is_healed:
                    written = min(limit, event.completion_tokens)
                if stream.stopped or (is_healed and written >= limit and not forced):
                    reason = "stop" if stream.stopped else reason or "length"
                    break
        if reason is None or reason in FAILURES:
            raise UpstreamError("The upstream server's reply ended early, or is not a completion. See its log.")
        if forced:
            raise _HealingMismatchError
        ending: Literal["stop", "length"] = "length" if reason == "length" or limit <= 0 else "stop"
        yield Piece(stream.flush(), finish=Finish(ending), completion_tokens=written, cached_tokens=cached)

    async def _events(
        self, lead: tuple[int, ...], ids: tuple[int, ...], body: dict[str, object]
    ) -> AsyncGenerator[CompletionChunk]:
        """Sends the prompt as text if that encodes back to the same ids, and else as ids if the upstream takes them."""
        tokenizer, start = self._prompt_format.tokenizer, self._prompt_format.start_ids
        own = list(ids[len(start) :] if ids[: len(start)] == start else ids)  # the upstream adds its start token
        text, plain = tokenizer.decode(own), tokenizer.vocabulary.join(own).decode(errors="replace")
        spells_control = any(name in plain for name in self._control_names.values())
        is_exact = own and not spells_control and tokenizer.encode(text) == own
        if spells_control or (not is_exact and self._takes_ids):
            sent_ids = [*start, *lead, *own] if lead else list(ids)
            try:
                async with aclosing(self._client.events(body | {"prompt": sent_ids})) as events:
                    async for event in events:
                        yield event
                return
            except RefusedError:
                if spells_control:  # sent as text, the user's words would become that control token
                    raise
        async with aclosing(self._client.events(body | {"prompt": tokenizer.decode(lead) + text})) as events:
            async for event in events:
                self._takes_ids = self._takes_ids and bool(is_exact)
                yield event


def _without_typed(scores: Sequence[Score], typed_bytes: int, *, is_estimate: bool) -> tuple[tuple[Score, ...], int]:
    """Drops the first `typed_bytes` bytes from the scores. Returns the rest, and how many bytes remain to drop."""
    kept = []
    for score in scores:
        if not typed_bytes:
            kept.append(score)
        elif new := score.text[typed_bytes:]:
            label = new.decode(errors="replace")
            logprob = _given_typed(score, score.text[:typed_bytes]) if is_estimate else score.logprob
            kept.append(Score(label, new, logprob, {label: logprob or 0.0}))
        typed_bytes = max(0, typed_bytes - len(score.text))
    return tuple(kept), typed_bytes


def _given_typed(score: Score, typed: bytes) -> float | None:
    """The upstream did not see the last word. Its listed rivals that disagree with that word are known to be wrong."""
    if score.logprob in (None, NO_LOGPROB):
        return score.logprob
    rivals = {label.encode(): logprob for label, logprob in (score.likeliest or {}).items()}
    wrong = (logprob for text, logprob in rivals.items() if not (text.startswith(typed) or typed.startswith(text)))
    ruled_out = sum(math.exp(min(0.0, logprob)) for logprob in wrong)
    return min(0.0, (score.logprob or 0.0) - math.log(max(1 - ruled_out, 1e-9)))


def _sampling_fields(sampling: Sampling) -> dict[str, object]:
    """Builds the request's sampling fields. Neutral values are sent too, because each server has its own defaults."""
    fields: dict[str, object] = {
        "stream": True,
        "stream_options": {"include_usage": True},
        "temperature": sampling.temperature if sampling.temperature >= GREEDY_BELOW else 0,
        "top_p": sampling.top_p,
        "top_k": sampling.top_k or -1,
        "min_p": 0,
        "presence_penalty": sampling.presence_penalty,
        "frequency_penalty": sampling.frequency_penalty,
        "repetition_penalty": sampling.repetition_penalty,
        "repeat_penalty": sampling.repetition_penalty,  # llama.cpp's name for it
        "max_tokens": sampling.max_tokens,
    }
    if sampling.min_tokens:
        fields["min_tokens"] = min(sampling.min_tokens, sampling.max_tokens)
    if sampling.seed is not None:
        fields["seed"] = (sampling.seed + sampling.choice) % 2**31
    if sampling.logprobs is not None:
        fields["logprobs"] = max(1, sampling.logprobs)
    return fields
