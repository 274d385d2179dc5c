"""Puts masks in the place of secrets in one request, and reads them in its reply.

A mask is a fixed word and a small number, so it tells nothing of its secret, and does not change as the user types.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import accumulate, count

from .scan import KnownSecrets, find_secrets, secret_values, unfinished_secrets
from .values import MASK_STEM, Span

STAND_IN = "changeme"  # It takes a mask's place in new code, which must get neither the mask nor the secret.

_MASK = re.compile(rf"{MASK_STEM}[0-9]{{3,}}")
_MANGLED = re.compile(r"(?i)QXM|^QX$|(?<![A-Z])X?MASK_?[0-9]{3}")  # as in `my_qxmask`, `QX MASK` and `mask_002`
_IMITATION = re.compile(r"""(?<=["'`])[A-Z][A-Za-z]{0,8}_00[0-9]\b""")  # A small model writes `"ZBAND_001"` after one.
_WORD = re.compile(r"(?:\\[nrt])?(\w+)")
_LEAST_PART_CHARS = 5


class Masks:
    def __init__(
        self, texts: Iterable[str], known: Iterable[str] = (), *, is_numbered: bool = False, owner: str = ""
    ) -> None:
        """`texts` are all that the request holds. `known` are secrets that they may show only with no name, or in part.

        With `is_numbered`, each secret has its own mask, and can be restored. Otherwise all share one, so that a new
        secret renumbers nothing in a cached prompt.
        """
        self._owner, self._is_numbered = owner, is_numbered
        self._found = {text: find_secrets(text, owner) for text in texts}
        values = (secret_values(text, spans) for text, spans in self._found.items() if spans)
        self._known = KnownSecrets(set(known).union(*values))
        self._masks: dict[str, str] = {}  # by secret
        self.splits_secret = False  # The cursor is inside a secret, where nothing may be inserted.
        self._sent: list[str] = []  # the texts that have masks
        # A file may itself contain a word that looks like a mask. That number is passed over.
        source = "\n".join(text for text in self._found if MASK_STEM in text)
        taken = {mask[: len(MASK_STEM) + 3] for mask in _MASK.findall(source)} | set(_MASK.findall(source))
        numbered = (f"{MASK_STEM}{number:03}" for number in count(1))
        self._unused = (mask for mask in numbered if mask not in taken)

    @property
    def secrets(self) -> list[str]:
        """Lists what has been masked so far."""
        return list(self._masks)

    def hide(self, text: str) -> str:
        return self.hide_parts([text])[0]

    def hide_parts(self, parts: Sequence[str], cursor: int | None = None) -> list[str]:
        """Masks a text that is in pieces. A secret that spans two has its mask in the first.

        `cursor` is an offset into the whole text, at which a secret may be half typed.
        """
        text = "".join(parts)
        if not (spans := self._spans(text, cursor)):
            return list(parts)
        self.splits_secret |= cursor is not None and any(start < cursor < end for start, end in spans)
        hidden, position, remaining = [], 0, spans[::-1]
        for stop in accumulate(map(len, parts)):
            pieces = []
            while remaining and remaining[-1][0] < stop:
                start, end = remaining.pop()
                pieces += [text[position:start], self._mask_for(text[start:end])]
                position = end
            hidden.append("".join([*pieces, text[position:stop]]))
            position = max(position, stop)
        self._sent.append("".join(hidden))
        return hidden

    def first_trace(self, text: str) -> int | None:
        """Gives the offset of the first word that holds a mask, a part of one, or a mangled one."""
        return next((word.start(1) for word in self._traces(text)), None)

    def masks_in(self, text: str) -> list[str]:
        """Lists the masks in a text, in order, with the mangled ones."""
        return [word[1] for word in self._traces(text)]

    def restore(self, text: str) -> str:
        """Puts each secret back. A mask that the model has changed, or has joined to other letters, stays."""
        secrets = {mask: secret for secret, mask in self._masks.items()}
        sent = {word for sent_text in self._sent for word in self.masks_in(sent_text)}

        def restored(word: str) -> str:
            if word not in secrets and word not in sent:
                return word
            return _MASK.sub(lambda mask: secrets.get(mask[0], mask[0]), word)

        return _substituted(text, [(word.span(1), restored(word[1])) for word in self._traces(text)])

    def without_masks(self, text: str) -> str:
        """Puts a harmless word in the place of each mask."""
        return _substituted(text, [(word.span(1), STAND_IN) for word in self._traces(text)])

    def readable(self, text: str) -> str:
        """Gives a reply as the user should see it: with their own secrets, and no masks."""
        return self.without_masks(self.restore(text))

    def _spans(self, text: str, cursor: int | None) -> list[Span]:
        found = self._found[text] if text in self._found else find_secrets(text, self._owner)
        spans = [*found, *self._known.spans(text)]
        for end in {len(text), cursor or len(text)}:
            spans += [*unfinished_secrets(text, end), *self._known.at_edges(text, end)]
        merged: list[Span] = []
        for start, end in sorted(spans):
            if merged and start <= merged[-1][1]:
                merged[-1] = merged[-1][0], max(end, merged[-1][1])
            else:
                merged.append((start, end))
        return merged

    def _mask_for(self, secret: str) -> str:
        if secret not in self._masks:
            is_shared = self._masks and not self._is_numbered
            self._masks[secret] = next(iter(self._masks.values())) if is_shared else next(self._unused)
        return self._masks[secret]

    def _traces(self, text: str) -> Iterator[re.Match[str]]:
        if not self._masks:
            return
        masks, last = " ".join(set(self._masks.values())), len(text.rstrip())
        for found in _WORD.finditer(text):
            word = found[1]
            is_part = len(word) >= _LEAST_PART_CHARS and word in masks
            is_cut = found.end() == last and MASK_STEM.startswith(word)
            is_imitation = _IMITATION.match(text, found.start())
            if (_MANGLED.search(word) or is_part or is_cut or is_imitation) and word not in self._own_words:
                yield found

    @cached_property
    def _own_words(self) -> set[str]:
        """Gives the words that the user's text has. They are no masks, whatever they look like."""
        return {word for text in self._found for word in _WORD.findall(text)}


class ReadableStream:
    """Takes the masks out of a streamed reply. It holds the last word back, if that may be the start of one."""

    def __init__(self, masks: Masks, *, restores: bool = True) -> None:
        self._has_masks, self._held = bool(masks.secrets), ""
        self._unmasked = masks.readable if restores else masks.without_masks

    def add(self, piece: str, *, is_last: bool) -> str:
        text = self._held + piece
        unfinished = 0 if is_last or not self._has_masks else len(re.findall(r"\A\w*\\?", text[::-1])[0])
        ready, self._held = text[: len(text) - unfinished], text[len(text) - unfinished :]
        # The full stop keeps a word such as `Q` from counting as a mask that the reply's end has cut.
        return self._unmasked(ready) if is_last else self._unmasked(f"{ready}.")[:-1]


def _substituted(text: str, replacements: Sequence[tuple[Span, str]]) -> str:
    pieces, position = [], 0
    for (start, end), new in replacements:
        pieces += [text[position:start], new]
        position = end
    return "".join([*pieces, text[position:]])
