"""Qwen3: Llama's layers, with each head's queries and keys normalised before they are rotated."""

from dataclasses import replace

import numpy as np

from ..checkpoints.checkpoint import Checkpoint
from ..spec import Block, Spec, Weights
from . import llama, qwen2
from .family import Family


def _weights(spec: Spec, checkpoint: Checkpoint) -> Weights:
    plain = llama.weights(spec, checkpoint)

    def block(index: int) -> Block:
        names = (f"model.layers.{index}.self_attn.{side}_norm.weight" for side in "qk")
        return replace(
            plain.block(index), qk_norm=np.stack([checkpoint.tensor(name, spec.head_size) for name in names])
        )

    return replace(plain, block=block)


FAMILY = Family(qwen2.FAMILY.spec, _weights)
