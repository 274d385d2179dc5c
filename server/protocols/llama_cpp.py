"""llama.cpp's `/infill`, as llama.vim and llama.vscode use it."""

import asyncio
from collections import Counter
from collections.abc import AsyncGenerator
from dataclasses import replace

from fastapi import APIRouter, Request, Response
from pydantic import Field

from ...engine.backend import Piece, Priority, Sampling
from ...grammars import language_of
from ...models.prompts.prompt import Document, Snippet
from ...protocol import MAX_SNIPPETS
from ...suggest.cursor.lexicon import lexicon_of
from ...suggest.pipeline import Suggester
from ..body import RawBody, parse_body, read_body
from ..monitoring.request_stats import RequestStats, stats_of
from ..openai_replies import finish_fields, truncation_headers
from ..replies import Json, awaited_reply, begun, stream_reply, unless_gone
from ..sampling_fields import CHOICES, Body, SamplingFields
from ..service import ServedModel, Service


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
    n_indent: int = Field(0, description="a whole number")  # llama.vim begins with -1
    t_max_predict_ms: float = Field(0, le=1e12, description="a number of milliseconds; 0 sets no limit")

    def document(self) -> Document:
        chunks = self.input_extra[: -MAX_SNIPPETS - 1 : -1]  # the newest is last
        references = tuple(Snippet(chunk.filename, chunk.text) for chunk in chunks)
        # No request names its file. The chunks' own kind of comment lets a warm-up begin as the next prompt will.
        marks = Counter(lexicon_of(language_of("", chunk.filename)).line_comment for chunk in chunks)
        comment = next((mark for mark, _ in marks.most_common() if mark), "")
        return Document(self.input_prefix + self.prompt, self.input_suffix, references=references, comment=comment)


def llama_routes(service: Service) -> APIRouter:
    router = APIRouter()

    @router.post("/infill")
    async def infill(request: Request) -> Response:
        stats = stats_of(request)
        stats.client = "llama"
        data, model = await read_body(request), service.ready_model()
        body, sampling, suggester = await asyncio.to_thread(_prepare, data, model)

        async def results() -> list[Json]:
            backend, deadline = stats.metering(model.backend), stats.began + model.deadline_s
            patience_s = body.t_max_predict_ms / 1000 if body.t_max_predict_ms > 0 else None
            count = body.n_cmpl if sampling.max_tokens else 1
            pieces = await suggester.alternatives(backend, sampling, count, deadline, patience_s)
            stats.empty_reason = "warm_up" if not sampling.max_tokens else pieces[0].empty_reason
            report = _report(model, stats) | {"truncated": bool(suggester.prompt.dropped_chars)}
            return [_result(index, piece) | report for index, piece in enumerate(pieces)]

        async def whole() -> Json | list[Json]:
            return await results() if body.n_cmpl > 1 else (await results())[0]

        async def events() -> AsyncGenerator[Json]:
            for result in await results():
                yield result

        async def streamed() -> Response:
            return stream_reply(await begun(events()), headers, says_done=False)

        headers = truncation_headers([suggester.prompt])
        return await (unless_gone(request, streamed()) if body.stream else awaited_reply(request, whole(), headers))

    return router


def _prepare(data: RawBody, model: ServedModel) -> tuple[InfillRequest, Sampling, Suggester]:
    body = parse_body(data, InfillRequest)
    sampling = body.sampling(model.defaults)
    if body.n_predict is not None:
        sampling = replace(sampling, max_tokens=model.prompt_format.window if body.n_predict < 0 else body.n_predict)
    # A warm-up keeps the usual room for output, or it would cut the chunks at another place than the next request.
    room = sampling.max_tokens or model.defaults.max_tokens
    suggester = Suggester.prepare(model.prompt_format, body.document(), room, chooses_mode=True)
    sampling = replace(sampling, priority=Priority.INLINE if sampling.max_tokens else Priority.SPECULATIVE)
    return body, sampling, replace(suggester, least_indent=body.n_indent)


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
