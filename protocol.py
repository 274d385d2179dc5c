"""Defines the messages between the language server and the HTTP server.

Both sides must have the same `PROTOCOL_VERSION`. Raise it with any change that the other side would misread.
"""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

PROTOCOL_VERSION = 1
PROTOCOL_HEADER = "x-foretype-protocol"  # The server gives its version in every reply.

SUGGEST_PATH = "/foretype/v1/suggest"
STATUS_PATH = "/foretype/v1/status"
MODEL_PATH = "/foretype/v1/model"
EVENTS_PATH = "/foretype/v1/events"
STATS_PATH = "/foretype/v1/stats"
CHAT_PATH = "/foretype/v1/chat"
REGION_PATH = "/foretype/v1/region"
PAGE_EDIT_PATH = "/foretype/v1/next-edit"

# These are LSP names, which `foretype eval` uses too.
NEXT_EDIT_METHOD = "textDocument/copilotInlineEdit"
ACCEPTED_EDIT, REJECTED_EDIT = "foretype.acceptedEdit", "foretype.rejectedEdit"
DISMISSED_PLAN = "foretype.dismissedPlan"

# The clean-up looks at no more than this much text around the cursor, so an editor need not send more.
PREFIX_CHARS = 48_000
SUFFIX_CHARS = 12_000
MAX_SNIPPETS = 64
MAX_HISTORY = 6  # edits, for a next-edit model
MAX_CHAT_CHARS = 200_000

TaskKind = Literal["ask", "explain", "document", "fix", "test", "rewrite"]
EDITING_TASKS = ("document", "fix", "rewrite")  # Their reply takes the place of the selection.

Reason = Literal[
    "blank", "echo", "syntax", "repetition", "deadline", "unfinished", "unsure", "comment", "secret",
    "superseded", "error",
]  # fmt: skip
"""Why a suggestion is empty. The last two are only for Copilot's requests and for `foretype eval`."""


class _Message(BaseModel):
    """A field's `description` is used in error messages, where it completes the sentence "<field> must be ..."."""

    model_config = ConfigDict(strict=True, frozen=True, allow_inf_nan=False)


class ContextSnippet(_Message):
    path: str  # the file that it comes from, relative to the project
    text: str  # code from that file, to put in the prompt


class EditorRequest(_Message):
    prefix: str = Field(description="text")  # the code before the cursor
    suffix: str = Field("", description="text")  # the code after the cursor
    path: str = Field("", description="text")  # the edited file, relative to the project
    language: str = Field("", description="text")  # an editor's language id; if empty, it is guessed
    snippets: list[ContextSnippet] = Field(  # context from other files, the most useful first
        default=[], max_length=MAX_SNIPPETS, description=f"at most {MAX_SNIPPETS} objects with a path and a text"
    )
    nearby: list[ContextSnippet] = Field(  # context that often changes, and so goes just above the cursor
        default=[], max_length=MAX_SNIPPETS, description=f"at most {MAX_SNIPPETS} objects with a path and a text"
    )
    # `nearby` goes this many lines above the cursor's line. If set, the prompt keeps room for it, even if empty.
    nearby_lines: int | None = Field(default=None, ge=0, le=1000, description="from 0 to 1,000 lines")
    expected: str = Field(
        default="", max_length=SUFFIX_CHARS, description="a short text"
    )  # code like what may come next
    # `indent` is one level of indentation, as the editor is set up.
    indent: str | None = Field(default=None, pattern=r"^(\t| {1,16})$", description="a tab, or up to 16 spaces")
    count: int = Field(default=1, ge=0, le=8, description="from 1 to 8 alternatives, or 0 to only read the prompt")
    patience_ms: int | None = Field(  # This long after the first token, the server settles for the complete lines.
        default=None, ge=0, le=3_600_000, description="the milliseconds after the first token when whole lines will do"
    )
    is_speculative: bool = Field(default=False, description="true or false")  # Nobody waits, so it has low priority.
    is_automatic: bool = Field(default=False, description="true or false")  # The user did not ask: show a sure start.
    min_confidence: float | None = Field(default=None, ge=0, le=1, description="from 0 to 1")  # the user's own
    # The user's typing has shown that estimates are off by this much, in log-odds.
    confidence_shift: float = Field(default=0.0, ge=-5, le=5, description="from -5 to 5")
    skips_comments: bool = Field(default=False, description="true or false")  # It applies to automatic requests.
    may_shorten: bool = Field(default=False, description="true or false")  # Use a short window if prefill is slow.
    may_replace: bool = Field(default=False, description="true or false")  # See `Suggestion.replaced`.


