"""The fields that OpenAI's completion and chat requests share, and what they ask of the engine."""

from dataclasses import replace
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

from ..engine.backend import Sampling
from .errors import ApiError

FLAG = "true or false"
COUNT = "a whole number, 0 or more"
POSITIVE = "a whole number, 1 or more"
CHOICES = "a whole number from 1 to $max_n"
LIKELIEST = "a whole number from 0 to 20"
TEMPERATURE = "a number from 0 to 2"
TOP_P = "a number from 0 to 1"
UNSUPPORTED = "left out: it is not supported"

_PENALTY = "a number from -2 to 2"
_NO_BEAMS = "left out: beam search is not supported. For alternatives, use n with a temperature"


class Body(BaseModel):
    """Each description finishes the sentence "<field> must be ...". Unknown fields are ignored."""

    model_config = ConfigDict(strict=True, allow_inf_nan=False)


class StreamOptions(Body):
    include_usage: bool | None = None


class _PlainFields(Body):
    """These carry over to `Sampling` as they are."""

    max_tokens: int | None = Field(None, ge=0, description=COUNT)
    min_tokens: int | None = Field(None, ge=0, description=COUNT)
    temperature: float | None = Field(None, ge=0, le=2, description=TEMPERATURE)
    top_k: int | None = Field(None, ge=-1, description="a whole number; 0 or -1 keeps every token")
    top_p: float | None = Field(None, ge=0, le=1, description=TOP_P)
    presence_penalty: float | None = Field(None, ge=-2, le=2, description=_PENALTY)
    frequency_penalty: float | None = Field(None, ge=-2, le=2, description=_PENALTY)
    repetition_penalty: float | None = Field(None, gt=0, description="a number above 0; 1 changes nothing")
    seed: int | None = Field(None, description="a whole number")


class SamplingFields(_PlainFields):
    model: str | None = Field(None, description="text; any name will do")
    n: int = Field(1, ge=1, description=CHOICES)
    stream: bool = Field(False, description=FLAG)
    stream_options: StreamOptions = Field(StreamOptions(), description='like {"include_usage": true}')
    stop: str | list[str] = Field(
        "", description="text of at most $max_stop_chars characters, or a list of at most $max_stops such"
    )

    # We do not support these. Ignoring them would silently give a different result, so only neutral values pass.
    best_of: int = Field(1, ge=1, description=_NO_BEAMS)
    use_beam_search: Literal[False] = Field(False, description=_NO_BEAMS)
    num_beams: Literal[1] = Field(1, description=_NO_BEAMS)
    beam_width: Literal[1] = Field(1, description=_NO_BEAMS)
    decode_strategy: Literal["sampling", "greedy_search"] = Field("sampling", description=_NO_BEAMS)
    logit_bias: dict[str, object] = Field({}, max_length=0, description=UNSUPPORTED)
    tools: list[object] = Field([], max_length=0, description=UNSUPPORTED)

    def sampling(self, defaults: Sampling) -> Sampling:
        if self.best_of > self.n:
            raise ApiError(400, f"best_of must be {_NO_BEAMS}.", "best_of")
        named = replace(defaults, **self.model_dump(include=set(_PlainFields.model_fields), exclude_none=True))
        if self.max_tokens is not None and named.min_tokens > self.max_tokens:
            raise ApiError(400, "min_tokens must be at most max_tokens.", "min_tokens")
        return replace(
            named,
            max_tokens=max(named.max_tokens, named.min_tokens),
            top_k=max(named.top_k, 0),
            stop=(self.stop,) if isinstance(self.stop, str) else tuple(self.stop),
        )
