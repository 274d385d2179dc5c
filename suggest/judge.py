"""Hides a doubtful suggestion that the user did not ask for: one that does not parse, or that the model is unsure of.

The clean-up is more lenient. It lets through a line that is right so far, such as `return (`, and a line that fails to
mend an existing error, such as a plain statement above an indented block that lacks its `if`.
"""

import asyncio
import math
from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing
from dataclasses import replace
from functools import reduce

from ..engine.backend import NO_LOGPROB, Piece, Score
from ..engine.streams import joined
from .cursor.completeness import leaves_syntax_error
from .cursor.cursor import Cursor

_REPEATED_LINE_TRUST = 5  # A line that the project already has needs this many times less confidence.


async def judge(
    cleaned: AsyncGenerator[Piece], cursor: Cursor, min_confidence: float, retrieved: str = ""
) -> AsyncGenerator[Piece]:
    """Waits for the whole suggestion, and yields it as one piece. A hidden suggestion has no text, and a reason.

    `retrieved` is the code that a search of the project has found.
    """
    async with aclosing(cleaned):
        whole = reduce(joined, [piece async for piece in cleaned])
    text, finish = whole.text, whole.finish
    line = (cursor.head + text + ("" if finish and finish.replaced else cursor.rest)).strip().partition("\n")[0]
    if line in map(str.strip, retrieved.split("\n")):
        min_confidence /= _REPEATED_LINE_TRUST
    if finish is not None and finish.replaced:
        if (chance := confidence(whole.scores, text)) is None or chance >= min_confidence:
            yield Piece(text, finish=replace(finish, confidence=chance))
            return
        # The model may be sure of what goes between the brackets, although it is unsure of what follows them.
        text = finish.insertion
        finish = replace(finish, replaced="", empty_reason=None if text else "unsure")
    if not text or finish is None:
        yield Piece(text, finish=finish)
    elif await asyncio.to_thread(leaves_syntax_error, cursor, text):
        yield Piece(finish=replace(finish, empty_reason="unfinished"))
    elif (chance := confidence(whole.scores, text)) is not None and chance < min_confidence:
        yield Piece(finish=replace(finish, empty_reason="unsure", confidence=chance, withheld=text))
    else:
        yield Piece(text, finish=replace(finish, confidence=chance))


def confidence(scores: Sequence[Score], text: str) -> float | None:
    """Gives the probability of the first line of `text`, and of its ending there, or None without log-probabilities.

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
