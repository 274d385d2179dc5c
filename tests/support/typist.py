"""Types into files key by key, and asks the next-edit rules directly."""

from foretype.edits.log import Edit, EditLog
from foretype.edits.parsed_file import ParsedFile
from foretype.edits.predictor import Predictor
from foretype.languages.registry import language_of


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
        self.texts, self.log, self._parsed = dict(files), EditLog(), {}
        self.file, self.cursor = next(iter(files)), (0, 0)

    @property
    def text(self):
        return self.texts[self.file]

    def set(self, text):
        self.log.record([Edit.between(self.file, 0, self.text.split("\n"), text.split("\n"))])
        self.texts[self.file] = text

    def type(self, *changes):
        for marked in changes:
            for text, offset in retyping(self.text, marked):
                self.set(text)
                self.cursor = text.count("\n", 0, offset), offset - text.rfind("\n", 0, offset) - 1
        return self

    def predictor(self):
        for name, text in self.texts.items():
            self._parsed[name] = ParsedFile(
                name, language_of("", name), tuple(text.split("\n")), self._parsed.get(name)
            )
        files = sorted(self._parsed.values(), key=lambda file: file.name != self.file)
        return Predictor(self.log.edits, self.log.declined, files)

    def offer(self):
        return self.predictor().next_edit(self.cursor, may_leave_file=True)

    def accept(self, offer):
        self.file, file = offer.file, self._parsed[offer.file]
        self.set("\n".join(file.edited(file.as_edit(offer)).lines))
        self.cursor = offer.point_at(len(offer.text))

    def reject(self, offer):
        self.log.decline(self._parsed[offer.file].as_edit(offer))

    def accept_all(self):
        for _ in range(50):
            if (offer := self.offer()) is None:
                return self.text
            self.accept(offer)
        raise AssertionError(f"The offers do not end:\n{self.text}")
