"""The prompt's half of token healing: which tokens to take back."""

import numpy as np

from .tokenizer import Tokenizer
from .vocabulary import Ids, Vocabulary

_MAX_HEALED_TOKENS = 6  # each one costs a forward step


def tokens_to_heal(tokenizer: Tokenizer, text: str, ids: list[int]) -> int:
    """How many of the last tokens might be different once the user has typed on."""
    vocabulary = tokenizer.vocabulary
    word = tokenizer.last_word(text)
    if 0 < len(word) <= _MAX_HEALED_TOKENS and ids[-len(word) :] == word:
        count = len(word)
    else:  # no usable word: go back as far as one token could reach from there past the cursor
        counts = range(min(len(ids), _MAX_HEALED_TOKENS), 0, -1)
        count = next((n for n in counts if vocabulary.extending(vocabulary.join(ids[-n:])).size), 0)
    removed = ids[len(ids) - count :]
    forced = vocabulary.join(removed)
    # Some tokenizers drop or rewrite characters, and most add at most a space before the text.
    is_verbatim = all(map(vocabulary.text, removed)) and f" {text[-len(forced) :]}".encode().endswith(forced)
    return count if is_verbatim else 0


def allowed_tokens(vocabulary: Vocabulary, forced: bytes) -> Ids:
    """The tokens that cover all of `forced`, or a start of it whose rest other tokens can cover."""
    # A vocabulary need not hold every byte, so a short token can lead into a dead end.
    can_finish = {len(forced)}
    for start in range(len(forced) - 1, 0, -1):
        if vocabulary.extending(forced[start:]).size or any(
            vocabulary.spelling(forced[start:end]).size for end in can_finish
        ):
            can_finish.add(start)
    starts = (vocabulary.spelling(forced[:end]) for end in can_finish)
    return np.sort(np.concatenate([vocabulary.extending(forced), *starts]))
