"""Decides on the next edit for an editor: by the rules if they have a plan, and otherwise by the next-edit model."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from itertools import count

from ..context.exclusions import is_shareable
from ..context.project_files import OutdatedError
from ..edits.model_edits import plan_from, region_request, secrets_of
from ..edits.plan import Place, Plan
from ..edits.predictor import Predictor
from ..masking.requests import masked_region_request, restored_region
from ..text import Point, whole_characters
from .connection import Connection
from .document import TextDocument
from .facts.asking import Asker
from .facts.problems import FixFinder
from .facts.references import ReferenceFinder
from .workspace import Workspace

_MAX_FILES = 20  # the most recently edited or opened
_GHOST_TEXT_WAIT_S = 0.05  # Ghost text waits no longer than this to learn whether there is a plan.


@dataclass(frozen=True)
class EditOffer:
    id: int
    places: list[Place]  # the one that is offered, and then the others that this editor can reach
    number: int  # of the offered place in its plan, from 1


class NextEdits:
    def __init__(self, workspace: Workspace, connection: Connection, asker: Asker) -> None:
        self.may_leave_file = False  # Most clients apply an offer to the current file, whatever it names.
        self.shows_plans = False
        self._workspace, self._planner, self._connection = workspace, workspace.planner, connection
        self._asker = asker
        self._thread = ThreadPoolExecutor(1)  # Keystrokes do not wait for a parse.
        self.references = ReferenceFinder(workspace, asker, self._thread)
        self.fixes = FixFinder(workspace, asker, self._thread)
        self._ids = count(1)
        self._offer: EditOffer | None = None
        self._planning: tuple[object, asyncio.Future[Plan]] | None = None  # with what it is worked out from
        self._request: asyncio.Task[Plan] | None = None

    async def offer(self, document: TextDocument, cursor: Point, *, rules_only: bool) -> EditOffer | None:
        """A newer request or any edit ends the wait, and this one then gives None."""
        self.cancel()
        if not rules_only:
            self.fixes.seek(document)
            if self._is_filling_blank(document, cursor):
                return None
        plan = None
        while plan is None:  # If a file opens or an answer comes meanwhile, the plan is worked out again.
            revision, earlier = self._workspace.revision, self._planner.plan
            if (predictor := self._full_predictor(document, is_key_waiting=rules_only)) is None:
                return None
            self._request = request = asyncio.create_task(self._predict(predictor, cursor, rules_only))
            try:
                await asyncio.wait([request])
            finally:
                request.cancel()
            if request.cancelled() or self._request is not request:
                return None
            if self._workspace.revision == revision and self._planner.plan is earlier:
                plan = request.result()
        self._planner.plan, places = plan, self._reachable(plan, document)
        self._offer = EditOffer(next(self._ids), places, plan.accepted + plan.skipped + 1) if places else None
        return self._offer

    async def holds_ghost_text(self, document: TextDocument, cursor: Point) -> bool:
        """Tells whether a plan in the open files is about to show, and so will own the Tab key."""
        is_busy = self._request is not None and not self._request.done()
        if not self.shows_plans or is_busy or self._planner.plan.blank or not self._planner.log.edits:
            return False
        if (predictor := self._predictor(document)) is None:
            return False
        planning = self._by_rules(replace(predictor, has_signatures=False), cursor)
        await asyncio.wait([planning], timeout=_GHOST_TEXT_WAIT_S)
        return planning.done() and not planning.cancelled() and bool(self._reachable(planning.result(), document))

    def cancel(self) -> None:
        if self._request is not None:
            self._request.cancel()
        self._request = None

    def accepted(self, offer_id: object) -> None:
        """The plan learns of any other place from the change itself."""
        place = self._offer.places[0] if self._offer is not None and self._offer.id == offer_id else None
        if place is not None and place.kind == "blank" and not place.text:
            self._planner.visit(place)

    def skip(self, offer_id: object) -> None:
        if (offer := self._offer) is not None and offer.id == offer_id and not self._planner.plan.is_stale:
            place = offer.places[0]
            file = self._workspace.named(place.file) or self._planner.plan.closed.get(place.file)
            if file is not None and place in self._planner.plan.pending:
                self._planner.skip(place.as_edit(file.lines), file.lines)
            self._offer = None

    def _is_filling_blank(self, document: TextDocument, cursor: Point) -> bool:
        """The plan waits while the user is about to write an argument, so that ghost text can show there."""
        if self._planner.plan.blank != (document.name, cursor[0]):
            return False
        line = document.lines[cursor[0]]
        before, after = line[: cursor[1]], line[cursor[1] :].lstrip()
        return before.rstrip()[-1:] in ("", "(", "=") or (before.endswith(", ") and after[:1] in ("", ",", ")"))

    async def _predict(self, predictor: Predictor, cursor: Point, rules_only: bool) -> Plan:
        on_thread = partial(asyncio.get_running_loop().run_in_executor, self._thread)
        plan = await asyncio.shield(self._by_rules(predictor, cursor))
        if plan.pending or rules_only or not predictor.edits or not self._connection.has_edit_model:
            return plan
        name, files = self._workspace.file_filter.name, predictor.files
        paths = {uri: whole_characters(name(file.path)) for uri, file in files.items() if is_shareable(file.text)}
        if (region := region_request(predictor, cursor, paths)) is None:
            return plan
        masked = masked_region_request(region, await on_thread(partial(secrets_of, predictor)))
        text = restored_region(masked, await self._connection.rewrite_region(masked))
        return await on_thread(partial(plan_from, predictor, cursor, text)) if text else plan

    def _by_rules(self, predictor: Predictor, cursor: Point) -> asyncio.Future[Plan]:
        """A request that is repeated takes over the work that is under way."""
        state = predictor, next(iter(predictor.files)), cursor, self._workspace.revision
        if self._planning is None or self._planning[0] != state or self._planning[1].done():
            if self._planning is not None:
                self._planning[1].cancel()
            self._planning = (
                state,
                asyncio.get_running_loop().run_in_executor(self._thread, _planned, predictor, cursor),
            )
        return self._planning[1]

    def _predictor(self, current: TextDocument) -> Predictor | None:
        """Gives one that looks only at the open files."""
        workspace = self._workspace
        if workspace.documents.get(current.uri) is not current or not workspace.is_usable(current):
            return None
        others = [other for other in reversed(workspace.documents.values()) if other.name != current.name]
        may_change = workspace.project_files(current).may_change
        usable = [other for other in others[:_MAX_FILES] if workspace.is_usable(other) and may_change(other.snapshot)]
        return self._planner.predictor({document.name: document.snapshot for document in (current, *usable)})

    def _full_predictor(self, current: TextDocument, *, is_key_waiting: bool) -> Predictor | None:
        """A key that is pressed before an import or a fix has been shown is not meant for it."""
        planner, revision = self._planner, self._workspace.revision
        rows = () if is_key_waiting else planner.typed_rows(current.name)
        if not (planner.log.edits or rows or planner.plan.pending) or (predictor := self._predictor(current)) is None:
            return None
        files = self._workspace.project_files(current)
        return replace(
            predictor,
            others=replace(files, is_outdated=lambda: self._workspace.revision != revision),
            references=planner.references,
            typed_rows=rows,
            fix=planner.fix if rows else None,
            has_blanks=self._asker.is_possible,
        )

    def _reachable(self, plan: Plan, document: TextDocument) -> list[Place]:
        def is_reachable(name: str) -> bool:
            is_open = self._workspace.named(name) is not None
            return name == document.name or (self.may_leave_file and (is_open or self._asker.is_possible))

        files = set(filter(is_reachable, {place.file for place in plan.pending}))
        return [place for place in plan.pending if place.file in files]


def _planned(predictor: Predictor, cursor: Point) -> Plan:
    try:
        return predictor.plan(cursor)
    except OutdatedError:
        return Plan()  # Nobody takes it, since the workspace has changed.
