"""CodeGeeX2 and CodeGeeX4 use ChatGLM's layers: grouped-query attention, with RoPE on the first half of each head."""

from ..checkpoints.checkpoint import Checkpoint
from ..checkpoints.config import Config
from ..spec import Affine, Array, Block, Rotary, Spec, Weights, rotary_frequencies
from .family import Family, GenerationDefaults

_CODEGEEX2 = GenerationDefaults(
    start_tokens=("[gMASK]", "sop"),
    appended_tokens=("[MASK]", "[gMASK]", "[sMASK]", "sop", "eop"),
    tags_language=True,
)
_CODEGEEX4 = GenerationDefaults(start_tokens=("[gMASK]", "<sop>"), chat_template="codegeex4")


def _spec(config: Config) -> Spec | None:
    if not config.get("rmsnorm", True) or config.get("apply_residual_connection_post_layernorm"):
        return None
    heads, head_size = config["num_attention_heads"], config["kv_channels"]
    # The stored `inv_freq` is rounded, and leaves out `rope_ratio`.
    frequencies = rotary_frequencies(head_size // 2, 10_000 * config.get("rope_ratio", 1))
    return Spec(
        vocab_size=config["padded_vocab_size"],
        width=config["hidden_size"],
        layers=config["num_layers"],
        heads=heads,
        kv_heads=config["multi_query_group_num"],
        head_size=head_size,
        mlp_width=config["ffn_hidden_size"],
        max_positions=config["seq_length"],
        norm="rms",
        norm_eps=float(config["layernorm_epsilon"]),
        mlp="gated_silu",
        rotary=Rotary(frequencies, interleaved=True),
    )


def _weights(spec: Spec, checkpoint: Checkpoint) -> Weights:
    width, linear = spec.width, checkpoint.linear
    biased = bool(checkpoint.config.get("add_bias_linear"))
    qkv_biased = biased or bool(checkpoint.config.get("add_qkv_bias"))
    qkv_rows = (spec.heads + 2 * spec.kv_heads) * spec.head_size

    def table(name: str) -> Array:
        return checkpoint.tensor(f"transformer.{name}.weight", spec.vocab_size, width)

    def block(index: int) -> Block:
        at = f"transformer.encoder.layers.{index}"
        return Block(
            attention_norm=checkpoint.norm(f"{at}.input_layernorm", width),
            qkv=linear(f"{at}.self_attention.query_key_value", qkv_rows, width, biased=qkv_biased),
            attention_out=linear(f"{at}.self_attention.dense", width, spec.heads * spec.head_size, biased=biased),
            mlp_norm=checkpoint.norm(f"{at}.post_attention_layernorm", width),
            mlp_in=linear(f"{at}.mlp.dense_h_to_4h", 2 * spec.mlp_width, width, biased=biased),
            mlp_out=linear(f"{at}.mlp.dense_4h_to_h", width, spec.mlp_width, biased=biased),
        )

    return Weights(
        embedding=lambda: table("embedding.word_embeddings"),
        block=block,
        final_norm=lambda: checkpoint.norm("transformer.encoder.final_layernorm", width),
        head=lambda: Affine(table("output_layer")),
    )


def _defaults(config: Config, generation_config: Config) -> GenerationDefaults:
    # Only the fourth generation has role tokens, and its config lists them among its end tokens.
    is_fourth = isinstance(config.get("eos_token_id"), list) or config["padded_vocab_size"] > 150_000
    return _CODEGEEX4 if is_fourth else _CODEGEEX2


FAMILY = Family(_spec, _weights, _defaults)
