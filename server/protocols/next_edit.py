"""The internal routes for next edits: one asks the model for the language server, and one does it all for the page."""

import asyncio
from contextlib import aclosing
from typing import Literal

from fastapi import APIRouter, Request, Response
from pydantic import Field

from ...edits.log import Edit
from ...edits.model_edits import plan_from, region_request
from ...edits.planner import Planner
from ...edits.predictor import Predictor
from ...languages.registry import language_of
from ...protocol import PAGE_EDIT_PATH, REGION_PATH, RegionReply, RegionRequest
from ...suggest.next_edit import rewrite_region
from ...syntax.changes import Lines
from ...syntax.snapshot import Snapshot
from ..body import GenerationRoute
from ..errors import ApiError
from ..monitoring.request_log import POLLED
from ..replies import json_reply
from ..sampling_fields import Body
from ..service import model_for, service_of

router = APIRouter(route_class=GenerationRoute, include_in_schema=False)

_FILE = "draft"
_MAX_CHARS, _MAX_LINES, _MAX_STEPS = 200_000, 20_000, 500
_MAX_OFFERS = 16  # Each costs a parse and a plan, so older ones are passed over.


class _Change(Body):
    """It replaces `count` lines at `row` with `text`."""

    row: int = Field(ge=0)
    count: int = Field(ge=1)
    text: str = Field(max_length=_MAX_CHARS)


class _Step(Body):
    """A keystroke, a plan that was shown with the cursor on `row`, or the user's answer to that plan."""

    kind: Literal["edit", "offer", "skip", "dismiss"]
    changes: list[_Change] = Field(default=[], max_length=_MAX_STEPS)  # in order; for a skip, what was turned down
    row: int = Field(default=0, ge=0)


class PageRequest(Body):
    """The server keeps nothing of the page's, so each request has an earlier text and the steps since then."""

    language: str = Field(description="text")
    text: str = Field(max_length=_MAX_CHARS, description=f"at most {_MAX_CHARS:,} characters")
    steps: list[_Step] = Field(max_length=_MAX_STEPS, description=f"at most {_MAX_STEPS} steps")
    row: int = Field(ge=0, description="the cursor's row")
    column: int = Field(ge=0, description="the cursor's column, in code points")
    rules_only: bool = Field(default=False, description="true or false")  # A key is waiting, so the model is not asked.


@router.post(REGION_PATH)
async def rewrite(request: Request, body: RegionRequest) -> Response:
    return json_reply(RegionReply(text=await _rewritten(request, body)).model_dump())


@router.post(PAGE_EDIT_PATH, tags=[POLLED])
async def next_edit(request: Request, body: PageRequest) -> Response:
    predictor = await asyncio.to_thread(_replayed, body)
    lines = predictor.files[_FILE].lines
    cursor = (row := min(body.row, len(lines) - 1)), min(body.column, len(lines[row]))
    plan = await asyncio.to_thread(predictor.plan, cursor)
    if not plan.pending and not body.rules_only and service_of(request).has_edit_model:
        region = region_request(predictor, cursor, {_FILE: _FILE})
        if region and (text := await _rewritten(request, region)) is not None:
            plan = await asyncio.to_thread(plan_from, predictor, cursor, text)
    remaining = [{"start": place.start, "end": place.end, "text": place.text} for place in plan.pending]
    return json_reply({"number": plan.accepted + plan.skipped + 1, "remaining": remaining})


async def _rewritten(request: Request, region: RegionRequest) -> str | None:
    if not (service := service_of(request)).has_edit_model:
        return None
    async with aclosing(service.load("edit")) as steps:
        async for _ in steps:
            pass
    return await rewrite_region(region, model_for(request, "edit"))


def _replayed(body: PageRequest) -> Predictor:
    """Tells a planner all that an editor's would have heard."""
    _check_size(body)
    offers = [index for index, step in enumerate(body.steps) if step.kind == "offer"][-_MAX_OFFERS:]
    planner, file = Planner(), Snapshot(language_of(body.language), body.text.split("\n"))
    for index, step in enumerate(body.steps):
        if index in offers:
            planner.plan = planner.predictor({_FILE: file}).plan((step.row, 0))
        elif step.kind == "dismiss":
            planner.dismiss()
        elif step.kind == "skip":
            for change in step.changes:
                planner.skip(_edit_of(change, file.lines), file.lines)
        elif step.kind == "edit":
            made, lines = [], file.lines
            for change in step.changes:
                made.append((edit := _edit_of(change, lines), lines))
                lines = edit.applied_to(lines)
            planner.record(made)
            file = file.with_lines(lines)
    return planner.predictor({_FILE: file})


def _check_size(body: PageRequest) -> None:
    """Each change costs a copy of the list of lines, so both are limited in all the steps together."""
    texts = [change.text for step in body.steps for change in step.changes]
    line_count = sum(text.count("\n") for text in (body.text, *texts))
    if len(texts) > _MAX_STEPS or sum(map(len, texts)) > _MAX_CHARS or line_count > _MAX_LINES:
        raise ApiError(400, "The steps change too much text. Reload the page.", "steps")


def _edit_of(change: _Change, lines: Lines) -> Edit:
    if change.row + change.count > len(lines):
        raise ApiError(400, "A step changes lines that the text does not have. Reload the page.", "steps")
    return Edit.between(_FILE, change.row, lines[change.row : change.row + change.count], change.text.split("\n"))
