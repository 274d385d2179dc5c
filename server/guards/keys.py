"""The API keys that a running server accepts. It follows changes to the key file."""

import logging
import os
import time
from collections.abc import Iterable
from pathlib import Path

from ...errors import UsageError
from .key_file import Key, digest_of, read_key_file

_log = logging.getLogger(__name__)

_FRESH_S = 1.0


class AcceptedKeys:
    """It reads the file when a request arrives, so an idle server does no work, and a busy one cannot fall behind."""

    def __init__(self, given: Iterable[Key] = (), path: Path | None = None, own: Key | None = None) -> None:
        """`own` is for the editors of the user who runs the server. It alone does not make a key necessary."""
        self.path = path
        self._fixed = {key.digest: key for key in given}
        # Once a server has asked for keys it always does, so that revoking the last one does not open it to all.
        self.is_required = bool(self._fixed)
        if own is not None:
            self._fixed[own.digest] = own
        self._from_file: dict[str, Key] = {}
        self._problems: list[str] = []
        self._read_at = 0.0
        self._read()

    def find(self, presented: str) -> Key | None:
        """The time of a lookup depends on the hash alone, which says nothing about a key."""
        digest = digest_of(presented)
        if digest in self._fixed:
            return self._from_file.get(digest) or self._fixed[digest]  # The file has the better name.
        # An unknown key may be new, or the file may have been half written at the last look.
        if digest not in self._from_file or time.monotonic() > self._read_at + _FRESH_S:
            self._read()
        return self._from_file.get(digest) if presented else None

    def _read(self) -> None:
        self._read_at = time.monotonic()
        if self.path is None or not (self._from_file or os.path.exists(self.path)):  # noqa: PTH110 (pathlib can raise)
            return
        self.is_required = True
        try:
            file = read_key_file(self.path)
            keys, problems = file.keys, file.problems
        except UsageError as error:
            keys, problems = [], [f"{error} Its keys are refused until then."]
        self._from_file = {key.digest: key for key in keys}
        for problem in problems:
            if problem not in self._problems:
                _log.warning("%s", problem)
        self._problems = problems
