"""Decides on the next edit for an editor: by the rules if they have a plan, and otherwise by the next-edit model."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from itertools import count

from ..context.exclusions import MAX_FILE_BYTES, is_shareable
from ..edits.model_edits import plan_from, region_request, secrets_of
from ..edits.plan import Place, Plan
from ..edits.predictor import Predictor
from ..masking.requests import masked_region_request, restored_region
from ..syntax.snapshot import Snapshot
from ..text import Point, whole_characters
from .client.connection import Connection
from .document import TextDocument
from .workspace import Workspace

_MAX_FILES = 20  # the most recently edited or opened
_GHOST_TEXT_WAIT_S = 0.05  # Ghost text waits no longer than this to learn whether there is a plan.


@dataclass(frozen=True)
class EditOffer:
    id: int
    places: list[Place]  # the one that is offered, and then the others that this editor can reach
    number: int  # of the offered place in its plan, from 1
    revision: int  # the workspace's


class NextEdits:
    def __init__(self, workspace: Workspace, connection: Connection) -> None:
        self.may_leave_file = False  # Most clients apply an offer to the current file, whatever it names.
        self.shows_plans = False
        self._workspace, self._planner, self._connection = workspace, workspace.planner, connection
        self._thread = ThreadPoolExecutor(1)  # Keystrokes do not wait for a parse.
        self._ids = count(1)
        self._offer: EditOffer | None = None
        self._planning: tuple[object, asyncio.Future[Plan]] | None = None  # with what it is worked out from
        self._request: asyncio.Task[Plan] | None = None

    async def offer(self, document: TextDocument, cursor: Point, *, rules_only: bool) -> EditOffer | None:
        """A newer request or any edit ends the wait, and this one then gives None."""
        revision, earlier = self._workspace.revision, self._planner.plan
        self.cancel()
        if (predictor := self._predictor(document)) is None:
            return None
        self._request = request = asyncio.create_task(self._predict(predictor, cursor, rules_only))
        try:
            await asyncio.wait([request])
        finally:
            request.cancel()
        if request.cancelled() or self._workspace.revision != revision or self._planner.plan is not earlier:
            return None
        self._planner.plan = plan = request.result()
        places = self._reachable(plan, document)
        self._offer = EditOffer(next(self._ids), places, plan.accepted + plan.skipped + 1, revision) if places else None
        return self._offer

    async def holds_ghost_text(self, document: TextDocument, cursor: Point) -> bool:
        """Tells whether a plan is about to show, and so will own the Tab key."""
        if not self.shows_plans or (predictor := self._predictor(document)) is None:
            return False
        planning = self._by_rules(predictor, cursor)
        await asyncio.wait([planning], timeout=_GHOST_TEXT_WAIT_S)
        return planning.done() and not planning.cancelled() and bool(self._reachable(planning.result(), document))

    def cancel(self) -> None:
        if self._request is not None:
            self._request.cancel()

    def skip(self, offer_id: object) -> None:
        if (offer := self._offer) is not None and offer.id == offer_id and offer.revision == self._workspace.revision:
            lines = self._workspace.documents[offer.places[0].file].lines
            self._planner.skip(offer.places[0].as_edit(lines), lines)
            self._offer = None

    async def _predict(self, predictor: Predictor, cursor: Point, rules_only: bool) -> Plan:
        on_thread = partial(asyncio.get_running_loop().run_in_executor, self._thread)
        plan = await asyncio.shield(self._by_rules(predictor, cursor))
        if plan.pending or rules_only or not self._connection.has_edit_model:
            return plan
        name, files = self._workspace.file_filter.name, predictor.files
        paths = {uri: whole_characters(name(file.path)) for uri, file in files.items() if is_shareable(file.text)}
        if (region := region_request(predictor, cursor, paths)) is None:
            return plan
        masked = masked_region_request(region, await on_thread(partial(secrets_of, predictor)))
        text = restored_region(masked, await self._connection.rewrite_region(masked))
        return await on_thread(partial(plan_from, predictor, cursor, text)) if text else plan

    def _by_rules(self, predictor: Predictor, cursor: Point) -> asyncio.Future[Plan]:
        """Ghost text and the offer ask for the same plan, which is worked out once."""
        state = predictor, next(iter(predictor.files)), cursor
        if self._planning is None or self._planning[0] != state:
            if self._planning is not None:
                self._planning[1].cancel()
            self._planning = state, asyncio.get_running_loop().run_in_executor(self._thread, predictor.plan, cursor)
        return self._planning[1]

    def _predictor(self, current: TextDocument) -> Predictor | None:
        if not self._planner.log.edits or not self._is_usable(current):
            return None
        others = [other for other in reversed(self._workspace.documents.values()) if other is not current]
        files: dict[str, Snapshot] = {current.uri: current.snapshot}
        files |= {other.uri: other.snapshot for other in others[:_MAX_FILES] if self._is_usable(other)}
        return self._planner.predictor(files)

    def _is_usable(self, document: TextDocument) -> bool:
        return self._workspace.exclusion(document) is None and document.size <= MAX_FILE_BYTES

    def _reachable(self, plan: Plan, document: TextDocument) -> list[Place]:
        return [place for place in plan.pending if self.may_leave_file or place.file == document.uri]
