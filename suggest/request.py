"""The inputs of the pipeline: a request for suggestions, and the model that answers it."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from ..engine.backend import Backend, Priority, Sampling
from ..models.prompts.prompt import Document, Prompt, Snippet
from ..models.prompts.prompt_format import PromptFormat
from ..protocol import EditorRequest
from ..text import with_line_feeds
from .infill_cuts import InfillCuts


@dataclass(frozen=True, kw_only=True)
class CompletionModel:
    """A model, and the server's settings for making suggestions with it."""

    backend: Backend
    prompt_format: PromptFormat
    defaults: Sampling  # for whatever a request leaves out
    deadline_s: float  # After this long, a suggestion is cut to the lines that are complete.
    editor_window: Callable[[], int]  # the context window for the language server's requests, in tokens
    min_confidence: float
    infill_cuts: InfillCuts | None = None  # Without these, an infill prompt is cut at the cursor.
    may_move: bool = True  # False overrides the request's field of this name.
    edit_format: str = ""  # a next-edit model's, if its name or the settings tell. See `edit_formats.py`.
    owner: str = ""  # identifies the API key that is asking
    prefill_s: Callable[[Prompt, str], float] = lambda prompt, owner: 0.0  # See `LocalEngine.prefill_s`.


@dataclass(frozen=True)
class SuggestionRequest:
    """Every client's protocol is translated into this."""

    document: Document
    sampling: Sampling
    count: int = 1
    samples_alternatives: bool = False  # Every choice but the first gets a high temperature, so that they differ.

    # These shape the prompt.
    window: int | None = None  # a smaller context window for the prompt; the output may run past it
    max_length: int | None = None  # like `window`, but the output must fit in it too
    reserved_tokens: int | None = None  # the room to keep for output, if that is not `sampling.max_tokens`
    chooses_mode: bool = False  # The cursor's scope, not the client, decides between a line and a block.
    may_shorten: bool = False  # A short window may stand in for a prompt that would be slow to prefill.
    may_move: bool = False  # As in `Prompt`. A fixed infill cut implies it.
    uses_unseen_text: bool = False  # See `unseen_text.py`.

    # These shape the clean-up.
    indent: str | None = None  # one level of indentation, as the editor is set up
    least_indent: int = 0  # A later line with fewer characters of indentation ends the suggestion.
    omits_line_suffix: bool = False  # The client left out the rest of the line. See `cleanup/unknown_suffix.py`.
    may_replace: bool = False  # The client can replace the rest of the line. See `cleanup/replacement.py`.
    patience_s: float | None = None  # This long after the first token, we settle for the lines that are complete.

    is_automatic: bool = False  # The user did not ask, so only a sure start is shown. See `judge.py`.
    min_confidence: float | None = None  # the user's own, in place of the server's
    confidence_shift: float = 0.0  # See `estimate.py`.
    skips_comments: bool = False

    @classmethod
    def from_editor(cls, body: EditorRequest, model: CompletionModel) -> "SuggestionRequest":
        """Translates what our language server, the page and `foretype eval` ask."""
        references, nearby = (
            tuple(Snippet(other.path, other.text) for other in group) for group in (body.snippets, body.nearby)
        )
        document = Document(body.prefix, body.suffix, body.path, body.language, references=references)
        document = replace(document, expected=with_line_feeds(body.expected))
        if body.nearby_lines is not None:
            lines = with_line_feeds(body.prefix).rsplit("\n", body.nearby_lines + 1)[-body.nearby_lines - 1 :]
            document = replace(document, nearby=nearby, nearby_chars=len("\n".join(lines)))
        priority = Priority.BACKGROUND if body.is_speculative else Priority.INLINE
        max_tokens = model.defaults.max_tokens if body.count else 0
        return cls(
            document,
            replace(model.defaults, max_tokens=max_tokens, priority=priority, weighs_healing=True),
            max(1, body.count),
            samples_alternatives=True,
            window=model.editor_window(),
            reserved_tokens=model.defaults.max_tokens,
            chooses_mode=True,
            may_shorten=body.may_shorten,
            may_move=True,
            uses_unseen_text=True,
            indent=body.indent,
            may_replace=body.may_replace,
            patience_s=None if body.patience_ms is None else body.patience_ms / 1000,
            is_automatic=body.is_automatic,
            min_confidence=body.min_confidence,
            confidence_shift=body.confidence_shift,
            skips_comments=body.skips_comments,
        )
