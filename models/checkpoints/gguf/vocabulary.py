"""Builds a tokenizer's usual files from the vocabulary in a GGUF header."""

import json
from collections.abc import Mapping
from typing import Any

from gguf import TokenType
from sentencepiece import sentencepiece_model_pb2
from tokenizers import AddedToken, Regex, Tokenizer, decoders, models, pre_tokenizers

from ...tokens.codec import CONTROL_NAME

# A file only names the patterns that split text into words. These are the publishers', in the order of their use.
_GPT2 = r"'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+"
_WORDS = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+"
_MARKS, _SPACES = r" ?[^\s\p{L}\p{N}]+[\r\n]*", r"\s*[\r\n]+|\s+(?!\S)|\s+"
_LLAMA3 = ("llama3", "llama-v3", "llama-bpe")
_SPLITS = {
    **dict.fromkeys(("gpt-2", "mellum"), (_GPT2,)),
    **dict.fromkeys(("refact", "smollm", "starcoder"), (r"\p{N}", _GPT2)),
    **dict.fromkeys(("deepseek-r1-qwen", "qwen2"), (rf"{_WORDS}|\p{{N}}|{_MARKS}|{_SPACES}",)),
    **dict.fromkeys(_LLAMA3, (rf"{_WORDS}|\p{{N}}{{1,3}}|{_MARKS}|{_SPACES}",)),
    "seed-coder": (rf"{_WORDS}|\p{{N}}| ?[^\s\p{{L}}\p{{N}}\r\n]+|{_SPACES}",),
    "deepseek-coder": (r"[\r\n]", r"\s?\p{L}+", r"\s?\p{P}+", "[\u4e00-\u9fa5\u0800-\u4e00\uac00-\ud7ff]+", r"\p{N}"),
}
_USUAL_SPLITS = {"qwen2": "qwen2", "qwen3": "qwen2", "starcoder2": "starcoder"}  # for an old file that names none


def tokenizer_files(values: Mapping[str, Any]) -> dict[str, bytes]:
    own = {name.removeprefix("tokenizer.ggml."): value for name, value in values.items()}
    tokens, is_sentencepiece = own["tokens"], own["model"] == "llama"
    kinds = [
        TokenType.CONTROL if CONTROL_NAME.fullmatch(token) else kind
        for token, kind in zip(tokens, own.get("token_type") or [TokenType.NORMAL] * len(tokens), strict=True)
    ]
    split = own["pre"] if own.get("pre", "default") != "default" else _USUAL_SPLITS.get(values["general.architecture"])
    settings = {f"{end}_token": tokens[own[f"{end}_token_id"]] for end in ("bos", "eos") if f"{end}_token_id" in own}
    settings["add_bos_token"] = own.get("add_bos_token", is_sentencepiece or split in _LLAMA3)
    settings["chat_template"] = values.get("tokenizer.chat_template")
    files = {"tokenizer_config.json": json.dumps(settings).encode()}
    if is_sentencepiece:
        return files | {"tokenizer.model": _sentencepiece(own, kinds)}
    if own["model"] == "gpt2" and split in _SPLITS:
        return files | {"tokenizer.json": _byte_level(own, kinds, split).to_str().encode()}
    return files  # Loading then asks for --tokenizer.


def _sentencepiece(own: Mapping[str, Any], kinds: list[int]) -> bytes:
    model = sentencepiece_model_pb2.ModelProto()  # type: ignore[attr-defined]
    # GGUF numbers its kinds of token as SentencePiece does.
    for piece, score, kind in zip(own["tokens"], own["scores"], kinds, strict=True):
        model.pieces.add(piece=piece, score=score, type=kind)
    model.trainer_spec.model_type, model.trainer_spec.byte_fallback = model.trainer_spec.BPE, TokenType.BYTE in kinds
    model.trainer_spec.bos_piece = own["tokens"][own.get("bos_token_id", 1)]
    model.normalizer_spec.add_dummy_prefix = own.get("add_space_prefix", True)
    model.normalizer_spec.remove_extra_whitespaces = False
    data: bytes = model.SerializeToString()
    return data


def _byte_level(own: Mapping[str, Any], kinds: list[int], split: str) -> Tokenizer:
    tokens = own["tokens"]
    vocabulary = {token: id_ for id_, token in reversed(list(enumerate(tokens)))}
    pairs = (tuple(merge.split(" ")) for merge in own["merges"])
    merges = [pair for pair in pairs if all(part in vocabulary for part in (*pair, "".join(pair)))]
    tokenizer = Tokenizer(models.BPE(vocabulary, merges, ignore_merges=split in _LLAMA3))
    splits = [pre_tokenizers.Split(Regex(pattern), "isolated") for pattern in _SPLITS[split]]
    to_bytes = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)
    tokenizer.pre_tokenizer, tokenizer.decoder = pre_tokenizers.Sequence([*splits, to_bytes]), decoders.ByteLevel()
    added = ((token, kind) for token, kind in zip(tokens, kinds, strict=True) if kind != TokenType.NORMAL)
    tokenizer.add_tokens(
        [AddedToken(token, special=kind != TokenType.USER_DEFINED, normalized=False) for token, kind in added]
    )
    return tokenizer
