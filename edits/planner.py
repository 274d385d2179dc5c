"""Follows one user's edits, and keeps the plan that they lead to. An editor and the web page each have one of these."""

from collections import deque
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from functools import partial

from ..syntax.changes import Lines
from ..syntax.snapshot import Snapshot
from .fixes import Fix
from .log import Edit, EditLog
from .plan import Place, Plan
from .predictor import Predictor
from .project.files import References

_MAX_ANSWERS = 8
_MAX_MOVES = 500  # An answer that comes more keystrokes late than this is dropped.
_RECENT_EDITS = 2  # The names in these, and in the last keystroke's rows, may need imports.

_Move = Callable[[References], References]


class Planner:
    def __init__(self) -> None:
        self.log, self.plan = EditLog(), Plan()
        self.is_silent = False  # The user has turned the plan down, and has not edited since.
        self.edits_begun = 0
        self.references: tuple[References, ...] = ()  # another language server's answers, the newest last
        self.fix: Fix | None = None  # for the files as they are now
        self.clock = 0  # It counts all that may move a reference.
        self._moves: deque[_Move] = deque(maxlen=_MAX_MOVES)
        self._last_keystroke: Edit | None = None  # The log has none if a name is deleted and typed again.

    def record(self, changes: Iterable[tuple[Edit, Lines]]) -> None:
        """Takes the edits of one keystroke, each with the lines of its file as they were before it."""
        self.log.begin_keystroke()
        self.is_silent, self.fix = False, None
        for edit, lines in changes:
            if not self.plan.is_stale and (place := self.plan.place_of(edit, lines)):
                self.log.add(replace(edit, source="repeat" if self.plan.is_repeat(place) else "refactor"))
                self.plan = self.plan.with_accepted(place)
                self._move(partial(References.after, change=place))
            elif edit.before != edit.after:
                is_new = self.log.add(edit)
                self.plan, self.edits_begun = self.plan.after(edit, is_new=is_new), self.edits_begun + is_new
                self._move(partial(References.after, change=Place.of_edit(edit), rewritten=edit.old_rows))
            self._last_keystroke = edit

    def typed_rows(self, file: str) -> tuple[int, ...]:
        latest = [*self.log.edits[-_RECENT_EDITS:], *filter(None, [self._last_keystroke])]
        rows = (row for edit in reversed(latest) if edit.file == file for row in edit.rows[:100])
        return () if self.is_silent else tuple(dict.fromkeys(rows))

    def predictor(self, files: Mapping[str, Snapshot]) -> Predictor:
        """Gives the state as it is now, for any thread to work out the plan from. The cursor's file comes first."""
        return Predictor(() if self.is_silent else self.log.edits, self.log.declined, files, self.plan)

    def learn(self, answer: References, asked_at: int) -> None:
        """Takes references to the files as they were at that reading of the clock."""
        if (late := self.clock - asked_at) <= len(self._moves):
            for move in list(self._moves)[len(self._moves) - late :]:
                answer = move(answer)
            subject = answer.file, answer.subject, answer.name
            others = [other for other in self.references if (other.file, other.subject, other.name) != subject]
            self.references = (*others[1 - _MAX_ANSWERS :], answer)
            self.plan = replace(self.plan, has_news=True)

    def visit(self, place: Place) -> None:
        """Takes an accepted place that changes no text, and so brings no keystroke."""
        if place in self.plan.pending:
            self.plan = self.plan.with_accepted(place)

    def skip(self, edit: Edit, lines: Lines) -> None:
        self.log.decline(edit)
        if place := self.plan.place_of(edit, lines):
            self.plan = self.plan.with_skipped(place)
        self.is_silent = not self.plan.pending

    def dismiss(self) -> None:
        self.plan, self.is_silent = Plan(), True

    def opened(self, file: str, lines: Lines) -> None:
        """The plan goes on if it was worked out for these same lines, as when the user jumps to one of its places."""
        self._move(partial(References.with_opened, file=file, lines=lines))
        if (known := self.plan.closed.get(file)) is not None and known.lines == lines:
            self.plan = self.plan.without_closed(file)
        else:
            self.forget(file)

    def closed(self, file: str, lines: Lines) -> None:
        self._move(partial(References.with_closed, file=file, lines=lines))
        self.forget(file)

    def forget(self, file: str) -> None:
        self.log.forget(file)
        self.plan, self.fix = self.plan.without(file), None
        if self._last_keystroke is not None and self._last_keystroke.file == file:
            self._last_keystroke = None

    def _move(self, move: _Move) -> None:
        self._moves.append(move)
        self.clock += 1
        self.references = tuple(map(move, self.references))
