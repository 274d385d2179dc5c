"""The one way from a request to a suggestion. Every route that cleans, and `foretype eval`, calls `suggest`."""

import asyncio
import time
from collections.abc import AsyncGenerator
from contextlib import aclosing
from dataclasses import dataclass, replace
from functools import partial

from ..engine.backend import Finish, Piece, Sampling
from ..engine.streams import Generation, distinct, merged
from ..languages.registry import language_in, language_of
from ..masking.suggestions import SuggestionGuard
from ..models.prompts.prompt import Document, Prompt
from ..protocol import PREFIX_CHARS, EditorReply, Reason, Suggestion
from ..text import with_line_feeds
from .cleanup.cleaner import Cleaner
from .cleanup.line_suffix import Ending
from .cleanup.output_filter import OutputFilter
from .cleanup.replacement import Replacer, is_replaceable
from .cleanup.unknown_suffix import may_have_line_suffix, protect_line_suffix
from .cursor.cursor import Cursor, cursor_at
from .cursor.scope import Scope, scope_at
from .estimate import Estimator
from .judge import Judge
from .masked_documents import is_secret_file, masked_document, without_masks
from .outcome import Outcome, outcome_of
from .request import CompletionModel, SuggestionRequest
from .starts import LIKELIEST, SureOutput
from .unseen_text import unseen_ids

SHORT_WINDOW = 256  # tokens

_MAX_PREFILL_S = 0.25  # about the time between two keystrokes
_MAX_WARM_UP_S = 1.25  # A warm-up that ends this soon seldom meets a keystroke, so a short one first would be wasted.
_ALTERNATIVE_TEMPERATURE = 0.8
_ENDINGS = {"stop": Ending.STOP, "length": Ending.CUT}


@dataclass(frozen=True)
class Suggestions(Generation):
    """A generation whose streams give cleaned text. Stream them, or wait for them with one of these methods."""

    is_short_window: bool

    async def alternatives(self) -> list[Piece]:
        """Gives each distinct suggestion as one piece. If all are empty, it gives the first, with its reason."""
        async with aclosing(distinct(merged(self.streams), len(self.streams))) as pieces:
            return [piece async for _, piece in pieces]

    async def editor_reply(self) -> EditorReply:
        suggestions = []
        for piece in await self.alternatives():
            outcome = outcome_of(piece.finish)
            suggestion = Suggestion(
                text=piece.text,
                replaced=outcome.replaced,
                reason=outcome.empty_reason,
                confidence=outcome.confidence,
                is_start=outcome.confidence is not None and outcome.reason == "length",
                withheld=outcome.withheld,
            )
            suggestions.append(suggestion)
        return EditorReply(suggestions=suggestions, is_shortened=self.is_short_window)


@dataclass(frozen=True)
class _Prepared:
    """The prompt, and what the clean-up needs to know about the file."""

    prompt: Prompt
    is_short_window: bool
    cursor: Cursor
    scope: Scope
    echoes: tuple[str, ...]  # the forms in which a backend might repeat the prompt
    markers: tuple[str, ...]  # the names of the model's control tokens
    guard: SuggestionGuard | None  # None if the request has no secret
    may_replace: bool


async def suggest(request: SuggestionRequest, model: CompletionModel) -> Suggestions:
    """Builds the prompt now. The other steps run as the streams are read, and closing a stream cancels them."""
    if is_secret_file(request.document):
        return _no_suggestions(request, model)
    deadline = time.monotonic() + model.deadline_s
    prepared = await asyncio.to_thread(_build_prompt, request, model)
    samplings = _samplings(request, prepared)
    streams = [_choice(request, model, prepared, sampling, deadline) for sampling in samplings]
    return Suggestions(prepared.prompt, samplings[0], streams, prepared.is_short_window)


