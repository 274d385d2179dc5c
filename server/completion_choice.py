"""One of a completion's `choices`, in OpenAI's shape."""

import codecs
from collections.abc import Sequence
from itertools import accumulate

from ..engine.backend import Finish, Piece, Score
from .generation import finish_fields
from .replies import Json


class CompletionChoice:
    """Collects pieces. A stream takes what there is after each one; a plain reply takes it all at the end."""

    def __init__(self, index: int, echoed: str = "", with_logprobs: bool = False) -> None:
        self.finish: Finish | None = None
        self._index, self._with_logprobs = index, with_logprobs
        self._text = self._echoed = echoed
        self._scores: list[tuple[Score, int]] = []  # each with its offset in the choice's text
        self._offset = len(echoed)
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")

    def add(self, piece: Piece) -> None:
        self._text += piece.text
        self.finish = piece.finish
        self._scores += zip(piece.prompt_scores, _offsets(piece.prompt_scores, self._echoed), strict=True)
        for score in piece.scores:
            self._scores.append((score, self._offset))
            self._offset += len(self._decoder.decode(score.text))

    def take(self) -> Json:
        text, scores = self._text, self._scores
        self._text, self._scores = "", []
        logprobs = {
            "tokens": [score.label for score, _ in scores],
            "token_logprobs": [score.logprob for score, _ in scores],
            "top_logprobs": [score.likeliest for score, _ in scores],
            "text_offset": [offset for _, offset in scores],
        }
        return {
            "index": self._index,
            "text": text,
            "logprobs": logprobs if self._with_logprobs else None,
            **finish_fields(self.finish),
        }


def _offsets(scores: Sequence[Score], echoed: str) -> list[int]:
    """Counted back from the end, because a start token or a space before the first word is not echoed."""
    decoder = codecs.getincrementaldecoder("utf-8")("replace")
    lengths = (len(decoder.decode(score.text or score.label.encode())) for score in scores)
    *starts, end = accumulate(lengths, initial=0)
    return [max(0, start + len(echoed) - end) for start in starts]
