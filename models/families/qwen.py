"""Qwen has Llama's layers. Qwen2 and Qwen2.5-Coder add a bias to the queries, keys and values."""

from dataclasses import replace
from functools import partial

import numpy as np

from ..checkpoints.checkpoint import Checkpoint
from ..checkpoints.config import Config
from ..spec import Block, Spec, Weights
from . import llama
from .family import Family


def _spec(config: Config) -> Spec | None:
    # Published configs give a `sliding_window`, but leave it switched off.
    return None if config.get("use_sliding_window") else llama.FAMILY.spec(config)


def _qwen3_weights(spec: Spec, checkpoint: Checkpoint) -> Weights:
    """Qwen3 normalises each head's queries and keys before they are rotated."""
    plain = llama.weights(spec, checkpoint)

    def block(index: int) -> Block:
        names = (f"model.layers.{index}.self_attn.{side}_norm.weight" for side in "qk")
        qk_norm = np.stack([checkpoint.tensor(name, spec.head_size) for name in names])
        return replace(plain.block(index), qk_norm=qk_norm)

    return replace(plain, block=block)


QWEN2 = Family(_spec, partial(llama.weights, qkv_bias=True))
QWEN3 = Family(_spec, _qwen3_weights)