def _choice(
    request: SuggestionRequest, model: CompletionModel, prepared: _Prepared, sampling: Sampling, deadline: float
) -> AsyncGenerator[Piece]:
    cursor, least = prepared.cursor, model.min_confidence if request.min_confidence is None else request.min_confidence
    if not request.is_automatic:
        output = model.backend.generate(prepared.prompt, sampling)
        return without_masks(_clean(output, request, prepared, deadline), prepared.guard)
    if request.skips_comments and cursor.is_in_comment:
        return _nothing("comment")
    estimate = Estimator(cursor, request.document.expected, request.confidence_shift)
    if least:
        floor = estimate.least_probability(least)
        sampling = replace(sampling, logprobs=LIKELIEST, needs_logprobs=False, min_probability=floor)
    sure = SureOutput(estimate, least, prepared.prompt.padding)
    judge = Judge(cursor, sure, partial(_line_cleaner, request, prepared), prepared.may_replace, request.skips_comments)
    output = sure.passed(model.backend.generate(prepared.prompt, sampling))
    return without_masks(judge.judged(_clean(output, request, prepared, deadline, sure)), prepared.guard)


def _no_suggestions(request: SuggestionRequest, model: CompletionModel) -> Suggestions:
    """Answers for a secret file, of which the model sees nothing."""
    prompt = model.prompt_format.document_prompt(Document(""), 0)
    streams = [_nothing("secret") for _ in range(request.count)]
    return Suggestions(prompt, request.sampling, streams, is_short_window=False)


async def _nothing(reason: Reason) -> AsyncGenerator[Piece]:
    yield Piece(finish=Outcome("stop", empty_reason=reason))


def _build_prompt(request: SuggestionRequest, model: CompletionModel) -> _Prepared:
    """Parses and tokenises, which is too slow for the event loop."""
    prompt_format = model.prompt_format
    given, guard = masked_document(request.document, model)
    prefix = with_line_feeds(given.prefix).removeprefix("\ufeff")
    suffix = given.suffix and with_line_feeds(given.suffix)
    if not (language := language_of(given.language, given.path)).name:
        language = language_in(prefix[-PREFIX_CHARS:])
    cursor = cursor_at(prefix, suffix or "", language)
    scope = scope_at(cursor)
    document = replace(
        given,
        prefix=prefix,
        suffix=suffix,
        references=tuple(replace(other, text=with_line_feeds(other.text)) for other in given.references),
        is_one_line=scope.kind == "line" if request.chooses_mode else given.is_one_line,
        comment=language.line_comment if language.name else given.comment or language.line_comment,
    )
    cuts = model.infill_cuts if prompt_format.infill and not document.keeps_layout else None
    if cuts:
        document = cuts.applied(document, cursor, model.owner)
    reserved = request.sampling.max_tokens if request.reserved_tokens is None else request.reserved_tokens
    prompt = prompt_format.document_prompt(document, reserved, max_length=request.window or request.max_length)
    if cuts:
        cuts.remember_end(document, prompt, model.owner)
    # With a fixed cut, the answer depends on the earlier requests in any case.
    prompt = replace(prompt, may_move=model.may_move and (request.may_move or cuts is not None))

    # In a file that is not cached yet, a quick answer from less context beats a good one that comes too late.
    is_short, limit_s = False, _MAX_PREFILL_S if request.sampling.max_tokens else _MAX_WARM_UP_S
    if request.may_shorten and (full_s := model.prefill_s(prompt, model.owner)) > limit_s:
        bare = replace(document, references=(), nearby=(), nearby_chars=None)
        short = prompt_format.document_prompt(bare, reserved, max_length=SHORT_WINDOW)
        if is_short := 2 * model.prefill_s(short, model.owner) < full_s:
            prompt = short  # Nothing is ever moved from it, since its text was read with so little before it.
    if request.uses_unseen_text:
        prompt = replace(prompt, unseen=unseen_ids(document, prompt, model))

    sent = prompt_format.tokenizer.decode(prompt.ids)
    echoes = (sent + prompt.forced.decode(errors="ignore"), sent, prefix)
    # To replace the rest of the line, a suggestion would have to repeat a secret that is in it.
    may_replace = request.may_replace and (request.document.suffix or "").startswith(cursor.rest)
    return _Prepared(prompt, is_short, cursor, scope, echoes, tuple(prompt_format.control_ids), guard, may_replace)


