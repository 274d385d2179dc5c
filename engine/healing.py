"""Token healing: the model writes the last, unfinished word again, and must agree with what was typed."""

import numpy as np

from ..models.tokens.vocabulary import Ids, Vocabulary


def agreeing_tokens(vocabulary: Vocabulary, forced: bytes) -> Ids:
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
