"""Notices when a suggestion is shown and when it is accepted, for the statistics and the calibration.

Few editors report that only a word or a line was accepted. So that is recognised by its edit: more than one letter
of the suggestion arrives at once.
"""

import re
from dataclasses import dataclass

from rapidfuzz.distance import Prefix

from ...protocol import UsageEvent
from ..connection import Connection
from ..usage import UsageLog
from .calibration import Calibration
from .query import Offer, Query

_LETTERS = re.compile(r"\w\w")


@dataclass
class _Shown:
    offer: Offer
    written_chars: int = 0  # This much of it stands in the document.
    is_accepted: bool = False


class Acceptances:
    def __init__(self, connection: Connection, usage: UsageLog, calibration: Calibration) -> None:
        self._connection, self._usage, self._calibration = connection, usage, calibration
        self._shown: _Shown | None = None

    def typed(self, now: Query) -> None:
        self._calibration.typed(now)

    def shown(self, offer: Offer, confidence: float | None, latency_s: float) -> None:
        """What is left of the last offer does not count as a new one."""
        left = self._shown.offer.remainder(offer.query) if self._shown else None
        if left is None or left.text != offer.text:
            self._shown, model = _Shown(offer), self._connection.model
            self._calibration.shown(offer, model, confidence)
            self._connection.report(UsageEvent(kind="shown"))
            self._usage.shown(offer.query.document.language.name, model, latency_s)

    def edited(self, uri: str) -> None:
        if (shown := self._shown) is None:
            return
        text, query = shown.offer.text, shown.offer.query
        if query.document.uri != uri or query.point[0] >= len(query.document.lines):
            return
        written = Prefix.similarity(text, query.document.after(query.point, len(text)))
        if shown.written_chars < written < len(text):  # The editor reports an acceptance of the whole.
            if _LETTERS.search(text, shown.written_chars, written):
                self._count(shown, written - shown.written_chars)
            shown.written_chars = written

    def accepted(self) -> None:
        if (shown := self._shown) is not None:
            self._shown, offer = None, shown.offer
            self._count(shown, max(0, len(offer.text) - shown.written_chars - len(offer.replaced)))

    def _count(self, shown: _Shown, characters: int) -> None:
        self._usage.accepted(characters, is_first_part=not shown.is_accepted)
        if not shown.is_accepted:
            self._connection.report(UsageEvent(kind="accepted"))
        shown.is_accepted = True
