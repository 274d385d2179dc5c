"""How sure the model is of a suggestion."""

import math
from collections.abc import Sequence

from ..engine.backend import NO_LOGPROB, Score


def confidence(scores: Sequence[Score], text: str) -> float | None:
    """The probability of the first line of `text`, and of its ending there. None without log-probabilities.

    Later lines are left out, or no block would ever be sure. `scores` are of the output before clean-up, which moves
    white space and cuts ends off, so the two are aligned by their other bytes.
    """
    wanted = len(b"".join(text.strip().partition("\n")[0].encode().split()))
    if not scores or not wanted or any(score.logprob == NO_LOGPROB for score in scores):
        return None
    total = 0.0
    for score in scores:
        total += score.logprob or 0.0
        wanted -= len(b"".join(score.text.split()))
        if wanted < 0 or (wanted == 0 and (b"\n" in score.text or not score.text)):
            break
    return math.exp(total)
