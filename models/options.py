"""Defines the options for loading a model."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from .checkpoints.hub import ModelSource
from .devices import Precision


@dataclass(frozen=True)
class LoadOptions:
    weights_cache: Path
    tokenizer: ModelSource | None = None
    adapters: tuple[Path, ...] = ()
    device: str = "auto"
    dtype: Precision | Literal["auto"] = "auto"
    context: int | None = None
    clamps_context: bool = False  # a `context` above the model's limit is lowered to it, not refused
    threads: int | None = None
    cache_bytes: int = 2 << 30
    chunk_tokens: int | None = None
    draft_tokens: int | None = None
    chat_template: str | Path | None = None
    system_prompt: str | None = None
