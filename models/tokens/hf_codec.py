"""Reads tokenizer.json, and the older files that convert to it, with the `tokenizers` library."""

import re

import tokenizers

from .codec import CONTROL_NAME, Codec

_BYTE_TOKEN = re.compile(r"<0x([0-9A-F]{2})>")


class HfCodec(Codec):
    def __init__(self, backend: tokenizers.Tokenizer) -> None:
        backend.no_truncation()
        backend.no_padding()
        self._backend = backend
        names = {id_: name for name, id_ in backend.get_vocab().items()}
        listed = backend.get_added_tokens_decoder()
        markers = (
            listed.get(id_, tokenizers.AddedToken(name)) for id_, name in names.items() if CONTROL_NAME.fullmatch(name)
        )
        backend.add_special_tokens(
            [tokenizers.AddedToken(old.content, lstrip=old.lstrip, rstrip=old.rstrip, special=True) for old in markers]
        )
        added = backend.get_added_tokens_decoder()
        self.controls = {id_: token.content for id_, token in added.items() if token.special}
        self.eats_space_before = {id_ for id_ in self.controls if added[id_].lstrip}
        self.eats_space_after = {id_ for id_ in self.controls if added[id_].rstrip}

        ordinary = {id_: name for id_, name in names.items() if id_ not in self.controls}
        if backend.decoder is not None and backend.decoder.decode(["a", "Ġ", "Ċ"]) == "a \n":
            texts = _byte_level_texts(ordinary)
            texts |= {id_: token.content.encode() for id_, token in added.items() if not token.special}
        else:
            texts = _decoded_texts(backend, ordinary)
        self.texts = [texts.get(id_, b"") for id_ in range(max(names, default=-1) + 1)]

        backend.encode_special_tokens = False
        control = next(iter(self.controls.values()), "")
        self.restarts_after_control = self.encode(f"{control}a")[bool(control) :] == self.encode("a")
        backend.encode_special_tokens = True
        self._splits_words = len(set(backend.encode("a b", add_special_tokens=False).word_ids)) > 1
        marked = backend.encode("a")
        self.start_ids = tuple(marked.ids[: [*marked.special_tokens_mask, 0].index(0)])

    def encode(self, text: str) -> list[int]:
        # Unlike `encode`, the batch call lets other threads run meanwhile.
        [encoding] = self._backend.encode_batch_fast([text], add_special_tokens=False)
        return list(encoding.ids)

    def last_word(self, text: str) -> list[int]:
        if not self._splits_words:
            return []
        encoding = self._backend.encode(text, add_special_tokens=False)
        words = encoding.word_ids
        return list(encoding.ids[words.index(words[-1]) :]) if words else []


def _byte_level_texts(names: dict[int, str]) -> dict[int, bytes]:
    # GPT-2 writes a printable byte as itself, and the others, in order, as the characters from 256 up.
    unprintable = [*range(33), *range(127, 161), 173]
    table = {256 + index: byte for index, byte in enumerate(unprintable)}
    return {id_: name.translate(table).encode("latin-1", "replace") for id_, name in names.items()}


def _decoded_texts(backend: tokenizers.Tokenizer, names: dict[int, str]) -> dict[int, bytes]:
    # Decoders trim spaces at the ends of a text, so each token is decoded between two others.
    guard = next((id_ for id_, name in names.items() if name == "a"), min(names, default=0))
    before = backend.decode([guard])
    after = backend.decode([guard, guard]).removeprefix(before)
    decoded = backend.decode_batch([[guard, id_, guard] for id_ in names])
    return {
        id_: bytes.fromhex(byte[1])
        if (byte := _BYTE_TOKEN.fullmatch(name))
        else text.removeprefix(before).removesuffix(after).encode()
        for (id_, name), text in zip(names.items(), decoded, strict=True)
    }
