"""Follows one user's edits, and keeps the plan that they lead to. An editor and the web page each have one of these."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

from ..syntax.changes import Lines
from ..syntax.snapshot import Snapshot
from .log import Edit, EditLog
from .plan import Plan
from .predictor import Predictor


class Planner:
    def __init__(self) -> None:
        self.log, self.plan = EditLog(), Plan()
        self.is_silent = False  # The user has turned the plan down, and has not edited since.

    def record(self, changes: Iterable[tuple[Edit, Lines]]) -> None:
        """Takes the edits of one keystroke, each with the lines of its file as they were before it."""
        self.log.begin_keystroke()
        self.is_silent = False
        for edit, lines in changes:
            if not self.plan.is_stale and (place := self.plan.place_of(edit, lines)):
                self.log.add(replace(edit, source="rename" if self.plan.renames else "repeat"))
                self.plan = self.plan.with_accepted(place)
            elif edit.before != edit.after:
                self.plan = self.plan.after(edit, is_new=self.log.add(edit))

    def predictor(self, files: Mapping[str, Snapshot]) -> Predictor:
        """Gives the state as it is now, for any thread to work out the plan from. The cursor's file comes first."""
        return Predictor(() if self.is_silent else self.log.edits, self.log.declined, files, self.plan)

    def skip(self, edit: Edit, lines: Lines) -> None:
        self.log.decline(edit)
        if place := self.plan.place_of(edit, lines):
            self.plan = self.plan.with_skipped(place)
        self.is_silent = not self.plan.pending

    def dismiss(self) -> None:
        self.plan, self.is_silent = Plan(), True

    def forget(self, file: str) -> None:
        """Takes a file that was opened or closed. Either may change the plan's places."""
        self.log.forget(file)
        renames = tuple(rename for rename in self.plan.renames if rename.file != file)
        self.plan = replace(self.plan, renames=renames, is_stale=True)