class UsageEvent(_Message):
    kind: Literal["shown", "accepted"] = Field(description="shown or accepted")  # what happened to a suggestion


class Suggestion(_Message):
    text: str  # the text to insert at the cursor, with LF line endings
    replaced: str = ""  # `text` replaces these characters after the cursor, and has them all.
    reason: Reason | None = None  # why `text` is empty
    confidence: float | None = None  # the estimated chance that `text` is right, if there is one
    is_start: bool = False  # The model was not sure of what follows, so the code may be unfinished.
    withheld: str = ""  # a sure start that was too short to show, if the reason is "unsure"


class EditorReply(_Message):
    suggestions: list[Suggestion]  # distinct, the likeliest first; if all were empty, one empty suggestion
    is_shortened: bool = False  # A short window (only the code nearest the cursor) was used, not the full prompt.
    model: str = ""  # its name, which may change while the server runs
    notice: str = ""  # as in `Status`


class PastEdit(_Message):
    path: str
    row: int
    before: str  # whole lines, as are the texts of a `RegionRequest`
    after: str


class RegionRequest(_Message):
    """Asks a next-edit model how the lines around the cursor should read."""

    path: str = Field(max_length=4096, description="a path")
    prefix: str = Field(max_length=PREFIX_CHARS, description="a short text")
    region: str = Field(max_length=SUFFIX_CHARS, description="a short text")
    suffix: str = Field(max_length=SUFFIX_CHARS, description="a short text")
    original: str = Field(max_length=PREFIX_CHARS, description="a short text")  # `region` before the latest edit
    cursor: int = Field(ge=0, description="an offset into the region")
    history: list[PastEdit] = Field(max_length=MAX_HISTORY, description=f"at most {MAX_HISTORY} edits")  # newest last


class RegionReply(_Message):
    text: str | None  # None if the model's reply is of no use


class ChatTurn(_Message):
    role: Literal["user", "assistant"]
    text: str


class TaskRequest(_Message):
    task: TaskKind = Field(description="a known task")
    instruction: str = Field(default="", description="text")  # the question, the instruction or the diagnostic
    language: str = Field(default="", max_length=100, description="a language's name")
    code: list[ContextSnippet] = Field(  # the named files, and then the selection
        default=[], max_length=MAX_SNIPPETS, description=f"at most {MAX_SNIPPETS} objects with a path and a text"
    )
    history: list[ChatTurn] = Field(default=[], description="objects with a role and a text")


class ChatEvent(_Message):
    status: str = ""  # what the server is doing, such as loading the model
    question: str = ""  # as the model sees it, with its code
    text: str = ""  # the next piece of the reply
    finish: str | None = None  # "stop" or "length", in the last event


class Status(_Message):
    status: Literal["loading", "ok", "failed"]
    detail: str  # the step of loading, the model's name, or the reason for the failure
    activity: str = ""  # the step of a load that is under way, which may be that of the next model
    notice: str = ""  # why the model is not the one that the user would expect; an editor shows it once
    device: str = ""
    precision: str = ""
    deadline_s: float = 0  # The language server stops waiting for a suggestion soon after this.
    has_edit_model: bool = False
    version: str = ""  # of the package
    key: str = ""  # the name of the caller's API key


class ModelChange(_Message):
    model: str = Field(min_length=1, max_length=4096, pattern=r"^[^\x00]+$", description="a model's name or path")


class ModelProgress(_Message):
    step: str = ""
    model: str = ""  # the new model's name, in the last event
