"""Follows a model's output for as long as it is likely enough to be right, and lists the places where it may be cut."""

import codecs
import math
import re
from collections.abc import AsyncGenerator, Callable, Iterator, Mapping, Sequence
from contextlib import aclosing
from typing import NamedTuple

from ..engine.backend import NO_LOGPROB, Finish, Piece, Score

LIKELIEST = 8  # the rivals of each token that we ask for
MIN_KEYS = 3  # A Tab is a key too, and a suggestion must be read.

_TAB_COST = 1.5  # in keys, for the same reason
_NEVER_SPLIT = 0.9  # A start with this confidence is shown in one piece.
_MAX_COMPARED = 100  # The cost grows with the square of this.
_HEAD_CHARS = 200
_WORD = re.compile(r"\w")
_PIECE = re.compile(r"\w+|\S")


class Start(NamedTuple):
    text: str
    confidence: float


class _Token(NamedTuple):
    offset: int  # in the output
    text: str
    probability_before: float  # of all the tokens before it
    rivals: Mapping[str, float]  # the probabilities of the likeliest tokens in its place, itself among them


def keys_in(text: str) -> int:
    """Counts the keys that it takes to type the text in an editor that indents."""
    return len(re.sub(r"\n[ \t]*", "\n", text))


def best_start(starts: Sequence[Start]) -> Start:
    """Gives the start that saves the most keys on average, with the Tabs that follow it. The longest comes first.

    A suggestion with a wrong end is worth nothing. So a less sure end gets a Tab of its own if much is at stake.
    """
    sure = next((at for at, start in enumerate(starts) if start.confidence >= _NEVER_SPLIT), len(starts))
    chain: list[tuple[Start, int, float]] = []  # each start, its keys, and what the Tabs after it save
    for start in starts[: min(sure + 1, _MAX_COMPARED)]:
        keys = keys_in(start.text)
        after = (_saved(later, total - keys) + rest for later, total, rest in chain if total - keys >= MIN_KEYS)
        chain.append((start, keys, max(after, default=0.0)))
    return max(chain, key=lambda link: _saved(link[0], link[1]) + link[2])[0]


def repeated_starts(prefix: str, text: str) -> Iterator[str]:
    """Yields the starts of a line that have followed the same word or mark further up, the longest first.

    With no probabilities, this is the best sign of being right that we have measured.
    """
    head = prefix[-_HEAD_CHARS:].rpartition("\n")[2]
    if len(head.strip()) < MIN_KEYS:
        return
    line, lead = text.partition("\n")[0], head[list(_PIECE.finditer(head))[-1].start() :]
    starts = (line[: piece.end()] for piece in reversed(list(_PIECE.finditer(line))))
    yield from (start for start in starts if lead + start in prefix)


def _saved(start: Start, keys: int) -> float:
    return start.confidence * (keys - _TAB_COST)


class SureOutput:
    """`estimate` turns a start and the model's probability for it into a confidence, which must reach `least`."""

    def __init__(self, estimate: Callable[[str, float], float], least: float, padding: bytes = b"") -> None:
        self._estimate, self._least, self._padding = estimate, least, padding.decode()
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self._tokens: list[_Token] = []
        self._probability = 1.0
        self._passed = ""
        self.text = ""  # up to the end of the first doubtful token
        self.is_cut = False  # The reader wanted more than the model was sure of.

    @property
    def has_scores(self) -> bool:
        return bool(self._tokens)

    @property
    def lacks_scores(self) -> bool:
        """Tells whether scores were wanted and did not come, as happens with some upstreams."""
        return self._least > 0 and not self._tokens

    @property
    def has_whole_line(self) -> bool:
        return any("\n" in start.text.lstrip() for start in self.cuts())

    async def passed(self, output: AsyncGenerator[Piece]) -> AsyncGenerator[Piece]:
        """Passes the output on until a token is doubtful. The model is stopped there."""
        is_scored = True
        async with aclosing(output):
            async for piece in output:
                if is_scored and any(score.logprob == NO_LOGPROB for score in piece.scores):
                    is_scored, self._tokens = False, []
                if is_scored and not all(map(self._add, piece.scores)):
                    break
                self._passed += piece.text
                yield piece
            else:
                return
        # The model may be sure that the line ends, and doubt only how far the next is indented.
        lines = next((start.text for start in self.cuts() if start.text.endswith("\n")), "")
        yield Piece(lines[len(self._passed) :])
        self.is_cut = True
        yield Piece(finish=Finish("length"))

    def starts(self) -> Iterator[Start]:
        """Yields the sure starts that end with a whole word or a mark, the longest first."""
        return (start for start in self.cuts() if start.text[-1:].strip())

    def starts_within(self, cleaned: str) -> Iterator[Start]:
        """The clean-up moves white space, so a cleaned text is found in the output by its other characters."""
        wanted = len("".join(cleaned.split()))
        return (start for start in self.starts() if len("".join(start.text.split())) <= wanted)

    def confidence_in(self, cleaned: str) -> float:
        start = next(self.starts_within(cleaned), None)
        return start.confidence if start else self._estimate(self.text, self._probability)

    def _add(self, score: Score) -> bool:
        padding = "" if self._tokens else self._padding
        text = self._decoder.decode(score.text).removeprefix(padding)
        table = score.likeliest or {score.label: score.logprob or 0.0}
        rivals = {label.removeprefix(padding): math.exp(min(0.0, logprob)) for label, logprob in table.items()}
        self._tokens.append(_Token(len(self.text), text, self._probability, rivals))
        self.text += text
        self._probability *= math.exp(min(0.0, score.logprob or 0.0))
        return self._estimate(self.text, self._probability) >= self._least

    def cuts(self) -> Iterator[Start]:
        """Yields every sure start that splits no word, the longest first."""
        if not self.text.startswith(self._passed):  # An upstream has left out some tokens' scores, or misspelt them.
            return
        if self._tokens and not _WORD.match(self.text[-1:]):  # Nothing can follow a mark and so make it wrong.
            last = self._tokens[-1]
            yield from self._if_sure(self.text, last.probability_before * _share_with(last, last.text, False))
        for token in reversed(self._tokens):
            for count in reversed(range(max(1, len(token.text)))):
                text = self.text[: token.offset + count]
                ends_word = bool(_WORD.match(text[-1:]))
                if text and not (ends_word and _WORD.match(self.text, len(text))):
                    share = _share_with(token, token.text[:count], ends_word)
                    yield from self._if_sure(text, token.probability_before * share)

    def _if_sure(self, text: str, probability: float) -> Iterator[Start]:
        if (confidence := self._estimate(text, probability)) >= self._least:
            yield Start(text, confidence)


def _share_with(token: _Token, part: str, ends_word: bool) -> float:
    """Gives the probability that the token in this place begins with `part`, and does not go on with its last word.

    The model may waver between `(`, `()` and `(self`, and still be sure of the bracket.
    """
    agreeing = sum(
        probability
        for label, probability in token.rivals.items()
        if label.startswith(part) and not (ends_word and _WORD.match(label, len(part)))
    )
    # Before the token's first character, the tokens that are not listed are taken to agree as often as those that are.
    return min(1.0, agreeing) if part else agreeing / (sum(token.rivals.values()) or 1.0)
