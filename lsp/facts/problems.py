"""Follows the problems that other language servers report, and asks how to fix one that the user has just caused."""

import asyncio
from collections import Counter
from concurrent.futures import Executor
from functools import partial
from typing import NamedTuple

from ...edits.fixes import QuickFix, import_fix, preferred_fix
from ...syntax.changes import Change
from ...text import Point, with_line_feeds
from .. import messages
from ..document import TextDocument
from ..uris import path_of
from ..workspace import Workspace
from .asking import Asker, point_in

_WARNING = 2  # LSP's severity; a greater number is less severe
_MAX_PROBLEMS = 1000
_MAX_ASKED = 3  # for one version
_HARMLESS_COMMANDS = "_typescript."  # These come with TypeScript's edits, and only report that one was applied.


class _Problem(NamedTuple):
    start: Point
    end: Point
    text: str  # of the file, between the two
    message: str


class FixFinder:
    def __init__(self, workspace: Workspace, asker: Asker, thread: Executor) -> None:
        self._workspace, self._asker, self._thread = workspace, asker, thread
        self._problems: dict[str, list[_Problem]] = {}  # by URI
        self._edit: tuple[int, str] | None = None  # the number of the user's latest edit, and its document
        self._earlier: Counter[str] | None = None  # the messages from before that edit, if there had been a report
        self._asked: tuple[int, list[_Problem]] | None = None  # with the workspace's revision
        self._seeking: asyncio.Task[None] | None = None

    def reported(self, params: messages.Problems) -> None:
        document = self._workspace.documents.get(params.text_document.uri)
        if document is None or document.version != params.text_document.version:
            return
        serious = [problem for problem in params.problems if problem and problem.severity <= _WARNING]
        self._problems[document.uri] = problems = []
        for problem in serious[:_MAX_PROBLEMS]:
            start, end = document.point(problem.range.start), document.point(problem.range.end)
            problems.append(_Problem(start, end, document.snapshot.between(start, end), problem.message))
        self.seek(document)

    def edited(self, document: TextDocument) -> None:
        if self._edit != (edit := (self._workspace.planner.edits_begun, document.uri)):
            known = self._problems.get(document.uri)
            self._edit, self._earlier = edit, None if known is None else Counter(problem.message for problem in known)

    def closed(self, uri: str) -> None:
        self._problems.pop(uri, None)

    def seek(self, document: TextDocument) -> None:
        """A server need not report a problem again while it stays the same, so this is also called at each pause."""
        if self._edit is None or self._edit[1] != document.uri or not self._workspace.is_usable(document):
            return
        file, rows = document.snapshot, self._workspace.planner.typed_rows(document.name)
        standing = [problem for problem in self._problems.get(document.uri, ()) if problem.end[0] < len(file.lines)]
        standing = [problem for problem in standing if file.between(problem.start, problem.end) == problem.text]
        new = Counter(problem.message for problem in standing) - (self._earlier or Counter())
        caused = new if self._earlier is not None else ()
        likely = [problem for problem in standing if problem.start[0] in rows or problem.message in caused]
        likely = sorted(likely, key=lambda problem: abs(problem.start[0] - rows[0]))[:_MAX_ASKED] if rows else []
        if likely and self._asked != (asked := (self._workspace.revision, likely)):
            if self._seeking is not None:
                self._seeking.cancel()
            self._asked, self._seeking = asked, self._asker.start(self._learn(document, likely, new))

    async def _learn(self, document: TextDocument, problems: list[_Problem], new: Counter[str]) -> None:
        """An older problem on a typed row gets an import, but no other fix."""
        planner, file = self._workspace.planner, document.snapshot
        on_thread = partial(asyncio.get_running_loop().run_in_executor, self._thread)
        for problem in problems:
            answer = await self._asker.ask("codeAction", document, document.version, file, problem.start)
            if answer is None or document.snapshot is not file:
                return
            actions = (action for action in answer.actions if _is_fix(action))
            fixes = [QuickFix(_changes(action, document, answer.encoding), action.is_preferred) for action in actions]
            at = document.name, file, problem.start, problem.end, fixes
            fix = await on_thread(partial(import_fix, *at))
            if fix is None and problem.message in new:
                fix = await on_thread(partial(preferred_fix, *at, planner.log.edits))
            if fix is not None and document.snapshot is file:
                planner.fix = fix
                self._asker.announce()
                return


def _is_fix(action: messages.CodeAction) -> bool:
    return action.kind.startswith("quickfix") and action.disabled is None


def _changes(action: messages.CodeAction, document: TextDocument, encoding: str) -> list[Change]:
    """Gives none unless the action does nothing but edit this version of the document."""
    if action.edit is None or (action.command and not action.command.command.startswith(_HARMLESS_COMMANDS)):
        return []
    targets = [(change.text_document, change.edits) for change in action.edit.document_changes]
    if not targets:
        targets = [(messages.DocumentId.model_construct(uri=uri), edits) for uri, edits in action.edit.changes.items()]
    changes = []
    for target, edits in targets:
        if target is None or path_of(target.uri) != document.path or target.version not in (0, document.version):
            return []
        for edit in edits:
            start, end = (point_in(document.snapshot, at, encoding) for at in (edit.range.start, edit.range.end))
            if edit.new_text is None or start > end:
                return []
            changes.append(Change(start, end, with_line_feeds(edit.new_text)))
    return changes
