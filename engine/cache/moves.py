"""Finds the runs of a prompt's tokens that a recent prompt had in another place.

Their keys and values can be copied, and the keys rotated to their new positions, for far less than it costs to read
them again. That is not exact, because they were computed with other text before them. docs/benchmarks.md has the loss.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from .radix_tree import Tokens

MIN_MOVED_TOKENS = 32  # Each move costs a step for the text before it, which a shorter one would not earn back.
# A model treats the first tokens of a text unlike any others, so those are never moved, and nothing takes their place.
FIRST_TOKENS = 16
LAST_TOKENS = 32  # These are always read, so that they see the prompt as it is now.

_KEY_TOKENS = 16
_MAX_PLACES = 8  # for each key, which bounds the cost of a text that repeats itself


class Move(NamedTuple):
    source: Tokens  # the recent prompt
    source_start: int
    start: int
    length: int

    @property
    def end(self) -> int:
        return self.start + self.length

    def after(self, position: int) -> "Move":
        """Gives the part from this position of the new prompt on."""
        skipped = max(0, position - self.start)
        return Move(self.source, self.source_start + skipped, self.start + skipped, self.length - skipped)


def find_moves(tokens: Tokens, start: int, recent: Iterable[Tokens]) -> Iterator[Move]:
    """Yields the moves from `start` on, in order. Of two that are equally long, the one from the first prompt wins."""
    start, tokens = max(start, FIRST_TOKENS), tokens[:-LAST_TOKENS]
    if len(tokens) - start < MIN_MOVED_TOKENS:
        return
    sources = list(recent)
    ranks = {id(source): rank for rank, source in enumerate(sources)}
    places = _places_by_key(sources)
    at = start
    while at + _KEY_TOKENS <= len(tokens):
        if tokens[at : at + _KEY_TOKENS] not in places:
            at += 1
            continue
        # Each source has a key somewhere in the next few tokens of a run that it shares.
        moves = [
            _grown(Move(source, offset, other, _KEY_TOKENS), tokens, start)
            for other in range(at, at + _KEY_TOKENS)
            for source, offset in places.get(tokens[other : other + _KEY_TOKENS], ())
        ]
        best = max(moves, key=lambda move: (move.length, -ranks[id(move.source)]))
        at += _KEY_TOKENS
        if best.length >= MIN_MOVED_TOKENS:
            yield best
            at = start = best.end


def _places_by_key(sources: list[Tokens]) -> dict[Tokens, list[tuple[Tokens, int]]]:
    """Cuts each source into short runs, called keys, and lists where each of those stands."""
    places: dict[Tokens, list[tuple[Tokens, int]]] = defaultdict(list)
    for source in sources:
        for at in range(FIRST_TOKENS, len(source) - _KEY_TOKENS + 1, _KEY_TOKENS):
            if len(same := places[source[at : at + _KEY_TOKENS]]) < _MAX_PLACES:
                same.append((source, at))
    return places


def _grown(move: Move, tokens: Tokens, earliest: int) -> Move:
    """Extends a move in both directions, as far as the two prompts agree."""
    source, source_start, start = move.source, move.source_start, move.start
    while start > earliest and source_start > FIRST_TOKENS and source[source_start - 1] == tokens[start - 1]:
        source_start, start = source_start - 1, start - 1
    length, most = move.end - start, min(len(source) - source_start, len(tokens) - start)
    while length < most and source[source_start + length] == tokens[start + length]:
        length += 1
    return Move(source, source_start, start, length)
