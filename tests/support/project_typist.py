"""Types into one open file of a project that is on disk, and asks the next-edit rules directly."""

import re
from dataclasses import replace
from pathlib import Path

from foretype.context.index.workspace import WorkspaceIndex
from foretype.context.project_files import ProjectFiles

from support.repositories import repository
from support.typist import CHANGE, Typist, type_case
from support.workspaces import filter_for, source

WRITTEN = "USER"  # what the typist writes where only the user can supply an argument


class ProjectTypist(Typist):
    """The first file is open. Another is opened when an offer in it is taken."""

    def __init__(self, root, files):
        repository(root, files)
        name, text = next(iter(files.items()))
        super().__init__({str(root / name): text})
        self.root, self.names, self.visits = root, list(files), []
        self.index = WorkspaceIndex(filter_for(root))
        self.index.scan()

    @property
    def project_texts(self):
        opened = self.texts
        return {name: opened.get(str(self.root / name)) or (self.root / name).read_text() for name in self.names}

    def offer(self):
        files, planner = {self.file: self.files[self.file]} | self.files, self.planner
        opened = {file.path: file for file in files.values()}
        predictor = replace(
            planner.predictor(files),
            others=ProjectFiles(filter_for(self.root), self.index.search, opened, Path(self.file)),
            typed_rows=planner.typed_rows(self.file),
            has_blanks=True,
        )
        planner.plan = predictor.plan(self.cursor)
        return next(iter(planner.plan.pending), None)

    def accept(self, offer):
        if offer.file not in self.files:
            self.files[offer.file] = source(Path(offer.file), Path(offer.file).read_text())
            self.planner.opened(offer.file, self.files[offer.file].lines)
        if offer.kind == "blank" and not offer.text:
            self.planner.visit(offer)
            self.file, self.cursor = offer.file, offer.start
        else:
            super().accept(offer)
        if offer.kind == "blank":
            self._fill_in(offer.title)

    def _fill_in(self, title):
        row, column = self.cursor
        lines = list(self.files[self.file].lines)
        if not title:
            return self.visits.append(lines[row].strip())
        lines[row] = lines[row][:column] + title * title.endswith("=") + WRITTEN + lines[row][column:]
        return self.set("\n".join(lines))


def files_of(case):
    """Splits a text into files, each of which begins with a line such as `--- app.py`."""
    parts = re.split(r"(?m)^--- (\S+)\n", case)
    return dict(zip(parts[1::2], parts[2::2], strict=True))


def check_project(root, case):
    """As `check_offers`, for several files. The user types in the first. Gives the lines that were only visited."""
    files = files_of(case)
    typist = ProjectTypist(root, {name: CHANGE.sub(r"\1", text) for name, text in files.items()})
    type_case(typist, next(iter(files.values()))).accept_all()
    for name, text in typist.project_texts.items():
        assert text == CHANGE.sub(r"\2", files[name]), f"{name} reads:\n{text}"
    return typist.visits
