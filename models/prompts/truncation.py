"""Cuts a text to a token budget: a prefix keeps its end, and a suffix or a snippet keeps its start.

Moving a prefix's cut invalidates the prefix cache, so the cut must stay put while the user types. It is chosen by
hashing nearby lines, as in content-defined chunking. That also holds it still when lines far above change, or when
the client has already cut the text at a place of its own that moves with every line.
"""

import re
import zlib
from collections.abc import Iterator

from ..tokens.tokenizer import Tokenizer

_USUAL_CHARS_PER_TOKEN = 6  # generous, so that one pass over the tail is nearly always enough
_FINGERPRINT_CHARS = 64


def keep_tail(text: str, tokenizer: Tokenizer, budget: int, spacing_chars: int) -> tuple[int, list[int]]:
    """Returns the offset and ids of a tail of `text` with at most `budget` tokens, and at least about half that.

    As the text grows, the offset jumps by about twice `spacing_chars`. The cost depends on the budget, not the text.
    """
    reach = _USUAL_CHARS_PER_TOKEN * (budget + 1)
    while len(ids := tokenizer.encode(text[-reach:])) <= budget:
        if reach >= len(text):
            return 0, ids
        reach *= 2

    def start_of_last(count: int) -> int:
        kept = tokenizer.vocabulary.join(ids[len(ids) - count :]).decode(errors="ignore")
        return max(1, len(text) - len(kept))

    for start in _starts(text, start_of_last(budget), start_of_last(budget // 2), spacing_chars):
        if len(ids := tokenizer.encode(text[start:])) <= budget:
            return start, ids
    return len(text), []


def keep_head(text: str, tokenizer: Tokenizer, budget: int) -> tuple[str, int]:
    """Returns the start of `text` within about `budget` tokens, in whole lines if possible, and its token count."""
    reach = _USUAL_CHARS_PER_TOKEN * 2 * max(budget, 0)
    ids = tokenizer.encode(text[:reach], is_start=False)
    if len(ids) <= budget and reach >= len(text):
        return text, len(ids)
    kept = text[: len(tokenizer.vocabulary.join(ids[:budget]).decode(errors="ignore"))]
    kept = kept[: kept.rfind("\n") + 1] if "\n" in kept.lstrip() else kept
    return kept, len(tokenizer.encode(kept, is_start=False))


def _starts(text: str, earliest: int, latest: int, spacing: int) -> Iterator[int]:
    """Yields offsets to cut at, best first. The bounds are estimates, since a cut can change the tokens beside it."""
    yield from _anchors(text, earliest, latest, spacing)
    # Minified or repetitive text has no anchors. The offset with the most trailing zero bits also seldom changes.
    while earliest < len(text):
        zeros = ((earliest - 1) ^ latest).bit_length() - 1
        round_offset = latest >> zeros << zeros
        slack = min(spacing, (len(text) - round_offset) // 4)
        yield text.find("\n", round_offset - 1, round_offset + slack) + 1 or round_offset
        earliest = round_offset + 1
        latest = max(latest, (earliest + len(text)) // 2)


def _anchors(text: str, earliest: int, latest: int, spacing: int) -> Iterator[int]:
    """Yields anchors: the starts of the lines whose hash is higher than that of every other line within `spacing`.

    In case the range is too short to hold one, it ends with the line whose hash is the highest in the range.
    """
    newlines = re.compile("\n").finditer(text, max(0, earliest - spacing - 1), latest + spacing)
    starts = [newline.end() for newline in newlines]
    prints = [zlib.crc32(text[start : start + _FINGERPRINT_CHARS].encode()) for start in starts]

    def beats_neighbours(line: int, others: range) -> bool:
        for other in others:
            if abs(starts[other] - starts[line]) > spacing:
                break
            if prints[other] >= prints[line]:
                return False
        return True

    in_range = [line for line, start in enumerate(starts) if earliest <= start <= latest]
    for line in in_range:
        if beats_neighbours(line, range(line - 1, -1, -1)) and beats_neighbours(line, range(line + 1, len(starts))):
            yield starts[line]
    best = max((prints[line] for line in in_range), default=0)
    if len(winners := [line for line in in_range if prints[line] == best]) == 1:
        yield starts[winners[0]]
