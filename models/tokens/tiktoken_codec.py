"""Reads a tiktoken tokenizer.model, such as CodeGeeX4's. Each line holds a token in base64 and its rank."""

import base64
import re
from collections.abc import Mapping
from itertools import pairwise

import regex
import tiktoken

from .codec import Codec

# The file does not hold the regex that splits text into pre-tokens. This is GLM-4's.
_WORDS = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*"
    r"|\s*[\r\n]+|\s+(?!\S)|\s+"
)
_LONGEST_RUN = 10_000  # characters that are all spaces, or all not; tiktoken's regex overflows on far longer runs


def is_tiktoken(data: bytes) -> bool:
    return re.match(rb"[A-Za-z0-9+/]+=* [0-9]+\r?\n", data) is not None


class TiktokenCodec(Codec):
    def __init__(self, data: bytes, added: Mapping[int, str]) -> None:
        lines = map(bytes.split, filter(None, data.splitlines()))
        ranks = {base64.b64decode(token, validate=True): int(rank) for token, rank in lines}
        if set(ranks.values()) != set(range(len(ranks))) or min(added, default=len(ranks)) != len(ranks):
            raise ValueError("some of its tokens are missing")
        self.texts = sorted(ranks, key=ranks.__getitem__) + [b""] * (max(added, default=0) + 1 - len(ranks))
        self.controls = added
        self._encoding = tiktoken.Encoding("own", pat_str=_WORDS, mergeable_ranks=ranks, special_tokens={})

    def encode(self, text: str) -> list[int]:
        windows = ((at, text[at : at + _LONGEST_RUN]) for at in range(0, len(text) - _LONGEST_RUN, _LONGEST_RUN))
        cuts = [at + _LONGEST_RUN for at, window in windows if window.isspace() or window.split() == [window]]
        parts = (text[start:end] for start, end in pairwise([0, *cuts, len(text)]))
        return [token for part in parts for token in self._encoding.encode_ordinary(part)]

    def last_word(self, text: str) -> list[int]:
        return self.encode("".join(regex.findall(_WORDS, text)[-1:]))
