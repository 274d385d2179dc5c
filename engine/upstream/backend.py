"""Keeps the prompt, healing and stopping here, and asks the upstream only for what follows some text."""

from collections.abc import AsyncGenerator
from contextlib import aclosing
from typing import Literal

from ...models.errors import PromptError
from ...models.prompts.dialect import Dialect
from ...models.prompts.prompt import Prompt
from ..backend import Finish, Piece, Sampling, UpstreamError
from ..sampler import GREEDY_BELOW
from ..text import TextStream
from .wire import Event, RefusedError, Wire


class _DisagreementError(Exception):
    """The reply does not begin with what was held back."""


class UpstreamBackend:
    def __init__(self, wire: Wire, model_name: str, dialect: Dialect) -> None:
        self._wire, self._model_name, self._dialect = wire, model_name, dialect
        self._control_names = {id_: name for name, id_ in dialect.control_ids.items()}
        self._takes_ids = True  # Ollama does not

    async def generate(self, prompt: Prompt, sampling: Sampling) -> AsyncGenerator[Piece]:
        """The upstream cannot be made to begin with what healing took off. If it does not, it gets the whole prompt."""
        if sampling.score_prompt:
            raise PromptError("A prompt cannot be scored through --upstream. Ask the upstream server itself.")
        is_blank_page = len(prompt.ids) == 1 and prompt.ids[0] in self._control_names
        if prompt.forced and sampling.max_tokens and not is_blank_page:
            try:
                async with aclosing(self._pieces(prompt, sampling, prompt.ids, prompt.forced)) as pieces:
                    async for piece in pieces:
                        yield piece
                return
            except _DisagreementError:
                pass
        typed = self._dialect.tokenizer.encode(prompt.forced.decode(errors="ignore"), is_start=False)
        lead = self._dialect.start_ids if is_blank_page and typed else prompt.ids
        async with aclosing(self._pieces(prompt, sampling, (*lead, *typed) if prompt.forced else lead, b"")) as pieces:
            async for piece in pieces:
                yield piece

    async def _pieces(
        self, prompt: Prompt, sampling: Sampling, ids: tuple[int, ...], forced: bytes
    ) -> AsyncGenerator[Piece]:
        # Stop strings stay here, since the upstream would find them in what was held back too.
        ends = [self._control_names[id_] for id_ in prompt.stop_ids if id_ in self._control_names]
        stream = TextStream([*sampling.stop, prompt.stop_text, *ends])
        limit, spare = (
            min(sampling.max_tokens, self._dialect.window - prompt.token_count),
            prompt.token_count - len(ids),
        )
        spare = max(0, spare) if forced else 0
        body = _fields(prompt, sampling) | {"model": self._model_name, "max_tokens": max(1, limit + spare)}
        written, cached, reason, padding = 0, 0, None, prompt.padding
        async with aclosing(self._events(ids, body)) as events:
            async for event in events:
                data = event.text.encode()
                if not (data.startswith(forced) or forced.startswith(data)):
                    raise _DisagreementError
                data, forced = data[len(forced) :], forced[len(data) :]
                reason = reason or event.finish_reason
                cached = min(event.cached_tokens or cached, prompt.token_count)
                if data and limit > 0:
                    count = len(self._dialect.tokenizer.encode(data.decode(errors="ignore"), is_start=False))
                    written = min(limit, written + max(1, count))  # in case no usage comes
                    text = stream.push(data.removeprefix(padding), may_stop=written > sampling.min_tokens)
                    padding = b""
                    yield Piece(text, event.scores, completion_tokens=written, cached_tokens=cached)
                if event.completion_tokens:
                    written = max(0, min(limit, event.completion_tokens - spare))
                if stream.stopped:
                    reason = "stop"
                    break
        if reason is None or reason in ("abort", "error"):
            raise UpstreamError("The upstream server's reply ended early, or is not a completion. See its log.")
        if forced:
            raise _DisagreementError
        ending: Literal["stop", "length"] = "length" if reason == "length" or limit <= 0 else "stop"
        yield Piece(stream.flush(), finish=Finish(ending, written, cached))

    async def _events(self, ids: tuple[int, ...], body: dict[str, object]) -> AsyncGenerator[Event]:
        """Text where it stands for just these ids, and else the ids, if the upstream takes them."""
        tokenizer, start = self._dialect.tokenizer, self._dialect.start_ids
        own = list(ids[len(start) :] if ids[: len(start)] == start else ids)  # the upstream adds its start token
        text, plain = tokenizer.decode(own), tokenizer.vocabulary.join(own).decode(errors="replace")
        spells_control = any(name in plain for name in self._control_names.values())
        is_exact = own and not spells_control and tokenizer.encode(text) == own
        if spells_control or (not is_exact and self._takes_ids):
            try:
                async with aclosing(self._wire.events(body | {"prompt": list(ids)})) as events:
                    async for event in events:
                        yield event
                return
            except RefusedError:
                if spells_control:  # as text, the user's words would turn into that token
                    raise
        async with aclosing(self._wire.events(body | {"prompt": text})) as events:
            async for event in events:
                self._takes_ids = self._takes_ids and bool(is_exact)
                yield event


def _fields(prompt: Prompt, sampling: Sampling) -> dict[str, object]:
    """Neutral values are sent too, because each server has defaults of its own."""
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
        "stop_token_ids": sorted(prompt.stop_ids),
    }
    if sampling.min_tokens:
        fields["min_tokens"] = sampling.min_tokens
    if sampling.seed is not None:
        fields["seed"] = (sampling.seed + sampling.choice) % 2**31
    if sampling.logprobs is not None:
        fields["logprobs"] = max(1, sampling.logprobs)
    return fields
