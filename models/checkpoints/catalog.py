"""The published models that we know: those with a short name, and those that cannot run and are refused."""

import difflib
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

from ..errors import ModelError
from ..footprint import ModelSize
from ..tokens.files import main_file
from .config import read_json

_CODEGEEX_13B = (
    "CodeGeeX-13B cannot be served: its weights are a Megatron training checkpoint with no config.json, for an "
    "architecture of its own. Use its successor, --model codegeex2-6b, which is smaller and scores higher."
)


@dataclass(frozen=True)
class CatalogEntry:
    hub_name: str
    size: ModelSize
    licence: str
    infills: bool = False
    chats: bool = False
    has_been_run: bool = False  # whether this project has run it with its published weights


_CODEGEN = {
    "350M": ModelSize(0.252e9, 51_200 * 1024),
    "2B": ModelSize(2.517e9, 51_200 * 2560),
    "6B": ModelSize(6.644e9, 51_200 * 4096),
    "16B": ModelSize(15.402e9, 51_200 * 6144),
}
_CODEGEN2 = {
    "1B": ModelSize(0.805e9, 51_200 * 2048),
    "3_7B": ModelSize(3.221e9, 51_200 * 4096),
    "7B": ModelSize(6.442e9, 51_200 * 4096),
    "16B": _CODEGEN["16B"],
}
_BAICHUAN2 = {"7B": ModelSize(6.476e9, 125_696 * 4096), "13B": ModelSize(12.609e9, 125_696 * 5120)}
_QWEN = {
    "0.5B": ModelSize(0.358e9, 151_936 * 896),
    "1.5B": ModelSize(1.310e9, 151_936 * 1536),
    "7B": ModelSize(6.525e9, 152_064 * 3584),
}
_QWEN3 = {"0.6B": ModelSize(0.440e9, 151_936 * 1024), "4B": ModelSize(3.633e9, 151_936 * 2560)}
_STARCODER2 = {"3b": ModelSize(2.878e9, 49_152 * 3072), "7b": ModelSize(6.946e9, 49_152 * 4608)}
_MOSS = ModelSize(15.402e9, 107_008 * 6144)
_SMOL = ModelSize(0.106e9, 49_152 * 576)
_APACHE = "Apache-2.0"
_RESEARCH = "research; commercial on application"

CATALOG: dict[str, CatalogEntry] = {
    **{
        f"codegen-{size}{ending}".lower(): CatalogEntry(
            f"Salesforce/codegen-{size}-{data}", _CODEGEN[size], "BSD-3-Clause"
        )
        for data, ending in (("mono", ""), ("multi", "-multi"))
        for size in _CODEGEN
    },
    **{
        f"codegen2-{size}".lower().replace("_", "."): CatalogEntry(
            f"Salesforce/codegen2-{size}", _CODEGEN2[size], _APACHE, infills=True
        )
        for size in _CODEGEN2
    },
    "codegeex2-6b": CatalogEntry("THUDM/codegeex2-6b", ModelSize(5.711e9, 65_024 * 4096), _RESEARCH),
    "codegeex4-9b": CatalogEntry(
        "THUDM/codegeex4-all-9b", ModelSize(8.158e9, 151_552 * 4096), _RESEARCH, infills=True, chats=True
    ),
    **{
        f"baichuan2-{size}-{kind}".lower(): CatalogEntry(
            f"baichuan-inc/Baichuan2-{size}-{kind}",
            _BAICHUAN2[size],
            "community; not for service providers",
            chats=kind == "Chat",
        )
        for size in _BAICHUAN2
        for kind in ("Base", "Chat")
    },
    **{
        f"moss{ending}": CatalogEntry(
            f"fnlp/moss-moon-003-sft{ending}", replace(_MOSS, stored_bits=bits), "AGPL-3.0", chats=True
        )
        for ending, bits in (("", None), ("-int8", 8), ("-int4", 4))
    },
    **{
        f"qwen2.5-coder-{size}{ending}".lower(): CatalogEntry(
            f"Qwen/Qwen2.5-Coder-{size}{ending}", _QWEN[size], _APACHE, infills=True, chats=bool(ending)
        )
        for size in _QWEN
        for ending in ("", "-Instruct")
    },
    **{
        f"qwen3-{size}".lower(): CatalogEntry(f"Qwen/Qwen3-{size}", weights, _APACHE, infills=True, chats=True)
        for size, weights in _QWEN3.items()
    },
    **{
        f"starcoder2-{size}": CatalogEntry(f"bigcode/starcoder2-{size}", weights, "BigCode OpenRAIL-M", infills=True)
        for size, weights in _STARCODER2.items()
    },
    "smollm2-135m": CatalogEntry("HuggingFaceTB/SmolLM2-135M", _SMOL, _APACHE, has_been_run=True),
    "smollm2-135m-instruct": CatalogEntry(
        "HuggingFaceTB/SmolLM2-135M-Instruct", _SMOL, _APACHE, chats=True, has_been_run=True
    ),
}


def hub_name(name: str) -> str:
    return CATALOG[name.lower()].hub_name if name.lower() in CATALOG else name


def nearest_name(name: str, others: Iterable[str] = ()) -> str | None:
    return next(iter(difflib.get_close_matches(name.lower(), [*CATALOG, *others], 1)), None)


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
