"""Loads a tokenizer from a folder's published files, with no code from the checkpoint."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import tokenizers

from ..checkpoints.config import Config, read_json
from ..child_process import in_child_process
from ..devices import require_torch
from ..errors import DamagedError, ModelError, first_line
from .codec import Codec
from .hf_codec import HfCodec
from .tokenizer import Tokenizer

# Any one of these sets is a whole tokenizer. The first is preferred.
LAYOUTS = (("tokenizer.json",), ("tokenizer.model",), ("vocab.json", "merges.txt"), ("vocab.txt",))


def main_file(folder: Path) -> Path | None:
    return next((folder / names[0] for names in LAYOUTS if all((folder / name).is_file() for name in names)), None)


def load_tokenizer(folder: Path, appended: Sequence[str] = (), model_folder: Path | None = None) -> Tokenizer:
    """Loads the tokenizer in `folder`. If that does not name the start and end tokens, `model_folder` is read too.

    `appended` are the control tokens that the model's family adds after a SentencePiece vocabulary.
    """
    path = main_file(folder)
    if path is None:
        fault = (
            "The GGUF file has an unknown kind of tokenizer"
            if folder.suffix == ".header"
            else f"{folder} has no tokenizer.json"
        )
        raise ModelError(f"{fault}. Give --tokenizer a folder or a hub name that has the model's tokenizer.")
    settings = _settings(folder)
    inherited = _settings(model_folder) if model_folder is not None and model_folder != folder else {}
    try:
        return Tokenizer(_codec(path, settings, appended), {**inherited, **settings})
    except ModelError:
        raise
    except PermissionError as error:
        raise ModelError(f"Cannot read {error.filename}: {error.strerror}. Check its permissions.") from error
    except Exception as error:  # these libraries raise nothing more specific
        raise DamagedError(path, first_line(error)) from error


def _settings(folder: Path) -> Config:
    return {**read_json(folder / "special_tokens_map.json"), **read_json(folder / "tokenizer_config.json")}


def _codec(path: Path, settings: Config, appended: Sequence[str]) -> Codec:
    if path.name == "tokenizer.json":
        return HfCodec(tokenizers.Tokenizer.from_buffer(path.read_bytes()))
    if path.name != "tokenizer.model":
        require_torch(f"A tokenizer in {path.name}", "Name one that has a tokenizer.json with --tokenizer")
        return HfCodec(tokenizers.Tokenizer.from_str(in_child_process(partial(_converted, path, settings))))

    from .sentencepiece_codec import SentencePieceCodec
    from .tiktoken_codec import TiktokenCodec, is_tiktoken

    data = path.read_bytes()
    added = {id_: name for name, id_ in read_json(path.with_name("added_tokens.json")).items()}
    added |= {int(id_): token["content"] for id_, token in settings.get("added_tokens_decoder", {}).items()}
    if is_tiktoken(data):
        return TiktokenCodec(data, added)
    return SentencePieceCodec(data, added, appended, settings.get("add_bos_token", True))


def _converted(path: Path, settings: Config) -> str:
    """Gives the text of a tokenizer.json."""
    import transformers

    # A class of the publisher's own, such as MOSS's, is GPT-2's under another name.
    usual = transformers.GPT2Tokenizer if path.name == "vocab.json" else transformers.BertTokenizer
    kind = getattr(transformers, str(settings.get("tokenizer_class")), usual)
    wrapper = kind.from_pretrained(path.parent, local_files_only=True, trust_remote_code=False)
    return str(wrapper.backend_tokenizer.to_str())
