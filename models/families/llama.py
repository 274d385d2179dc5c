"""Llama and the models that share its layout, such as SmolLM2, CodeLlama and DeepSeek-Coder."""

import math

import numpy as np

from ..checkpoint import Checkpoint
from ..config import Config
from ..spec import Affine, Array, Block, Rotary, Spec, Weights, rotary_frequencies
from .family import Family


def _spec(config: Config) -> Spec | None:
    width, heads = config["hidden_size"], config["num_attention_heads"]
    head_size = config.get("head_dim") or width // heads
    frequencies = _frequencies(config, head_size)
    if frequencies is None or config.get("hidden_act", "silu") != "silu":
        return None
    return Spec(
        vocab_size=config["vocab_size"],
        width=width,
        layers=config["num_hidden_layers"],
        heads=heads,
        kv_heads=config.get("num_key_value_heads") or heads,
        head_size=head_size,
        mlp_width=config["intermediate_size"],
        max_positions=config.get("max_position_embeddings", 2048),
        norm="rms",
        norm_eps=float(config.get("rms_norm_eps", 1e-6)),
        mlp="gated_silu",
        rotary=Rotary(frequencies, interleaved=False),
    )


def _frequencies(config: Config, head_size: int) -> tuple[float, ...] | None:
    # transformers 4 wrote `rope_scaling` beside `rope_theta`; 5 puts both in `rope_parameters`.
    rope = config.get("rope_scaling") or config.get("rope_parameters") or {}
    plain = rotary_frequencies(head_size, rope.get("rope_theta") or config.get("rope_theta", 10_000))
    match rope.get("rope_type", rope.get("type", "default")):
        case "default":
            return plain
        case "linear":
            return tuple(frequency / rope["factor"] for frequency in plain)
        case "llama3":
            # Channels that turned few times within the trained length slow down; fast ones are kept.
            turns = np.array(plain) * rope["original_max_position_embeddings"] / math.tau
            bounds = [rope["low_freq_factor"], rope["high_freq_factor"]]
            return tuple((plain * np.interp(turns, bounds, [1 / rope["factor"], 1])).tolist())
    return None


def _weights(spec: Spec, checkpoint: Checkpoint) -> Weights:
    width, config = spec.width, checkpoint.config
    queries, keys = spec.heads * spec.head_size, spec.kv_heads * spec.head_size

    def stacked(at: str, inputs: int, bias_key: str, **rows: int) -> Affine:
        weight = np.concatenate([checkpoint.tensor(f"{at}.{n}.weight", r, inputs) for n, r in rows.items()])
        if not config.get(bias_key):
            return Affine(weight)
        return Affine(weight, np.concatenate([checkpoint.tensor(f"{at}.{n}.bias", r) for n, r in rows.items()]))

    def norm(name: str) -> Affine:
        return Affine(checkpoint.tensor(f"{name}.weight", width))

    def embedding() -> Array:
        return checkpoint.tensor("model.embed_tokens.weight", spec.vocab_size, width)

    def block(index: int) -> Block:
        at = f"model.layers.{index}"
        attention, mlp = f"{at}.self_attn", f"{at}.mlp"
        return Block(
            attention_norm=norm(f"{at}.input_layernorm"),
            qkv=stacked(attention, width, "attention_bias", q_proj=queries, k_proj=keys, v_proj=keys),
            attention_out=stacked(attention, queries, "attention_bias", o_proj=width),
            mlp_norm=norm(f"{at}.post_attention_layernorm"),
            mlp_in=stacked(mlp, width, "mlp_bias", gate_proj=spec.mlp_width, up_proj=spec.mlp_width),
            mlp_out=stacked(mlp, spec.mlp_width, "mlp_bias", down_proj=width),
        )

    def head() -> Affine:
        if config.get("tie_word_embeddings") and "lm_head.weight" not in checkpoint:
            return Affine(embedding())
        return Affine(checkpoint.tensor("lm_head.weight", spec.vocab_size, width))

    return Weights(embedding, block, lambda: norm("model.norm"), head)


FAMILY = Family(_spec, _weights)
