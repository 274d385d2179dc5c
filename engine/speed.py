"""Measures how fast this machine reads a prompt, and fits an editor's window to that."""

import statistics
from collections import deque

WINDOWS = (768, 1024, 1536, 2048)  # In fewer tokens, an infill prompt would have only a few lines of the file.

_FULL_PREFILL_S = 1.0  # about the time from the cursor's arrival in a file to the first keystroke
_MARGIN = 1.2  # The window changes only if the speed is past a limit by this factor, since a change costs a prefill.
_INITIAL_TOKEN_S = 0.001  # typical of a CPU
_MIN_TIMINGS, _MAX_TIMINGS = 4, 256


class PrefillSpeed:
    """The engine's thread records. Any thread may read the two attributes."""

    def __init__(self) -> None:
        self.token_s = _INITIAL_TOKEN_S  # a moving average, which follows the machine's load within a few steps
        self.window = WINDOWS[-1]
        self._timings: deque[float] = deque(maxlen=_MAX_TIMINGS)

    def record(self, token_s: float) -> None:
        self.token_s = (self.token_s + token_s) / 2
        self._timings.append(token_s)
        if len(self._timings) >= _MIN_TIMINGS:
            affordable = _FULL_PREFILL_S / max(statistics.median(self._timings), 1e-9)
            least, most = _largest_within(affordable / _MARGIN), _largest_within(affordable * _MARGIN)
            self.window = min(max(self.window, least), most)


def _largest_within(tokens: float) -> int:
    return max((window for window in WINDOWS if window <= tokens), default=WINDOWS[0])
