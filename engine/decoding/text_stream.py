"""Turns token bytes into text that is safe to send at once."""

import codecs
from collections.abc import Sequence


class TextStream:
    """Holds back an incomplete UTF-8 character, and any text that may yet turn out to be a stop string."""

    def __init__(self, stops: Sequence[str]) -> None:
        self._stops = [stop for stop in stops if stop]
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self._held = ""
        self.stopped = False

    def push(self, data: bytes, *, may_stop: bool = True) -> str:
        text = self._held + self._decoder.decode(data)
        # The stop that is complete first wins, so the text does not depend on how it was split into tokens.
        found = [(at + len(stop), at) for stop in self._stops if (at := text.find(stop)) >= 0]
        if found and may_stop:
            self.stopped, self._held = True, ""
            return text[: min(found)[1]]
        safe = min((_start_of_partial(text, stop) for stop in self._stops), default=len(text))
        self._held = text[safe:]
        return text[:safe]

    def flush(self) -> str:
        """Returns the held text at the end. An incomplete character is dropped, or U+FFFD would reach the file."""
        held, self._held = self._held, ""
        return held


def _start_of_partial(text: str, stop: str) -> int:
    at = text.find(stop[0], max(0, len(text) - len(stop) + 1))
    while at >= 0 and not stop.startswith(text[at:]):
        at = text.find(stop[0], at + 1)
    return at if at >= 0 else len(text)
