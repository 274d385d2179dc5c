"""Asks for a definition's references when the cursor rests on it. Once it is renamed, they can no longer be found."""

import asyncio
import re
from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from typing import NamedTuple

from ...context.project_files import ProjectFiles
from ...edits.project.files import References
from ...edits.signatures.callers import subject_of
from ...edits.signatures.parameters import function_around, parameter_list
from ...syntax.snapshot import Snapshot
from ...text import Point
from .. import messages
from ..document import TextDocument
from ..uris import path_of
from ..workspace import Workspace
from .asking import Asker, point_in

_REST_S = 0.05  # A cursor that only passes over a name asks nothing.
_MAX_DEFINITIONS = 30  # of a method, in its interfaces and their other implementations
_MAX_CHECKED = 100  # references, each of which costs a question
_MAX_REFERENCES = 2000
_BOTH = ("references", "implementation")
_NAME = re.compile(r"""["']?[#@]?[\w$]*["']?""")

_Places = set[tuple[Snapshot, Point]]


class _Subject(NamedTuple):
    start: Point
    end: Point
    name: str
    is_method: bool


class ReferenceFinder:
    def __init__(self, workspace: Workspace, asker: Asker, thread: Executor) -> None:
        self._workspace, self._asker, self._thread = workspace, asker, thread
        self._resting: asyncio.Task[None] | None = None
        self._clock = 0  # the planner's, when the cursor last moved
        self._asked: tuple[str, int, str] | None = None  # the file, row and name of the latest question
        self._answered_at: int | None = None  # the clock when that was asked, or None if no answer came

    def cursor_moved(self, document: TextDocument, cursor: Point) -> None:
        clock = self._workspace.planner.clock
        is_typing, self._clock = clock != self._clock and document.was_just_edited(cursor), clock
        if self._resting is not None:
            self._resting.cancel()
        if self._asker.is_possible and document.path.is_absolute() and self._workspace.is_usable(document):
            self._resting = self._asker.start(self._rest(document, cursor, is_typing))

    async def _rest(self, document: TextDocument, cursor: Point, is_typing: bool) -> None:
        await asyncio.sleep(_REST_S * (6 if is_typing else 1))
        file, clock = document.snapshot, self._workspace.planner.clock
        subject = await asyncio.get_running_loop().run_in_executor(self._thread, _subject_at, file, cursor)
        if subject is None or document.snapshot is not file or (is_typing and subject.start <= cursor <= subject.end):
            return
        question = document.name, subject.start[0], subject.name
        is_current = is_typing or self._answered_at == clock or self._is_known(document, subject)
        if question != self._asked or not is_current:
            self._asked, self._answered_at = question, clock
            self._asker.start(self._learn(document, subject))  # It goes on when the cursor moves.

    def _is_known(self, document: TextDocument, subject: _Subject) -> bool:
        """While its parameters are being changed, a Go method no longer matches the interfaces that it did."""
        signature = self._workspace.planner.plan.signature
        return signature is not None and signature.file == document.name and signature.origin == subject.start

    async def _learn(self, document: TextDocument, subject: _Subject) -> None:
        planner, files = self._workspace.planner, self._workspace.project_files(document)
        home, clock = document.snapshot, planner.clock
        question = _Question(self._asker, self._thread, document, document.version, files, subject.name)
        if subject.is_method and home.language.has_implicit_interfaces:
            places = await question.with_interfaces(home, subject.start)
        else:
            places = await question.places("references", home, subject.start)
        # A server that has yet to read the project, or that has already seen the new name, lists no use.
        if not places or (home, subject.start) not in places or len(places) == 1:
            self._answered_at = None
            return
        names = {file: document.name if file is home else str(file.path) for file, _ in places}
        points = {name: frozenset(point for other, point in places if other is file) for file, name in names.items()}
        closed = {name: file.lines for file, name in names.items() if not files.is_open(file.path)}
        planner.learn(References(document.name, subject.start, subject.name, points, closed), clock)
        if planner.clock != clock or planner.plan.signature is not None:
            self._asker.announce()


def _subject_at(file: Snapshot, cursor: Point) -> _Subject | None:
    """Gives the definition that other files may use, if the cursor is on its name or among its parameters."""
    row, column = cursor
    name = file.name_at(cursor) or (file.name_at((row, column - 1)) if column else None)
    if file.scopes is None:
        return None
    is_shared = name is not None and (name.is_member or name.owner == file.scopes.marks.root)
    if name is None or not (is_shared and (name.is_definition or parameter_list(name))) or name.is_import:
        function = function_around(file, cursor)
        name = function and subject_of(function, file.scopes)
    if name is None:
        return None
    return _Subject(*file.span(name), file.scopes.spelling(name), name.is_member and bool(parameter_list(name)))


@dataclass(frozen=True)
class _Question:
    asker: Asker
    thread: Executor
    document: TextDocument
    version: int
    files: ProjectFiles  # as they were when we asked
    name: str

    async def places(self, method: str, file: Snapshot, point: Point) -> _Places | None:
        """Gives None if there is no answer, or it shows that a dependency has a part in the name."""
        answer = await self.asker.ask(method, self.document, self.version, file, point)
        if answer is None or len(answer.locations) > _MAX_REFERENCES:
            return None
        return await asyncio.get_running_loop().run_in_executor(self.thread, self._read, answer)

    async def with_interfaces(self, file: Snapshot, point: Point) -> _Places | None:
        """Adds the interfaces that the method implements, and their other implementations.

        gopls lists the calls through those interfaces among a method's references, but not their definitions.
        """
        references, related = await asyncio.gather(*(self.places(method, file, point) for method in _BOTH))
        if references is None:
            return None
        found, asked = set(references), {(file, point)}
        while related is not None and (new := related - asked) and len(asked) < _MAX_DEFINITIONS:
            asked |= new
            answers = await asyncio.gather(*(self.places(method, *place) for place in new for method in _BOTH))
            known = [answer for answer in answers if answer is not None]
            related = set().union(*known[1::2]) if len(known) == len(answers) else None
            found |= new.union(*known[::2])
        if related is not None and related <= asked:
            return found
        # The whole family cannot be changed, so only the calls of this very method are.
        checked = list(references)[:_MAX_CHECKED]
        definitions = await asyncio.gather(*(self.places("definition", *place) for place in checked))
        return {place for place, at in zip(checked, definitions, strict=True) if at == {(file, point)}}

    def _read(self, answer: messages.Answer) -> _Places | None:
        by_uri: dict[str, list[messages.Range]] = {}
        for location in answer.locations:
            by_uri.setdefault(location.uri, []).append(location.range)
        found: _Places = set()
        for uri, ranges in by_uri.items():
            if self.files.is_dependency(path := path_of(uri)):
                return None
            if (file := self.files.read(path)) is not None:
                found |= {(file, point) for point in self._points(file, ranges, answer.encoding)}
        return found

    def _points(self, file: Snapshot, ranges: Sequence[messages.Range], encoding: str) -> list[Point]:
        """Gives none unless every range is a whole word, since the answer may be for another version of the file."""
        points = []
        for span in ranges:
            start, end = point_in(file, span.start, encoding), point_in(file, span.end, encoding)
            text, line = file.between(start, end), file.lines[start[0]]
            is_cut = re.match(r"\w", line[end[1] :]) or re.search(r"\w$", line[: start[1]][-1:])
            if start[0] != end[0] or not text or is_cut or not _NAME.fullmatch(text):
                return []
            if text.strip("\"'") == self.name:
                points.append((start[0], start[1] + text.index(self.name)))
        return points
