"""Salesforce's CodeGen: parallel blocks, and queries, values and keys packed in interleaved groups."""

from ..checkpoint import Checkpoint
from ..config import Config
from ..spec import Affine, Array, Block, Rotary, Spec, Weights, rotary_frequencies
from .family import Family


def _spec(config: Config) -> Spec | None:
    if config.get("activation_function", "gelu_new") not in ("gelu_new", "gelu_pytorch_tanh"):
        return None
    width, heads = config["n_embd"], config["n_head"]
    return Spec(
        vocab_size=config["vocab_size"],
        width=width,
        layers=config["n_layer"],
        heads=heads,
        kv_heads=heads,
        head_size=width // heads,
        mlp_width=config.get("n_inner") or 4 * width,
        max_positions=config.get("n_positions", 2048),
        norm="layer",
        norm_eps=float(config.get("layer_norm_epsilon", 1e-5)),
        mlp="gelu_tanh",
        rotary=Rotary(rotary_frequencies(config.get("rotary_dim", 64), 10_000), interleaved=True),
    )


def _weights(spec: Spec, checkpoint: Checkpoint) -> Weights:
    width = spec.width
    # No key states the packing. Only the checkpoints packed in eight groups (CodeGen2 1B and 3.7B)
    # have `head_dim`; read as four, they load without error and compute nonsense.
    groups = 8 if "head_dim" in checkpoint.config else 4

    def biased(name: str, *shape: int) -> Affine:
        return Affine(checkpoint.tensor(f"{name}.weight", *shape), checkpoint.tensor(f"{name}.bias", shape[0]))

    def embedding() -> Array:
        return checkpoint.tensor("transformer.wte.weight", spec.vocab_size, width)

    def block(index: int) -> Block:
        at = f"transformer.h.{index}"
        packed = checkpoint.tensor(f"{at}.attn.qkv_proj.weight", 3 * width, width)
        query_value_key = packed.reshape(groups, 3, -1, width).swapaxes(0, 1)
        return Block(
            attention_norm=biased(f"{at}.ln_1", width),
            qkv=Affine(query_value_key[[0, 2, 1]].reshape(3 * width, width)),
            attention_out=Affine(checkpoint.tensor(f"{at}.attn.out_proj.weight", width, width)),
            mlp_norm=None,
            mlp_in=biased(f"{at}.mlp.fc_in", spec.mlp_width, width),
            mlp_out=biased(f"{at}.mlp.fc_out", width, spec.mlp_width),
        )

    def head() -> Affine:
        if checkpoint.config.get("tie_word_embeddings"):
            return Affine(embedding(), checkpoint.tensor("lm_head.bias", spec.vocab_size))
        return biased("lm_head", spec.vocab_size, width)

    return Weights(embedding, block, lambda: biased("transformer.ln_f", width), head)


# Published configs give ids 1 and 2 as the start and the end of a document; those are `"` and `#`.
FAMILY = Family(_spec, _weights, end_tokens=("<|endoftext|>",))
