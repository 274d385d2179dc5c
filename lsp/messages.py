"""Declares the parameters that editors send. Parsing is lenient, as clients vary. Columns count UTF-16 code units."""

import re
from collections.abc import Callable
from typing import Annotated, Any, Literal

from pydantic import (
    AliasChoices,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainValidator,
    ValidationError,
    WrapValidator,
    model_validator,
)
from pydantic.alias_generators import to_camel

from ..protocol import TaskKind

# LSP4IJ gives the IDE's name as its own, but its version is like `GoLand (build GO-241.1)`.
_LSP4IJ_VERSION = re.compile(r"\(build [A-Z]+-\d")


def _text(value: object) -> str:
    """Accepts a string with a lone surrogate, which pydantic's `str` refuses. It is half an emoji or a bad byte."""
    if not isinstance(value, str):
        raise ValueError("not text")
    return value


def _or_none(value: object, read: Callable[[object], object]) -> object:
    try:
        return read(value)
    except ValidationError:
        return None


Text = Annotated[str, PlainValidator(_text)]
_NONE_IF_INVALID = WrapValidator(_or_none)


class Params(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel, frozen=True)

    @model_validator(mode="before")
    @classmethod
    def _without_nulls(cls, fields: Any) -> Any:
        if fields in (None, []):  # Lua encodes an empty table as a list.
            return {}
        return {key: value for key, value in fields.items() if value is not None} if type(fields) is dict else fields


class Position(Params):
    line: int = Field(ge=0)
    character: int = Field(ge=0)


class Range(Params):
    start: Position
    end: Position


class DocumentId(Params):
    uri: Text
    version: int = 0


class DocumentItem(DocumentId):
    language_id: str = ""
    text: Text


class Change(Params):
    text: Text
    range: Range | None = None


class Opened(Params):
    text_document: DocumentItem


class Changed(Params):
    text_document: DocumentId
    content_changes: list[Change]


class Closed(Params):
    text_document: DocumentId


class Focused(Params):
    text_document: DocumentId | None = None


class AtCursor(Params):
    text_document: DocumentId
    position: Position


class NextEditRequest(AtCursor):
    rules_only: bool = False  # A key is waiting for the answer, so the next-edit model is not asked.


class Selected(Params):
    range: Range
    text: Text


class InlineContext(Params):
    trigger_kind: int = 2
    selected_completion_info: Annotated[Selected | None, _NONE_IF_INVALID] = None


class Formatting(Params):
    tab_size: Annotated[Annotated[int, Field(ge=1, le=16)] | None, _NONE_IF_INVALID] = None
    insert_spaces: Annotated[bool | None, _NONE_IF_INVALID] = None

    @property
    def indent(self) -> str | None:
        return "\t" if self.insert_spaces is False else " " * self.tab_size if self.tab_size else None


class InlineRequest(AtCursor):
    context: Annotated[InlineContext | None, _NONE_IF_INVALID] = None
    formatting_options: Annotated[Formatting | None, _NONE_IF_INVALID] = None


class CopilotDocument(DocumentId, Formatting):
    position: Position


class CopilotRequest(Params):
    doc: CopilotDocument


class Diagnostic(Params):
    range: Range
    message: Text
    severity: int = 1


class Problems(Params):
    text_document: DocumentId
    problems: list[Annotated[Diagnostic | None, _NONE_IF_INVALID]] = []


class CodeActionContext(Params):
    diagnostics: list[Annotated[Diagnostic | None, _NONE_IF_INVALID]] = []
    only: list[str] = []
    trigger_kind: int = 2  # automatic


class CodeActionRequest(Params):
    text_document: DocumentId
    range: Range
    context: CodeActionContext = CodeActionContext()


class Turn(Params):
    role: Literal["user", "assistant"]
    text: Text


class ChatTask(Params):
    task: TaskKind
    instruction: Text = ""
    text_document: DocumentId | None = None
    range: Range | None = None
    history: list[Turn] = []
    partial_result_token: int | str | None = None


class Command(Params):
    command: str = ""
    arguments: Annotated[list[Any] | None, _NONE_IF_INVALID] = None


