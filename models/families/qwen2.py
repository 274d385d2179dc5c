"""Qwen2 and Qwen2.5-Coder: Llama's layers, with a bias on the queries, keys and values."""

from functools import partial

from ..checkpoints.config import Config
from ..spec import Spec
from . import llama
from .family import Family


def _spec(config: Config) -> Spec | None:
    # Published configs give a `sliding_window`, but leave it switched off.
    return None if config.get("use_sliding_window") else llama.FAMILY.spec(config)


FAMILY = Family(_spec, partial(llama.weights, qkv_bias=True))
