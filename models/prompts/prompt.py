"""Defines the inputs of a prompt format (a document or messages), and the `Prompt` that it produces."""

from dataclasses import dataclass, field
from typing import Literal

from ..tokens.vocabulary import Ids


@dataclass(frozen=True)
class Snippet:
    path: str
    text: str


@dataclass(frozen=True)
class Document:
    """A document is the text around a cursor. A model uses only the fields that it was trained to."""

    prefix: str
    suffix: str | None = None
    path: str = ""
    language: str = ""
    is_one_line: bool = False
    references: tuple[Snippet, ...] = ()  # other files, the most useful first
    nearby: tuple[Snippet, ...] = ()  # references that often change, and so go in as comments near the end of `prefix`
    nearby_chars: int | None = None  # how far before that end; if set, room is kept for them even if there are none
    expected: str = ""  # code like what may come next; it stays out of the prompt
    comment: str = ""  # a line-comment marker; if set, a layout with no place for references gets them as comments
    # This many characters at the end of `prefix` go after the suffix, as the start of an infill prompt's middle.
    middle_chars: int | None = None
    max_suffix_chars: int | None = None  # An infill prompt has no more of `suffix` than this.
    keeps_layout: bool = False  # The client wrote the infill prompt itself, so it must be cut where the client cut it.


@dataclass(frozen=True)
class Message:
    role: Literal["system", "user", "assistant"]
    text: str


@dataclass(frozen=True)
class Prompt:
    ids: tuple[int, ...]  # never empty
    token_count: int  # the length before token healing, which is what usage reports
    stop_ids: frozenset[int]
    forced: bytes = b""  # forced bytes, which token healing cut off: the output must start with them, and omits them
    dropped_chars: int = 0  # cut to fit the window
    dropped_prefix_chars: int = 0  # those of `dropped_chars` that were before the cursor
    kept_suffix_chars: int = 0
    stop_text: str = ""  # ends the output, in a layout that has no token for that
    padding: bytes = b""  # stripped from the start of the output, such as the space after "ASSISTANT:"
    reread_tokens: int = 0  # about how many of `ids` are a suffix that each keystroke moves, and so prefills again
    may_move: bool = False  # A local engine may reuse text that it cached at another position, which is not exact.
    following: tuple[int, ...] = field(default=(), compare=False)  # text that may come next but `ids` lack, for drafts
    unseen: Ids | None = field(default=None, compare=False)  # text whose n-grams a local engine favours
