"""llama.cpp's `/infill`, as llama.vim and llama.vscode use it."""

from collections import Counter
from collections.abc import AsyncGenerator
from dataclasses import replace

from fastapi import APIRouter, Request, Response
from pydantic import Field

from ...engine.backend import Piece, Priority
from ...languages.registry import language_of
from ...models.prompts.prompt import Document, Snippet
from ...protocol import MAX_SNIPPETS
from ...suggest.outcome import outcome_of
from ...suggest.pipeline import suggest
from ...suggest.request import SuggestionRequest
from ..body import GenerationRoute
from ..monitoring.request_stats import RequestStats, stats_of
from ..openai_replies import finish_fields
from ..replies import (
    Json,
    json_reply,
    stream_reply,
    truncation_headers,
)
from ..sampling_fields import CHOICES, Body, SamplingFields
from ..served_model import ServedModel
from ..service import model_for


class _LlamaRoute(GenerationRoute):
    client = "llama"


router = APIRouter(route_class=_LlamaRoute)


class Chunk(Body):
    filename: str = ""
    text: str = ""


class InfillRequest(SamplingFields):
    input_prefix: str = Field("", description="text")
    input_suffix: str = Field("", description="text")
    prompt: str = Field("", description="text")  # the cursor's line, up to the cursor
    input_extra: list[Chunk] = Field([], fail_fast=True, description="a list of objects with a filename and a text")
    n_predict: int | None = Field(None, ge=-1, description="a whole number; -1 leaves it to the window")
    n_cmpl: int = Field(1, ge=1, description=CHOICES)
    n_indent: int = Field(0, description="a whole number")  # llama.vim's first request has -1.
    t_max_predict_ms: float = Field(0, le=1e12, description="a number of milliseconds; 0 sets no limit")

    def document(self) -> Document:
        chunks = self.input_extra[: -MAX_SNIPPETS - 1 : -1]  # the newest is last
        references = tuple(Snippet(chunk.filename, chunk.text) for chunk in chunks)
        # A request does not name its file, and a warm-up has no code to guess the language from. Taking the comment
        # mark from the chunks gives the warm-up's prompt the same start as the real prompt that follows.
        marks = Counter(language_of("", chunk.filename).line_comment for chunk in chunks)
        comment = next((mark for mark, _ in marks.most_common() if mark), "")
        return Document(self.input_prefix + self.prompt, self.input_suffix, references=references, comment=comment)

    def suggestion_request(self, model: ServedModel) -> SuggestionRequest:
        sampling = self.sampling(model.defaults)
        if self.n_predict is not None:
            sampling = replace(
                sampling, max_tokens=model.prompt_format.window if self.n_predict < 0 else self.n_predict
            )
        is_warm_up = not sampling.max_tokens
        return SuggestionRequest(
            self.document(),
            replace(sampling, priority=Priority.BACKGROUND if is_warm_up else Priority.INLINE),
            1 if is_warm_up else self.n_cmpl,
            samples_alternatives=True,
            # A warm-up keeps the usual room for output, so that its prompt is cut where the next request's will be.
            reserved_tokens=sampling.max_tokens or model.defaults.max_tokens,
            chooses_mode=True,
            least_indent=self.n_indent,
            patience_s=self.t_max_predict_ms / 1000 if self.t_max_predict_ms > 0 else None,
        )


@router.post("/infill", summary="Fill in, as llama.cpp does")
async def infill(request: Request, body: InfillRequest) -> Response:
    model, stats = model_for(request), stats_of(request)
    suggestions = await suggest(body.suggestion_request(model), model)
    headers = truncation_headers(suggestions.prompt)
    pieces = await suggestions.alternatives()
    stats.empty_reason = outcome_of(pieces[0].finish).empty_reason if suggestions.sampling.max_tokens else "warm_up"
    report = _report(model, stats) | {"truncated": bool(suggestions.prompt.dropped_chars)}
    results = [_result(index, piece) | report for index, piece in enumerate(pieces)]
    if not body.stream:
        return json_reply(results if body.n_cmpl > 1 else results[0], headers=headers)

    async def events() -> AsyncGenerator[Json]:
        for result in results:
            yield result

    return stream_reply(events(), stats, headers, says_done=False)


def _result(index: int, piece: Piece) -> Json:
    fields = finish_fields(piece.finish)
    stop_type = "limit" if fields.pop("finish_reason") == "length" else "eos"
    return {"index": index, "content": piece.text, "stop": True, "stop_type": stop_type, **fields}


def _report(model: ServedModel, stats: RequestStats) -> Json:
    """llama.vim reads the timings from flat keys, and llama.vscode from an object."""
    elapsed_s = stats.elapsed_s
    prompt_s = stats.first_token_s or elapsed_s
    timings: Json = {"cache_n": stats.cached_tokens}
    for name, count, seconds in (
        ("prompt", stats.prompt_tokens - stats.cached_tokens, prompt_s),
        ("predicted", stats.completion_tokens, elapsed_s - prompt_s),
    ):
        timings[f"{name}_n"] = count
        timings[f"{name}_ms"] = round(1000.0 * seconds, 3)
        timings[f"{name}_per_token_ms"] = round(1000 * seconds / max(count, 1), 3)
        timings[f"{name}_per_second"] = round(count / max(seconds, 1e-3), 3)
    return {
        "model": model.name,
        "tokens_evaluated": stats.prompt_tokens,
        "tokens_predicted": stats.completion_tokens,
        "tokens_cached": stats.cached_tokens,
        "generation_settings": {"n_ctx": model.prompt_format.window},
        "timings": timings,
        **{f"timings/{name}": value for name, value in timings.items()},
    }
