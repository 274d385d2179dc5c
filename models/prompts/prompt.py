"""What goes into a dialect, and what comes out."""

from dataclasses import dataclass, field
from typing import Literal


@dataclass(frozen=True)
class Snippet:
    path: str
    text: str


@dataclass(frozen=True)
class Document:
    """The text around a cursor. A model uses as much of this as it was trained to."""

    prefix: str
    suffix: str | None = None
    path: str = ""
    language: str = ""
    is_one_line: bool = False
    references: tuple[Snippet, ...] = ()  # other files, the most useful first
    comment: str = ""  # if set, a layout with no place for references gets them as comments with this mark


@dataclass(frozen=True)
class Message:
    role: Literal["system", "user", "assistant"]
    text: str


@dataclass(frozen=True)
class Prompt:
    ids: tuple[int, ...]  # never empty
    token_count: int  # the length before healing, which is what usage reports
    stop_ids: frozenset[int]
    forced: bytes = b""  # what healing took off the end: the output must begin with it, and omits it
    dropped_chars: int = 0  # cut to fit the window
    stop_text: str = ""  # ends the output, in a layout that has no token for that
    padding: bytes = b""  # belongs to the layout if the output begins with it
    suffix_tokens: int = 0  # about how many of `ids` are text after the cursor
    following: tuple[int, ...] = field(default=(), compare=False)  # text after the cursor that `ids` lack, for drafts
