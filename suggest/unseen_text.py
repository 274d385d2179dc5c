"""Collects the text that a prompt leaves out. The engine favours its n-grams: see `engine/decoding/ngram_bias.py`."""

from functools import lru_cache

import numpy as np

from ..models.prompts.prompt import Document, Prompt
from ..models.tokens.tokenizer import Tokenizer
from ..models.tokens.vocabulary import Ids
from .request import CompletionModel

_ABOVE_CHARS, _BELOW_CHARS = 24_000, 11_000


def unseen_ids(document: Document, prompt: Prompt, model: CompletionModel) -> Ids:
    """Each part is cut so that it stays the same while the user types, and so is tokenised only once."""
    start, suffix = prompt.dropped_prefix_chars, (document.suffix or "")[prompt.kept_suffix_chars :]
    above = document.prefix[max(0, start - _ABOVE_CHARS) : start]
    below = suffix.partition("\n")[2][:_BELOW_CHARS]
    parts = (_encoded(model.prompt_format.tokenizer, model.owner, text) for text in (below, document.expected, above))
    ids = np.concatenate(list(parts))
    return ids[ids < model.prompt_format.vocab_size]


@lru_cache(256)
def _encoded(tokenizer: Tokenizer, owner: str, text: str) -> Ids:
    """`owner` only separates the cache's entries, so that no timing shows what another API key has sent."""
    return np.array(tokenizer.encode(text, is_start=False) if text else [], np.intp)
