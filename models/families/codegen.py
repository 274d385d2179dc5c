"""CodeGen, CodeGen2 and MOSS: parallel blocks, and queries, values and keys packed in interleaved groups."""

import re

import numpy as np

from ..checkpoints.checkpoint import HEAD, Checkpoint
from ..checkpoints.config import Config
from ..errors import ConfigError
from ..spec import Affine, Array, Block, Rotary, Spec, Weights, rotary_frequencies
from .family import Family, GenerationDefaults

_EMBEDDING = "transformer.wte.weight"
_GROUP_COUNTS = (4, 8, 1, 2, 16)  # The published models have 4 or 8, one for each chip that they were trained on.


def _spec(config: Config) -> Spec | None:
    if config.get("activation_function", "gelu_new") not in ("gelu_new", "gelu_pytorch_tanh"):
        return None
    width, heads = config["n_embd"], config["n_head"]
    if width % heads:
        raise ValueError("n_head does not divide n_embd")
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


def _qkv_groups(spec: Spec, checkpoint: Checkpoint) -> int:
    """Gives the likeliest number of groups in the QKV matrix. No published config states it."""
    code = checkpoint.folder / "modeling_codegen.py"
    literal = re.search(rb"^\s*mp_num = ([0-9]+)", code.read_bytes(), re.MULTILINE) if code.is_file() else None
    guess = 8 if "head_dim" in checkpoint.config else 4  # only CodeGen2 1B and 3.7B have that key
    groups = checkpoint.config.get("mp_num", int(literal[1]) if literal else guess)
    if type(groups) is not int or groups < 1 or spec.width % groups:
        raise ConfigError(checkpoint.folder, f"mp_num {groups} does not divide n_embd, the columns of qkv_proj.weight")
    return groups


def _guesses(spec: Spec, checkpoint: Checkpoint) -> list[Config]:
    counts = dict.fromkeys((_qkv_groups(spec, checkpoint), *_GROUP_COUNTS))
    return [{"mp_num": count} for count in counts if spec.width % count == 0]


def _weights(spec: Spec, checkpoint: Checkpoint) -> Weights:
    width, linear = spec.width, checkpoint.linear
    query_value_key = np.arange(3 * width).reshape(_qkv_groups(spec, checkpoint), 3, -1).swapaxes(0, 1)
    qkv_rows = query_value_key[[0, 2, 1]].ravel()

    def block(index: int) -> Block:
        at = f"transformer.h.{index}"
        return Block(
            attention_norm=checkpoint.norm(f"{at}.ln_1", width, biased=True),
            qkv=Affine(linear(f"{at}.attn.qkv_proj", 3 * width, width).weight[qkv_rows]),
            attention_out=linear(f"{at}.attn.out_proj", width, width),
            mlp_norm=None,
            mlp_in=linear(f"{at}.mlp.fc_in", spec.mlp_width, width, biased=True),
            mlp_out=linear(f"{at}.mlp.fc_out", width, spec.mlp_width, biased=True),
        )

    def head() -> Affine[Array]:
        tied_to = _EMBEDDING if checkpoint.config.get("tie_word_embeddings") else None
        matrix = checkpoint.tensor(HEAD, spec.vocab_size, width, tied_to=tied_to)
        return Affine(matrix, checkpoint.tensor("lm_head.bias", spec.vocab_size))

    return Weights(
        embedding=lambda: checkpoint.tensor(_EMBEDDING, spec.vocab_size, width),
        block=block,
        final_norm=lambda: checkpoint.norm("transformer.ln_f", width, biased=True),
        head=head,
    )


# Published configs give ids 1 and 2 as the start and the end of a document; those are `"` and `#`.
_CODEGEN = GenerationDefaults(end_tokens=("<|endoftext|>",))
# MOSS has a larger vocabulary, is tuned for chat, and is also published in GPTQ form.
_MOSS = GenerationDefaults(
    end_tokens=("<eom>", "<|endoftext|>"),
    chat_template="moss",
    chat_sampling={"temperature": 0.7, "top_p": 0.8, "top_k": 40, "repetition_penalty": 1.02},
)

FAMILY = Family(_spec, _weights, lambda config, generation_config: _CODEGEN, _guesses)
MOSS = Family(_spec, _weights, lambda config, generation_config: _MOSS, _guesses)
