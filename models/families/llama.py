"""Llama and the models that share its layout, such as SmolLM2, CodeLlama, Codestral and DeepSeek-Coder."""

import math
from dataclasses import replace

import numpy as np

from ..checkpoints.checkpoint import HEAD, Checkpoint
from ..checkpoints.config import Config
from ..spec import Affine, Block, Matrix, Rotary, Spec, Weights, rotary_frequencies
from .family import Family

EMBEDDING = "model.embed_tokens.weight"
_MIN_SLIDING_WINDOW = 2048  # A shorter one would leave too little context, so transformers runs such a model.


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


def sliding_window_spec(config: Config) -> Spec | None:
    """Within its first window, sliding-window attention is plain attention. So the context ends there."""
    spec, window = _spec(config), config.get("sliding_window")
    if spec is None or not window or window >= spec.max_positions:
        return spec
    return replace(spec, max_positions=window) if window >= _MIN_SLIDING_WINDOW else None


def _frequencies(config: Config, head_size: int) -> tuple[float, ...] | None:
    # transformers 4 wrote `rope_scaling` beside `rope_theta`; 5 puts both in `rope_parameters`.
    rope = config.get("rope_scaling") or config.get("rope_parameters") or {}
    plain = rotary_frequencies(head_size, rope.get("rope_theta") or config.get("rope_theta", 10_000))
    match rope.get("rope_type", rope.get("type", "default")):
        case "default":
            return plain
        case "linear":
            return tuple((plain / np.array(rope["factor"], float)).tolist())  # GGUF may give one for each frequency.
        case "llama3":
            # Low frequencies, which rotate few times within the trained length, are scaled down; high ones are kept.
            turns = np.array(plain) * rope["original_max_position_embeddings"] / math.tau
            bounds = [rope["low_freq_factor"], rope["high_freq_factor"]]
            return tuple((plain * np.interp(turns, bounds, [1 / rope["factor"], 1])).tolist())
    return None


def weights(spec: Spec, checkpoint: Checkpoint, *, qkv_bias: bool = False, packed_qkv: str | None = None) -> Weights:
    """Maps Llama's tensor names to `Weights`. The keywords serve Qwen2 and Baichuan, which differ only in QKV."""
    width, config = spec.width, checkpoint.config
    attention_bias, mlp_bias = bool(config.get("attention_bias")), bool(config.get("mlp_bias"))
    queries, keys = spec.heads * spec.head_size, spec.kv_heads * spec.head_size
    qkv = {packed_qkv: queries + 2 * keys} if packed_qkv else {"q_proj": queries, "k_proj": keys, "v_proj": keys}

    gate_and_values = {"gate_proj": spec.mlp_width, "up_proj": spec.mlp_width}

    def block(index: int) -> Block:
        at = f"model.layers.{index}"
        return Block(
            attention_norm=checkpoint.norm(f"{at}.input_layernorm", width),
            qkv=stacked(checkpoint, f"{at}.self_attn", qkv, width, qkv_bias or attention_bias),
            attention_out=checkpoint.linear(f"{at}.self_attn.o_proj", width, queries, biased=attention_bias),
            mlp_norm=checkpoint.norm(f"{at}.post_attention_layernorm", width),
            mlp_in=stacked(checkpoint, f"{at}.mlp", gate_and_values, width, mlp_bias),
            mlp_out=checkpoint.linear(f"{at}.mlp.down_proj", width, spec.mlp_width, biased=mlp_bias),
        )

    tied_to = EMBEDDING if config.get("tie_word_embeddings") else None
    return Weights(
        embedding=lambda: checkpoint.tensor(EMBEDDING, spec.vocab_size, width),
        block=block,
        final_norm=lambda: checkpoint.norm("model.norm", width),
        head=lambda: Affine(checkpoint.tensor(HEAD, spec.vocab_size, width, tied_to=tied_to)),
    )


def stacked(checkpoint: Checkpoint, parent: str, rows: dict[str, int], inputs: int, biased: bool) -> Affine[Matrix]:
    """Reads several linear layers of one parent module as a single layer."""
    modules = {f"{parent}.{name}": count for name, count in rows.items()}
    biases = [checkpoint.tensor(f"{module}.bias", count) for module, count in modules.items() if biased]
    return Affine(checkpoint.stacked(modules, inputs), np.concatenate(biases) if biased else None)


FAMILY = Family(_spec, weights)
MISTRAL = Family(sliding_window_spec, weights)
