"""One of a chat reply's `choices`, in OpenAI's shape."""

from itertools import islice

from ..engine.backend import Finish, Piece, Score
from .generation import finish_fields
from .replies import Json


class ChatChoice:
    def __init__(self, index: int, is_streamed: bool, likeliest: int | None, repeats_role: bool) -> None:
        self.finish: Finish | None = None
        self._index, self._likeliest, self._repeats_role = index, likeliest, repeats_role
        self._key = "delta" if is_streamed else "message"
        self._role = {"role": "assistant"}
        self._text = ""
        self._scores: list[Json] = []

    def add(self, piece: Piece) -> None:
        self._text += piece.text
        self.finish = piece.finish
        self._scores += map(self._entry, piece.scores)

    def take(self) -> Json:
        taken = {
            "index": self._index,
            self._key: {**self._role, "content": self._text},
            "logprobs": None if self._likeliest is None else {"content": self._scores},
            **finish_fields(self.finish),
        }
        self._text, self._scores = "", []
        if not self._repeats_role:
            self._role = {}
        return taken

    def _entry(self, score: Score) -> Json:
        likeliest = islice((score.likeliest or {}).items(), self._likeliest)
        return {
            "token": score.label,
            "logprob": score.logprob,
            "bytes": list(score.text),
            "top_logprobs": [{"token": label, "logprob": logprob, "bytes": None} for label, logprob in likeliest],
        }
