"""Refuses well-known models that cannot run, and names an alternative to each."""

from pathlib import Path

from ..errors import ModelError
from ..tokens.files import main_file
from .config import read_json

_CODEGEEX_13B = (
    "CodeGeeX-13B cannot be served: its weights are a Megatron training checkpoint with no config.json, for an "
    "architecture of its own. Use its successor, --model codegeex2-6b, which is smaller and scores higher."
)


def refuse_source(source: Path | str) -> None:
    if isinstance(source, str):
        is_13b = source.rpartition("/")[2].lower().replace("_", "-") in ("codegeex", "codegeex-13b")
    else:
        files = [source] if source.is_file() else [] if (source / "config.json").exists() else source.glob("*.pt")
        is_13b = any(file.name.lower().startswith("codegeex_13b") for file in files)
    if is_13b:
        raise ModelError(_CODEGEEX_13B)


def refuse_without_tokenizer(folder: Path) -> None:
    config, settings = read_json(folder / "config.json"), read_json(folder / "tokenizer_config.json")
    is_like_it = (config.get("model_type"), config.get("vocab_size")) == ("llama", 51_200)
    if main_file(folder) is None and (is_like_it or "codegen25" in str(settings).lower()):
        raise ModelError(
            "CodeGen2.5 has no vocabulary file: its tokenizer is code, which is never run. "
            "Give --tokenizer a folder with a tokenizer.json for it, or use --model codegen2-7b."
        )
