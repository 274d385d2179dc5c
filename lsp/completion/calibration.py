"""Corrects the server's estimates from what the user goes on to type, by a number for each model and language."""

import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass

from pydantic import BaseModel, ConfigDict, ValidationError

from ...client.records import records_folder
from ...client.state import stored_files
from ...files import write_whole
from .query import Offer, Query

FORMAT_VERSION = 1

_FILE = "calibration.json"
_LEARNING_RATE = 0.05  # An estimate that is off is put right within a few hundred suggestions.
_MAX_SHIFT = 1.0  # Only shown suggestions teach us, so the correction must never silence them all.


class _Stored(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False)

    version: int
    shifts: dict[str, dict[str, float]] = {}  # in log-odds, by model and language


@dataclass(frozen=True)
class _Pending:
    offer: Offer
    model: str
    confidence: float


class Calibration:
    def __init__(self) -> None:
        self._writer = ThreadPoolExecutor(1, "calibration")
        self._stored = _read()
        self._pending: _Pending | None = None

    def shift(self, model: str, language: str) -> float:
        return _clamped(self._stored.shifts.get(model, {}).get(language, 0.0))

    def shown(self, offer: Offer, model: str, confidence: float | None) -> None:
        self._pending = None if confidence is None else _Pending(offer, model, confidence)

    def typed(self, now: Query) -> None:
        """Judges the latest suggestion, once all of it or something else stands in its place."""
        if self._pending is None:
            return
        text, typed = self._pending.offer.text, self._pending.offer.typed_since(now)
        if typed is None:  # The user went elsewhere or deleted something, which says nothing of the suggestion.
            self._pending = None
        elif not text.startswith(typed) or text == typed:
            self._learn(self._pending, is_right=typed.startswith(text))

    def close(self) -> None:
        self._writer.shutdown()

    def _learn(self, pending: _Pending, *, is_right: bool) -> None:
        """Takes one gradient step on the log loss."""
        self._pending, language = None, pending.offer.query.document.language.name
        shift = self.shift(pending.model, language) + _LEARNING_RATE * (is_right - pending.confidence)
        self._stored.shifts.setdefault(pending.model, {})[language] = round(_clamped(shift), 4)
        if self._stored.version == FORMAT_VERSION:  # A later version's file is left as it is.
            self._writer.submit(_write, json.dumps(self._stored.model_dump()))


def _clamped(shift: float) -> float:
    return max(-_MAX_SHIFT, min(_MAX_SHIFT, shift))


def _read() -> _Stored:
    """Until this machine has a file, it starts from those of the host's earlier names. The newest number counts."""
    merged = _Stored(version=FORMAT_VERSION)
    with suppress(OSError, ValidationError):
        return _Stored.model_validate_json((records_folder() / _FILE).read_bytes())
    for path in stored_files(_FILE):
        with suppress(OSError, ValidationError):  # Without a file, we only start afresh.
            if (stored := _Stored.model_validate_json(path.read_bytes())).version == FORMAT_VERSION:
                for model, shifts in stored.shifts.items():
                    merged.shifts.setdefault(model, {}).update(shifts)
    return merged


def _write(text: str) -> None:
    with suppress(OSError):
        write_whole({records_folder() / _FILE: text.encode()})
