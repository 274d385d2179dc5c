"""StarCoder2: Llama's attention, with layer norms, biases and an MLP that has no gate."""

from dataclasses import replace

from ..checkpoints.checkpoint import HEAD, Checkpoint
from ..checkpoints.config import Config
from ..spec import Affine, Block, Spec, Weights
from . import llama
from .family import Family


def _spec(config: Config) -> Spec | None:
    spec = llama.sliding_window_spec({**config, "hidden_act": "silu", "rms_norm_eps": config.get("norm_epsilon", 1e-5)})
    is_gelu = config.get("hidden_act", "gelu_pytorch_tanh") == "gelu_pytorch_tanh"
    return replace(spec, norm="layer", mlp="gelu_tanh") if spec and is_gelu else None


def _weights(spec: Spec, checkpoint: Checkpoint) -> Weights:
    width, biased = spec.width, bool(checkpoint.config.get("use_bias", True))
    queries, keys = spec.heads * spec.head_size, spec.kv_heads * spec.head_size

    def block(index: int) -> Block:
        at = f"model.layers.{index}"
        qkv = {"q_proj": queries, "k_proj": keys, "v_proj": keys}
        return Block(
            attention_norm=checkpoint.norm(f"{at}.input_layernorm", width, biased=True),
            qkv=llama.stacked(checkpoint, f"{at}.self_attn", qkv, width, biased),
            attention_out=checkpoint.linear(f"{at}.self_attn.o_proj", width, queries, biased=biased),
            mlp_norm=checkpoint.norm(f"{at}.post_attention_layernorm", width, biased=True),
            mlp_in=checkpoint.linear(f"{at}.mlp.c_fc", spec.mlp_width, width, biased=biased),
            mlp_out=checkpoint.linear(f"{at}.mlp.c_proj", width, spec.mlp_width, biased=biased),
        )

    tied_to = llama.EMBEDDING if checkpoint.config.get("tie_word_embeddings", True) else None
    return Weights(
        embedding=lambda: checkpoint.tensor(llama.EMBEDDING, spec.vocab_size, width),
        block=block,
        final_norm=lambda: checkpoint.norm("model.norm", width, biased=True),
        head=lambda: Affine(checkpoint.tensor(HEAD, spec.vocab_size, width, tied_to=tied_to)),
    )


FAMILY = Family(_spec, _weights)
