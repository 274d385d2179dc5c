"""Token healing takes the unfinished last word off a prompt, and makes the model write it again.

After `pri`, the model can then choose the one token `print`. The bytes taken off are called the forced bytes.
"""

import numpy as np

from .tokenizer import Tokenizer
from .vocabulary import Ids, Vocabulary

_MAX_HEALED_TOKENS = 6  # each one costs a forward step


def tokens_to_heal(tokenizer: Tokenizer, text: str, ids: list[int]) -> int:
    """Returns how many of the last tokens to take off, because further typing might tokenise them differently."""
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
    """Returns the tokens that begin with `forced`, or are a prefix of it whose rest other tokens can write."""
    # A vocabulary need not hold every byte, so a short token can lead into a dead end.
    can_finish = {len(forced)}
    for start in range(len(forced) - 1, 0, -1):
        can_extend = vocabulary.extending(forced[start:]).size
        if can_extend or any(vocabulary.spelling(forced[start:end]).size for end in can_finish):
            can_finish.add(start)
    starts = (vocabulary.spelling(forced[:end]) for end in can_finish)
    return np.sort(np.concatenate([vocabulary.extending(forced), *starts]))
