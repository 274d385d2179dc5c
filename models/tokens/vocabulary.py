"""Maps each token to its bytes, and finds tokens by prefix for token healing."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

Ids = NDArray[np.intp]


class Vocabulary:
    """Control tokens, and rows of the model's head that no token uses, stand for no bytes."""

    def __init__(self, texts: Sequence[bytes], control_names: Mapping[int, str]) -> None:
        self._texts = texts
        self._control_names = control_names
        order = sorted((id_ for id_, text in enumerate(texts) if text), key=texts.__getitem__)
        self._sorted_texts = [texts[id_] for id_ in order]
        self._sorted_ids = np.array(order, np.intp)
        self._folded: dict[int, Ids] = {}

    def __len__(self) -> int:
        return len(self._texts)

    @property
    def text_tokens_end(self) -> int:
        """Gives the id that follows those of all the tokens that stand for text."""
        return int(self._sorted_ids.max(initial=-1)) + 1

    def text(self, token: int) -> bytes:
        return self._texts[token] if token < len(self._texts) else b""

    def join(self, tokens: Iterable[int]) -> bytes:
        return b"".join(map(self.text, tokens))

    def label(self, token: int, skip_bytes: int = 0) -> str:
        """Returns a token's name in a table of log-probabilities. Different bytes never share a label."""
        text = self.text(token)[skip_bytes:]
        if not text:
            return self._control_names.get(token, f"token_id:{token}")
        try:
            return text.decode()
        except UnicodeDecodeError:
            return "bytes:" + "".join(f"\\x{byte:02x}" for byte in text)

    def folded(self, size: int) -> Ids:
        """Maps each id below `size` to the first whose text is the same, apart from letter case and white space."""
        if size not in self._folded:
            first: dict[bytes, int] = {}
            keys = (
                text.strip().lower() or (b"\n" if b"\n" in text else text[:1]) for text in map(self.text, range(size))
            )
            self._folded[size] = np.array([first.setdefault(key, id_) for id_, key in enumerate(keys)], np.intp)
        return self._folded[size]

    def spelling(self, text: bytes) -> Ids:
        """Returns the tokens that stand for exactly `text`."""
        return self._sorted_ids[bisect_left(self._sorted_texts, text) : bisect_right(self._sorted_texts, text)]

    def extending(self, text: bytes) -> Ids:
        """Returns the tokens that begin with `text` and go on past it."""
        end = bisect_right(self._sorted_texts, text, key=lambda other: other[: len(text)])
        return self._sorted_ids[bisect_right(self._sorted_texts, text) : end]
