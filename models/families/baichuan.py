"""Baichuan2: Llama's layers with packed queries, keys and values, and a normalised head. 13B uses ALiBi."""

from dataclasses import replace

import numpy as np

from ..checkpoints.checkpoint import Checkpoint
from ..checkpoints.config import Config
from ..spec import Affine, Array, Spec, Weights
from . import llama
from .family import Family, GenerationDefaults

_FIRST_GENERATION_VOCAB_SIZE = 64_000


def _spec(config: Config) -> Spec | None:
    spec = llama.FAMILY.spec(config)
    if spec is None or "max_position_embeddings" in config:  # only 7B has this key, and nothing else tells it from 13B
        return spec
    return replace(spec, rotary=None, max_positions=config.get("model_max_length", 4096))


def _weights(spec: Spec, checkpoint: Checkpoint) -> Weights:
    weights = llama.weights(spec, checkpoint, packed_qkv="W_pack")

    def normalised_head() -> Affine[Array]:
        head = weights.head().weight.astype(np.float32)
        head /= np.maximum(np.sqrt(np.einsum("vd,vd->v", head, head)), 1e-12)[:, None]
        return Affine(head)

    return weights if spec.vocab_size == _FIRST_GENERATION_VOCAB_SIZE else replace(weights, head=normalised_head)


def _defaults(config: Config, generation_config: Config) -> GenerationDefaults:
    template = "baichuan2" if "user_token_id" in generation_config else None
    return GenerationDefaults(start_tokens=(), chat_template=template)


FAMILY = Family(_spec, _weights, _defaults)
