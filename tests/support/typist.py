"""Types into files key by key, and asks the next-edit rules directly."""

import re
from pathlib import Path

from foretype.edits.log import Edit
from foretype.edits.planner import Planner
from foretype.languages.registry import language_of
from foretype.syntax.parsing import parse
from foretype.syntax.snapshot import Snapshot


def retyping(text, marked):
    """Yields the text after each keystroke of a change such as `f(«a→b»)`, with the cursor's offset."""
    before, _, rest = marked.partition("«")
    old, _, rest = rest.partition("→")
    new, _, after = rest.partition("»")
    start = text.index(before + old + after) + len(before)
    for count in range(not old, len(new) + 1):
        yield text[:start] + new[:count] + text[start + len(old) :], start + count


class Typist:
    def __init__(self, files):
        self.files = {
            name: Snapshot(language_of("", name), text.split("\n"), Path("/project", name))
            for name, text in files.items()
        }
        self.planner, self.file, self.cursor = Planner(), next(iter(files)), (0, 0)
        self.log = self.planner.log

    @property
    def texts(self):
        return {name: file.text for name, file in self.files.items()}

    @property
    def text(self):
        return self.files[self.file].text

    def set(self, text):
        self._apply(Edit.between(self.file, 0, self.files[self.file].lines, text.split("\n")))

    def paste(self, row, text):
        self._apply(Edit(self.file, row, (), tuple(text.splitlines())))
        return self

    def _apply(self, edit):
        file = self.files[edit.file]
        self.planner.record([(edit, file.lines)])
        self.files[edit.file] = file.with_lines(edit.applied_to(file.lines))

    def type(self, *changes):
        for marked in changes:
            for text, offset in retyping(self.text, marked):
                self.set(text)
                self.cursor = text.count("\n", 0, offset), offset - text.rfind("\n", 0, offset) - 1
        return self

    def offer(self):
        files = {self.file: self.files[self.file]} | self.files
        self.planner.plan = self.planner.predictor(files).plan(self.cursor)
        return next(iter(self.planner.plan.pending), None)

    def accept(self, offer):
        self.file, self.cursor = offer.file, offer.new_end
        self._apply(offer.as_edit(self.files[offer.file].lines))

    def reject(self, offer):
        lines = self.files[offer.file].lines
        self.planner.skip(offer.as_edit(lines), lines)

    def accept_all(self):
        for _ in range(50):
            if (offer := self.offer()) is None:
                return self.text
            self.accept(offer)
        raise AssertionError(f"The offers do not end:\n{self.text}")


CHANGE = re.compile(r"(?s)[«⟦](.*?)→(.*?)[»⟧]")


def typed(name, case):
    return type_case(Typist({name: CHANGE.sub(r"\1", case)}), case)


def type_case(typist, case):
    for change in re.finditer(r"(?s)«.*?»", case):
        before = CHANGE.sub(lambda one: one[2 if one[0][0] == "«" else 1], case[: change.start()])
        typist.type(before + change[0] + CHANGE.sub(r"\1", case[change.end() :]))
    return typist


def check_offers(name, case):
    """In the case, `«a→b»` is a change that the user types, and `⟦a→b⟧` is one that must then be offered."""
    typist = typed(name, case)
    assert typist.accept_all() == CHANGE.sub(r"\2", case)
    file = typist.files[name]
    if file.tree is not None:  # It was parsed step by step.
        assert str(file.tree.root_node) == str(parse(file.language, file.source).root_node)
