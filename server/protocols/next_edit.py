"""The internal routes for next edits: one asks the model for the language server, and one does it all for the page."""

import asyncio
from contextlib import aclosing

from fastapi import APIRouter, Request, Response
from pydantic import BaseModel, ConfigDict, Field

from ...edits.log import Edit, EditLog
from ...edits.model_edits import offer_from, region_request
from ...edits.parsed_file import ParsedFile
from ...edits.predictor import Predictor
from ...languages.registry import language_of
from ...protocol import PAGE_EDIT_PATH, REGION_PATH, RegionReply, RegionRequest
from ...suggest.next_edit import rewrite_region
from ..body import GenerationRoute
from ..errors import ApiError
from ..monitoring.request_log import POLLED
from ..replies import Json, awaited_reply
from ..service import model_for, service_of

router = APIRouter(route_class=GenerationRoute, include_in_schema=False)

_FILE = "draft"
_MAX_CHARS, _MAX_STEPS = 200_000, 500


class _Step(BaseModel):
    """A keystroke replaced `count` lines at `row` with `text`. A rejected offer would have done so."""

    model_config = ConfigDict(strict=True)

    row: int = Field(ge=0)
    count: int = Field(ge=1)
    text: str = Field(max_length=_MAX_CHARS)
    is_rejected: bool = False


class PageRequest(BaseModel):
    """The server keeps nothing of the page's, so each request has an earlier text and the steps since then."""

    model_config = ConfigDict(strict=True)

    language: str = Field(description="text")
    text: str = Field(max_length=_MAX_CHARS, description=f"at most {_MAX_CHARS:,} characters")
    steps: list[_Step] = Field(max_length=_MAX_STEPS, description=f"at most {_MAX_STEPS} steps")
    row: int = Field(ge=0, description="the cursor's row")
    column: int = Field(ge=0, description="the cursor's column, in code points")


@router.post(REGION_PATH)
async def rewrite(request: Request, body: RegionRequest) -> Response:
    async def answer() -> Json:
        return RegionReply(text=await _rewritten(request, body)).model_dump()

    return await awaited_reply(request, answer(), {})


@router.post(PAGE_EDIT_PATH, tags=[POLLED])
async def next_edit(request: Request, body: PageRequest) -> Response:
    async def answer() -> Json:
        predictor = await asyncio.to_thread(_replayed, body)
        lines = predictor.files[0].lines
        cursor = (row := min(body.row, len(lines) - 1)), min(body.column, len(lines[row]))
        offer = await asyncio.to_thread(predictor.next_edit, cursor, may_leave_file=False)
        if offer is None and service_of(request).has_edit_model:
            region = region_request(predictor, cursor, {_FILE: _FILE})
            if region and (text := await _rewritten(request, region)) is not None:
                offer = await asyncio.to_thread(offer_from, predictor, cursor, text)
        return {"edit": offer and {"start": offer.start, "end": offer.end, "text": offer.text}}

    return await awaited_reply(request, answer(), {})


async def _rewritten(request: Request, region: RegionRequest) -> str | None:
    if not (service := service_of(request)).has_edit_model:
        return None
    async with aclosing(service.load("edit")) as steps:
        async for _ in steps:
            pass
    return await rewrite_region(region, model_for(request, "edit"))


def _replayed(body: PageRequest) -> Predictor:
    log, lines = EditLog(), body.text.split("\n")
    for step in body.steps:
        if step.row + step.count > len(lines):
            raise ApiError(400, "A step changes lines that the text does not have. Reload the page.", "steps")
        rows, new = slice(step.row, step.row + step.count), step.text.split("\n")
        edit = Edit.between(_FILE, step.row, lines[rows], new)
        if step.is_rejected:
            log.decline(edit)
        else:
            log.record([edit])
            lines[rows] = new
    return Predictor(log.edits, log.declined, [ParsedFile(_FILE, language_of(body.language), tuple(lines))])
