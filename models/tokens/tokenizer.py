"""Converts text to token ids and back, whatever kind of file the tokenizer came from."""

from collections.abc import Iterable, Sequence

from ..checkpoints.config import Config
from .codec import Codec
from .vocabulary import Vocabulary

_LAST_WORD_REACH_CHARS = 256

Part = str | int
"""A part of a prompt is either text or a control token's id."""


class Tokenizer:
    """Wraps a codec. Encoding a text that contains a control token's name never yields that token's id."""

    def __init__(self, codec: Codec, settings: Config) -> None:
        self._codec = codec
        self.vocabulary = Vocabulary(codec.texts, codec.controls)
        self.control_ids = {name: id_ for id_, name in codec.controls.items()}
        self.start_name, self.end_name = (_name(settings.get(key)) for key in ("bos_token", "eos_token"))
        self.start_ids = codec.start_ids
        if not self.start_ids and settings.get("add_bos_token"):
            self.start_ids = self.ids_of([self.start_name])
        self.adds_space = self.vocabulary.join(codec.encode("a")).startswith(b" ")

    def ids_of(self, names: Iterable[str]) -> tuple[int, ...]:
        """Returns the ids of those control tokens in `names` that this tokenizer has."""
        return tuple(self.control_ids[name] for name in names if name in self.control_ids)

    def encode(self, text: str, *, is_start: bool = True) -> list[int]:
        """Encodes text, with no `start_ids`. `is_start=False` avoids the leading space that some tokenizers add."""
        if self.adds_space and not is_start:
            lead, ids = self._codec.encode("\n"), self._codec.encode("\n" + text)
            if ids[: len(lead)] == lead:
                return ids[len(lead) :]
        return self._codec.encode(text)

    def encode_template(self, parts: Sequence[Part]) -> list[int]:
        """Encodes a rendered chat template as the publisher's tokenizer would, each text part by itself."""
        ids: list[int] = []
        for part, following in zip(parts, [*parts[1:], None], strict=True):
            if isinstance(part, int):
                ids.append(part)
                continue
            text = part.lstrip() if ids and ids[-1] in self._codec.eats_space_after else part
            text = text.rstrip() if following in self._codec.eats_space_before else text
            restarts = not ids or (self._codec.restarts_after_control and ids[-1] in self._codec.controls)
            ids += self.encode(text, is_start=restarts)
        return ids

    def decode(self, ids: Sequence[int]) -> str:
        """Decodes a whole sequence, and writes control tokens by their names."""
        names = self._codec.controls
        data = b"".join(names[id_].encode() if id_ in names else self.vocabulary.text(id_) for id_ in ids)
        text = data.decode(errors="replace")
        return text.removeprefix(" ") if self.adds_space else text

    def last_word(self, text: str) -> list[int]:
        """Returns the ids of the last pre-token, which further typing could merge into, or [] if there is none."""
        return self._codec.last_word(text[-_LAST_WORD_REACH_CHARS:])


def _name(entry: object) -> str:
    name = entry.get("content") if isinstance(entry, dict) else entry
    return name if isinstance(name, str) else ""