class Location(Params):
    uri: Text = Field(validation_alias=AliasChoices("uri", "targetUri"))
    range: Range = Field(validation_alias=AliasChoices("range", "targetSelectionRange"))


class TextEdit(Params):
    range: Range
    new_text: Text | None = None  # A snippet has none.


class DocumentEdit(Params):
    text_document: DocumentId | None = None  # Creating, renaming or deleting a file has none.
    edits: list[TextEdit] = []


class WorkspaceEdit(Params):
    changes: Annotated[dict[str, list[TextEdit]], BeforeValidator(lambda changes: changes or {})] = {}
    document_changes: list[DocumentEdit] = []


class CodeAction(Params):
    kind: str = ""
    is_preferred: bool = False
    disabled: object = None
    edit: WorkspaceEdit | None = None
    command: Annotated[Command | None, BeforeValidator(lambda it: {"command": it} if type(it) is str else it)] = None


class Answer(Params):
    """What the editor's other language servers said to `foretype/ask`."""

    encoding: Literal["utf-8", "utf-16", "utf-32"] = "utf-16"
    locations: list[Location] = []
    actions: list[CodeAction] = []


class ModelChoice(Params):
    model: str = Field(min_length=1, pattern=r"^[^\x00]+$")


class PackedModel(Params):
    path: str = Field(min_length=1, pattern=r"^[^\x00]+$")


class ProgressId(Params):
    token: int | str


class Cell(Params):
    document: Text


class Notebook(DocumentId):
    cells: list[Cell] = []


class NotebookOpened(Params):
    notebook_document: Notebook
    cell_text_documents: list[DocumentItem] = []


class CellSplice(Params):
    start: int = Field(ge=0)
    delete_count: int = Field(ge=0)
    cells: list[Cell] = []


class CellStructure(Params):
    array: CellSplice
    did_open: list[DocumentItem] = []
    did_close: list[DocumentId] = []


class CellText(Params):
    document: DocumentId
    changes: list[Change]


class CellChanges(Params):
    structure: CellStructure | None = None
    text_content: list[CellText] = []


class NotebookChange(Params):
    cells: CellChanges = CellChanges()


class NotebookChanged(Params):
    notebook_document: DocumentId
    change: NotebookChange


class NotebookClosed(Params):
    notebook_document: DocumentId


class Window(Params):
    work_done_progress: bool = False


class Capabilities(Params):
    window: Window = Window()


class Options(Params):
    status_notifications: bool = False
    silence_notifications: bool = False
    warm_on_open: bool = True
    may_replace: bool | None = None
    edits_other_files: bool = False
    shows_plans: bool = False
    finishes_refactors: bool = False
    asks_for_instruction: bool = False  # The client prompts its user for the instruction of a rewrite.
    asks_before_download: bool = False
    editor_plugin_info: object = None  # Only Copilot's plugins send this, so it identifies them.


class ClientInfo(Params):
    version: str = ""


class Initialize(Params):
    client_info: Annotated[ClientInfo | None, _NONE_IF_INVALID] = None
    root_uri: Text = ""
    workspace_folders: list[DocumentId] = []
    capabilities: Annotated[Capabilities | None, _NONE_IF_INVALID] = None
    initialization_options: Annotated[Options | None, _NONE_IF_INVALID] = None

    @property
    def options(self) -> Options:
        return self.initialization_options or Options()

    @property
    def is_copilot_plugin(self) -> bool:
        return self.options.editor_plugin_info is not None

    @property
    def shows_progress(self) -> bool:
        return bool(self.capabilities and self.capabilities.window.work_done_progress)

    @property
    def may_replace(self) -> bool:
        """Tells whether the editor deletes the text in an item's range. LSP says that it must, but LSP4IJ does not."""
        if self.options.may_replace is not None:
            return self.options.may_replace
        return not (self.client_info and _LSP4IJ_VERSION.search(self.client_info.version))


class FolderChanges(Params):
    added: list[DocumentId] = []
    removed: list[DocumentId] = []


class FoldersChanged(Params):
    event: FolderChanges