def _samplings(request: SuggestionRequest, prepared: _Prepared) -> list[Sampling]:
    """Gives the sampling of each choice."""
    first = request.sampling.within(request.max_length, prepared.prompt)
    # `_clean` stops at a line break itself, because it must tell that from the model's end token.
    stop = tuple(text for text in first.stop if text != "\n")
    first = replace(first, stop=stop)
    temperature = max(first.temperature, _ALTERNATIVE_TEMPERATURE if request.samples_alternatives else 0)
    return [first, *(replace(first, temperature=temperature, choice=choice) for choice in range(1, request.count))]


async def _clean(
    output: AsyncGenerator[Piece],
    request: SuggestionRequest,
    prepared: _Prepared,
    deadline: float,
    sure: SureOutput | None = None,
) -> AsyncGenerator[Piece]:
    """Yields each line once no rule can change it, and stops the model as soon as the suggestion is complete."""
    cursor = prepared.cursor
    cleaner = await asyncio.to_thread(_cleaner, request, prepared)
    protects_suffix = request.omits_line_suffix and may_have_line_suffix(cursor)
    is_streamed = not protects_suffix and isinstance(cleaner, Cleaner)
    sent_chars, soft_deadline, last = 0, deadline, Piece()
    async with aclosing(output):
        while True:
            try:
                async with asyncio.timeout((soft_deadline if cleaner.has_lines else deadline) - time.monotonic()):
                    last = await anext(output)
            except TimeoutError:
                cleaner.expire()
                last = Piece(finish=Finish("length"))
                break
            if sure is not None and sure.is_cut and not sure.has_whole_line:
                break  # The judge will fit a start of this line by itself, so cleaning it would be wasted.
            if request.patience_s is not None:
                soft_deadline = min(soft_deadline, time.monotonic() + request.patience_s)
            ending = None if last.finish is None else _ENDINGS[last.finish.reason]
            if "\n" in request.sampling.stop and "\n" in last.text:
                last, ending = replace(last, text=last.text.partition("\n")[0], finish=None), Ending.NEWLINE
            if last.text or ending is not None:
                await asyncio.to_thread(cleaner.add, last.text, ending)
            if cleaner.is_over:
                break
            text = cleaner.text if is_streamed else ""
            if text[sent_chars:] or last.scores:
                yield Piece(text[sent_chars:], last.scores)
            sent_chars = len(text)
    outcome = outcome_of(last.finish or Finish("stop"))
    text = await asyncio.to_thread(protect_line_suffix, cursor, cleaner.text) if protects_suffix else cleaner.text
    if isinstance(cleaner, Replacer) and (replacement := await asyncio.to_thread(cleaner.replacement)):
        text, outcome = replacement, replace(outcome, replaced=cursor.rest)
    reason = None if text else "blank" if cleaner.text else cleaner.reason
    # The judge cannot tell that the token limit cut a line short if the file has the rest of that line.
    is_cut_short = outcome.reason == "length" and not cleaner.has_whole_line
    if request.is_automatic and text and is_cut_short and cursor.rest.strip():
        text, reason = "", "unfinished"
    yield Piece(text[sent_chars:], last.scores, finish=replace(outcome, empty_reason=reason))


def _cleaner(request: SuggestionRequest, prepared: _Prepared) -> Cleaner | Replacer:
    cleaner_at = partial(_line_cleaner, request, prepared)
    if prepared.may_replace and is_replaceable(prepared.cursor):
        return Replacer(prepared.cursor, prepared.scope, cleaner_at)
    return cleaner_at(prepared.cursor, prepared.scope)


def _line_cleaner(request: SuggestionRequest, prepared: _Prepared, cursor: Cursor, scope: Scope) -> Cleaner:
    output_filter = OutputFilter(prepared.echoes, prepared.markers, prepared.cursor)
    return Cleaner(cursor, scope, output_filter, request.indent, request.least_indent)
