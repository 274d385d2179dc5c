"""What the language server and the server say to each other. Either may be the older, so fields are only added."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

SUGGEST_PATH = "/foretype/v1/suggest"
STATUS_PATH = "/foretype/v1/status"
EVENTS_PATH = "/foretype/v1/events"
STATS_PATH = "/foretype/v1/stats"

# As much of a file as the clean-up looks at, so an editor need send no more.
PREFIX_CHARS = 48_000
SUFFIX_CHARS = 12_000
MAX_SNIPPETS = 64

Reason = Literal["blank", "echo", "syntax", "repetition", "deadline", "unfinished", "unsure"]


class _Message(BaseModel):
    """Each description finishes the sentence "<field> must be ..."."""

    model_config = ConfigDict(strict=True, frozen=True, allow_inf_nan=False)


class ContextSnippet(_Message):
    path: str
    text: str


class EditorRequest(_Message):
    prefix: str = Field(description="text")
    suffix: str = Field("", description="text")
    path: str = Field("", description="text")
    language: str = Field("", description="text")
    snippets: list[ContextSnippet] = Field(
        default=[], max_length=MAX_SNIPPETS, description=f"at most {MAX_SNIPPETS} objects with a path and a text"
    )
    indent: str | None = Field(default=None, pattern=r"^(\t| {1,16})$", description="a tab, or up to 16 spaces")
    count: int = Field(default=1, ge=0, le=8, description="from 1 to 8 alternatives, or 0 to only read the prompt")
    patience_ms: int | None = Field(
        default=None, ge=0, le=3_600_000, description="the milliseconds after the first token when whole lines will do"
    )
    is_speculative: bool = Field(default=False, description="true or false")
    is_automatic: bool = Field(default=False, description="true or false")  # the user did not ask, so be sure
    may_shorten: bool = Field(default=False, description="true or false")  # rather a short window than a long wait


class UsageEvent(_Message):
    kind: Literal["shown", "accepted"] = Field(description="shown or accepted")


class Suggestion(_Message):
    text: str  # to insert at the cursor, with LF line ends
    reason: str | None = None  # a `Reason`, if there is no text
    confidence: float | None = None
    withheld: str = ""  # the text, if the reason is "unsure"


class EditorReply(_Message):
    suggestions: list[Suggestion]  # the likeliest first; all differ, and an empty one stands alone
    is_shortened: bool = False  # the full window is still to be read


class Status(_Message):
    status: str  # loading, ok or failed
    detail: str = ""  # what it is doing, or the model's name
