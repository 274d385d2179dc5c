"""The body of an OpenAI completion request, and what it asks of the engine."""

from dataclasses import replace
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field

from ..engine.backend import Sampling
from ..models.dialect import Dialect, Prompt
from .errors import ApiError

MAX_CHOICES = 256  # of one request: its prompts times `n`

_Ids = Annotated[list[int], Field(fail_fast=True)]
_Stop = Annotated[str, Field(max_length=256)]
_FLAG = "true or false"
_COUNT = "a whole number, 0 or more"
_PENALTY = "a number from -2 to 2"
_NO_BEAMS = "left out: beam search is not supported. For alternatives, use n with a temperature"

# These carry over to `Sampling` as they are.
_PLAIN_FIELDS = {
    "max_tokens",
    "min_tokens",
    "temperature",
    "top_k",
    "top_p",
    "presence_penalty",
    "frequency_penalty",
    "repetition_penalty",
    "seed",
    "logprobs",
}


class StreamOptions(BaseModel):
    model_config = ConfigDict(strict=True)

    include_usage: bool | None = None


class CompletionRequest(BaseModel):
    """Each description finishes the sentence "<field> must be ...". Unknown fields are ignored."""

    model_config = ConfigDict(strict=True, allow_inf_nan=False)

    prompt: str | Annotated[list[str | _Ids], Field(fail_fast=True)] | _Ids = Field(
        description="text, a list of token ids, or a list of either"
    )
    suffix: str | None = Field(None, description="text")
    model: str | None = Field(None, description="text; any name will do")
    n: int = Field(1, ge=1, le=16, description="a whole number from 1 to 16")
    stream: bool = Field(False, description=_FLAG)
    stream_options: StreamOptions = Field(StreamOptions(), description='like {"include_usage": true}')
    echo: bool = Field(False, description=_FLAG)
    token_healing: bool = Field(True, description=_FLAG)
    stop: _Stop | Annotated[list[_Stop], Field(max_length=32)] = Field(
        "", description="text of at most 256 characters, or a list of at most 32 such"
    )

    max_tokens: int | None = Field(None, ge=0, description=_COUNT)
    min_tokens: int | None = Field(None, ge=0, description=_COUNT)
    temperature: float | None = Field(None, ge=0, le=2, description="a number from 0 to 2")
    top_k: int | None = Field(None, ge=-1, description="a whole number; 0 or -1 keeps every token")
    top_p: float | None = Field(None, gt=0, le=1, description="a number above 0 and at most 1")
    presence_penalty: float | None = Field(None, ge=-2, le=2, description=_PENALTY)
    frequency_penalty: float | None = Field(None, ge=-2, le=2, description=_PENALTY)
    repetition_penalty: float | None = Field(None, gt=0, description="a number above 0; 1 changes nothing")
    seed: int | None = Field(None, description="a whole number")
    logprobs: int | None = Field(None, ge=0, le=20, description="a whole number from 0 to 20")

    # Ignoring these would give an answer to another question, so only their neutral values pass.
    best_of: int = Field(1, ge=1, description=_NO_BEAMS)
    use_beam_search: Literal[False] = Field(False, description=_NO_BEAMS)
    num_beams: Literal[1] = Field(1, description=_NO_BEAMS)
    beam_width: Literal[1] = Field(1, description=_NO_BEAMS)
    decode_strategy: Literal["sampling", "greedy_search"] = Field("sampling", description=_NO_BEAMS)
    logit_bias: dict[str, object] = Field({}, max_length=0, description="left out: it is not supported")
    tools: list[object] = Field([], max_length=0, description="left out: they are not supported")

    @property
    def inputs(self) -> list[str | list[int]]:
        if isinstance(self.prompt, str):
            return [self.prompt]
        prompts = [item for item in self.prompt if not isinstance(item, int)]
        return prompts or [[item for item in self.prompt if isinstance(item, int)]]

    def sampling(self, defaults: Sampling) -> Sampling:
        if self.best_of > self.n:
            raise ApiError(400, f"best_of must be {_NO_BEAMS}.", "best_of")
        named = replace(defaults, **self.model_dump(include=_PLAIN_FIELDS, exclude_none=True))
        if self.max_tokens is not None and named.min_tokens > self.max_tokens:
            raise ApiError(400, "min_tokens must be at most max_tokens.", "min_tokens")
        return replace(
            named,
            max_tokens=max(named.max_tokens, named.min_tokens),
            top_k=max(named.top_k, 0),
            stop=(self.stop,) if isinstance(self.stop, str) else tuple(self.stop),
            score_prompt=self.echo and self.logprobs is not None,
        )

    def prompts(self, dialect: Dialect, max_tokens: int) -> list[Prompt]:
        inputs = self.inputs
        if [] in inputs:
            raise ApiError(400, "prompt must not be an empty list. Send some text or token ids.", "prompt")
        if len(inputs) * self.n > MAX_CHOICES:
            raise ApiError(400, f"The prompts times n must be at most {MAX_CHOICES}. Split the request.", "prompt")
        return [
            dialect.text_prompt(item, max_tokens, heal=self.token_healing)
            if isinstance(item, str) and not self.echo
            else dialect.exact_prompt(item, max_tokens)
            for item in inputs
        ]
