"""Text to token ids, from a checkpoint's tokenizer files."""

import re
from collections.abc import Sequence
from pathlib import Path

import tokenizers

from .config import Config, read_json
from .errors import DamagedError, ModelError, first_line
from .vocabulary import Vocabulary

# Any one of these sets is a whole tokenizer.
_LAYOUTS = (("tokenizer.json",), ("vocab.json", "merges.txt"), ("tokenizer.model",), ("vocab.txt",))
_BYTE_TOKEN = re.compile(r"<0x([0-9A-F]{2})>")
_LAST_WORD_REACH_CHARS = 256


class Tokenizer:
    """Text is always text: spelling a control token's name never yields its id."""

    def __init__(self, backend: tokenizers.Tokenizer, settings: Config) -> None:
        backend.no_truncation()
        backend.no_padding()
        backend.encode_special_tokens = True
        self._backend = backend
        self._splits_words = len(set(backend.encode("a b", add_special_tokens=False).word_ids)) > 1
        self.vocabulary = _read_vocabulary(backend)
        self.end_id = self._named_id(settings.get("eos_token"))
        self.start_ids = self._start_ids(settings)

    def encode(self, text: str) -> list[int]:
        """The text's own ids, with no `start_ids`."""
        # Unlike `encode`, the batch call lets other threads run meanwhile.
        [encoding] = self._backend.encode_batch_fast([text], add_special_tokens=False)
        return list(encoding.ids)

    def decode(self, ids: Sequence[int]) -> str:
        """A whole sequence as text, with control tokens spelt out."""
        return str(self._backend.decode(list(ids), skip_special_tokens=False))

    def last_word(self, text: str) -> list[int]:
        """The ids of the text's last pre-token: the stretch that further typing could merge into.

        Empty for a tokenizer that does not split text before merging.
        """
        if not self._splits_words:
            return []
        tail = self._backend.encode(text[-_LAST_WORD_REACH_CHARS:], add_special_tokens=False)
        words = tail.word_ids
        return list(tail.ids[words.index(words[-1]) :]) if words else []

    def token_id(self, name: str) -> int | None:
        token: int | None = self._backend.token_to_id(name)
        return token

    def _named_id(self, entry: object) -> int | None:
        name = entry.get("content") if isinstance(entry, dict) else entry
        return self.token_id(name) if isinstance(name, str) else None

    def _start_ids(self, settings: Config) -> tuple[int, ...]:
        marked = self._backend.encode("a")
        ids = tuple(marked.ids[: [*marked.special_tokens_mask, 0].index(0)])
        start = self._named_id(settings.get("bos_token"))
        return (start,) if not ids and start is not None and settings.get("add_bos_token") else ids


def has_tokenizer(folder: Path) -> bool:
    return any(all((folder / name).is_file() for name in layout) for layout in _LAYOUTS)


def load_tokenizer(folder: Path) -> Tokenizer:
    if not has_tokenizer(folder):
        raise ModelError(
            f"{folder} has no tokenizer.json. Give --tokenizer a folder or a hub name that has the model's tokenizer."
        )
    path = folder / "tokenizer.json"
    try:
        backend = tokenizers.Tokenizer.from_file(str(path)) if path.is_file() else _convert(folder)
    except Exception as error:  # tokenizers raises nothing more specific
        if path.is_file():
            raise DamagedError(path, first_line(error)) from error
        raise ModelError(
            f"The tokenizer in {folder} cannot be read ({first_line(error)}). "
            "Give --tokenizer a folder with a tokenizer.json."
        ) from error
    return Tokenizer(backend, read_json(folder / "tokenizer_config.json"))


def _convert(folder: Path) -> tokenizers.Tokenizer:
    from transformers import AutoTokenizer

    wrapper = AutoTokenizer.from_pretrained(folder, local_files_only=True, trust_remote_code=False)
    backend: tokenizers.Tokenizer = wrapper.backend_tokenizer
    return backend


def _read_vocabulary(backend: tokenizers.Tokenizer) -> Vocabulary:
    names = {id_: name for name, id_ in backend.get_vocab().items()}
    added = backend.get_added_tokens_decoder()
    controls = {id_: token.content for id_, token in added.items() if token.special}
    ordinary = {id_: name for id_, name in names.items() if id_ not in controls}
    if backend.decoder is not None and backend.decoder.decode(["a", "Ġ", "Ċ"]) == "a \n":
        texts = _byte_level_texts(ordinary)
        texts |= {id_: token.content.encode() for id_, token in added.items() if not token.special}
    else:
        texts = _decoded_texts(backend, ordinary)
    return Vocabulary([texts.get(id_, b"") for id_ in range(max(names, default=-1) + 1)], controls)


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
