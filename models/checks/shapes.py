"""Compares the tensors that a config calls for with those that are stored, and works out which side is wrong.

If one layer's tensor disagrees and the other layers' agree, the weights are damaged. If all disagree, the config is
wrong, and the error names its field.
"""

import json
import re
from collections.abc import Collection, Mapping
from pathlib import Path

import numpy as np

from ..checkpoints.checkpoint import HEAD, Checkpoint
from ..checkpoints.config import Config
from ..checkpoints.folder import FolderCheckpoint
from ..errors import ConfigError, DamagedError, first_line
from ..families import Family
from ..spec import Array, Spec

Shape = tuple[int, ...]

# The names that configs give to each size.
LAYERS = ("num_hidden_layers", "n_layer", "num_layers", "n_layers")
HEADS = ("num_attention_heads", "n_head", "n_heads", "num_heads")
KV_HEADS = ("num_key_value_heads", "multi_query_group_num", "num_kv_heads", "multi_query")
HEAD_SIZE = ("head_dim", "kv_channels")
_VOCABULARY = ("vocab_size", "padded_vocab_size")
_WIDTH = ("hidden_size", "n_embd", "d_model")
_MLP = ("intermediate_size", "n_inner", "ffn_hidden_size", "ffn_dim")
_POSITIONS = ("max_position_embeddings", "n_positions", "seq_length", "model_max_length")
_BIASES = {
    "mlp": ("mlp_bias", "use_bias", "add_bias_linear"),
    "qkv": ("add_qkv_bias", "attention_bias", "use_bias"),
    "other": ("attention_bias", "use_bias", "add_bias_linear"),
}

_LAYER = re.compile(r"(?<![^.])\d+(?=\.)")
_EMBEDDING = re.compile(r"(embed_tokens|embed_in|wte|word_embeddings|embeddings?)\.weight$")
_OUTPUT = re.compile(r"(lm_head|output_layer|embed_out)\.(weight|bias)$")
_IN_MLP = re.compile(r"mlp|ffn|feed_forward|\.fc\d")
_IN_QKV = re.compile(r"\.([qkv]_proj|query_key_value)\.")


def check_shapes(checkpoint: FolderCheckpoint, family: Family, spec: Spec) -> None:
    stored = checkpoint.shapes
    stored_layers = max((int(found[0]) + 1 for name in stored if (found := _LAYER.search(name))), default=0)
    recorder = _Recorder(checkpoint, stored)
    weights = family.weights(spec, recorder)
    weights.embedding(), weights.head(), weights.final_norm()
    for layer in range(min(spec.layers, stored_layers + 1)):
        weights.block(layer)
    wanted = recorder.wanted
    prefixes = tuple({name[: found.start()] for name in wanted if (found := _LAYER.search(name))})

    def matters(name: str) -> bool:
        """Stored masks and frequencies, a tied head and biases of zero may go unread."""
        if name.endswith(".bias"):
            return name.removesuffix("bias") + "weight" in wanted and not checkpoint.is_zero(name)
        return name.endswith(".weight") and name.startswith(prefixes)

    misshapen = {name: (stored[name], shape) for name, shape in wanted.items() if stored.get(name, shape) != shape}
    missing = [name for name in wanted if name not in stored]
    if lost := next(filter(checkpoint.__contains__, missing), None):  # The index lists it, so the shard is at fault.
        raise DamagedError(checkpoint.file_of(lost), f"the tensor {lost} is missing")
    unread = [name for name in stored if name not in wanted and matters(name)]
    raise_on_misfit(checkpoint, wanted, misshapen, missing, unread)


def raise_on_misfit(
    checkpoint: Checkpoint,
    wanted: Collection[str],
    misshapen: Mapping[str, tuple[Shape, Shape]],
    missing: Collection[str],
    unread: Collection[str],
) -> None:
    """`wanted` are the tensors that the config calls for. `misshapen` has the stored shape, and then the wanted one."""
    config = checkpoint.config
    fitting = [name for name in wanted if name not in misshapen and name not in missing]
    fitting_kinds, fitting_layers = set(map(_kind, fitting)), set(map(_layer, fitting))

    def wrong(fields: Collection[str], fault: str) -> ConfigError:
        return ConfigError(checkpoint.folder, f"it gives {stated(config, fields)}, but {fault}")

    # A wrong width shows in every tensor, and the embedding shows it most plainly.
    for name in sorted(misshapen, key=lambda name: (not _EMBEDDING.search(name), name)):
        found, needed = misshapen[name]
        fault = f"has the shape {list(found)}, not {list(needed)}"
        has_fitting_like = _kind(name) in fitting_kinds or (
            _EMBEDDING.search(name) and HEAD in fitting and HEAD in checkpoint
        )
        if has_fitting_like or not (fields := _fields_for(name, found, needed, config)):
            raise DamagedError(checkpoint.file_of(name), f"{name.removesuffix('.weight')} is wrong: it {fault}")
        raise wrong(fields, f"{name} {fault}")
    for name in sorted(missing, key=lambda name: (not _EMBEDDING.search(name), name)):
        if not fitting or (_EMBEDDING.search(name) and not any(map(_LAYER.search, fitting))):
            raise wrong(["model_type"], f"the weights have no {name}")
        if name == HEAD and any(map(_EMBEDDING.search, fitting)) and not config.get("tie_word_embeddings"):
            raise wrong(["tie_word_embeddings"], f"the weights have no {name}, as if that were true")
        if (layer := _layer(name)) is not None and layer > max(filter(None, fitting_layers), default=0):
            raise wrong(LAYERS, f"the weights end before {name}")
        if layer is None or _kind(name) in fitting_kinds:
            raise DamagedError(checkpoint.file_of(name), f"the tensor {name} is missing")
        raise wrong(_switches(name, config), f"the weights have no {name}")
    for name in sorted(unread, key=lambda name: -(_layer(name) or 0)):
        is_further_layer = _layer(name) not in fitting_layers
        raise wrong(LAYERS if is_further_layer else _switches(name, config), f"the weights also have {name}")


def is_left_out(name: str, wanted: Collection[str], config: Config) -> bool:
    """Tells whether the config is why a model of any architecture has no use for a stored tensor."""
    weight = name.replace(".bias", ".weight")
    if any(other.endswith(weight) for other in wanted):  # A file may omit the first part of each name.
        return any(config.get(field) is False for field in _switches(name, config))
    if config.get("num_nextn_predict_layers"):  # Those layers are stored last, and only guess further ahead.
        return False
    alike = (other for other in wanted if _kind(other).endswith(_kind(name)))
    return any(alike) and _layer(name) not in set(map(_layer, wanted))


def check_tied_head(checkpoint: FolderCheckpoint) -> None:
    """Some programs would use the stored head and others the embedding, so the config must say which is meant."""
    if not checkpoint.config.get("tie_word_embeddings") or HEAD not in checkpoint:
        return
    embedding = next(filter(_EMBEDDING.search, checkpoint.shapes))
    head, table = checkpoint.read(HEAD), checkpoint.read(embedding)
    for start in range(0, len(head), 1024):
        ours, theirs = (rows[start : start + 1024].astype(np.float32) for rows in (head, table))
        if not np.allclose(ours, theirs, rtol=0.01, atol=1e-6, equal_nan=True):  # They may differ in precision.
            fault = f"it gives tie_word_embeddings true, but {HEAD} differs from {embedding}"
            raise ConfigError(checkpoint.folder, fault)


def impossible_config(folder: Path, config: Config, error: Exception, checkpoint: Checkpoint | None) -> ConfigError:
    """Explains the error that a family raised as it read the config."""
    if isinstance(error, KeyError):
        return ConfigError(folder, f"it lacks the field {error.args[0]}")
    for field in (*LAYERS, *HEADS, *KV_HEADS, *HEAD_SIZE, *_VOCABULARY, *_WIDTH, *_MLP, *_POSITIONS):
        value = config.get(field)
        if value is not None and not (type(value) is int and value >= (16 if field in _POSITIONS else 1)):
            return ConfigError(folder, f"it gives {stated(config, [field])}, which is no possible size")
    fault = first_line(error)
    if "head" not in fault:
        others = [field for field in config if re.search("rope|rotary|eps", field)]
        return ConfigError(folder, f"it gives {stated(config, others)}, which describes no model ({fault})")
    fault = f"it gives {stated(config, (*HEADS, *KV_HEADS, *HEAD_SIZE, 'rotary_dim', *_WIDTH))}, and {fault}"
    if isinstance(checkpoint, FolderCheckpoint):
        for name, shape in sorted(checkpoint.shapes.items()):
            if re.search(r"\.(k_proj|qkv_proj|W_pack|query_key_value)\.weight$", name):
                return ConfigError(folder, f"{fault} ({name} has the shape {list(shape)})")
    return ConfigError(folder, fault)


def stated(config: Config, fields: Collection[str]) -> str:
    """Lists those of the fields that the config has, with their values."""
    given = [f"{field} {json.dumps(config[field])[:80]}" for field in fields if field in config]
    return " and ".join(given) or f"no {next(iter(fields), 'usual field')}"


def _fields_for(name: str, found: Shape, needed: Shape, config: Config) -> Collection[str]:
    """Names the fields that decide the size in which a tensor differs."""
    if len(found) != len(needed):
        return ()
    size = next(ours for theirs, ours in zip(found, needed, strict=True) if theirs != ours)
    if _EMBEDDING.search(name):
        return _VOCABULARY if found[1:] == needed[1:] else _WIDTH
    if _layer(name) is None:  # With the embedding in order, a head or a norm has no field of its own.
        return [field for field in _POSITIONS if config.get(field) == size and not _OUTPUT.search(name)]
    if _IN_MLP.search(name):
        return _MLP
    if re.search(r"\.[qk]_norm\.", name):
        return HEAD_SIZE
    if re.search(r"\.[kv]_proj\.", name):
        return (*KV_HEADS, *HEADS, *HEAD_SIZE)
    if re.search("attn|attention", name) and "norm" not in name:
        return (*HEADS, *HEAD_SIZE, *KV_HEADS)
    return [field for field, value in config.items() if type(value) is int and value == size] or ["model_type"]


def _switches(name: str, config: Config) -> list[str]:
    """Names the field that decides whether a layer has this tensor."""
    fields = _BIASES["mlp" if _IN_MLP.search(name) else "qkv" if _IN_QKV.search(name) else "other"]
    is_projections_bias = name.endswith(".bias") and "norm" not in name
    if is_projections_bias and (present := [field for field in fields if field in config]):
        return [*present, "model_type"]
    return ["model_type"]


def _layer(name: str) -> int | None:
    return int(found[0]) if (found := _LAYER.search(name)) else None


def _kind(name: str) -> str:
    """Gives what a tensor's name has in common with its like in the other layers."""
    return _LAYER.sub("N", name)


class _Recorder(Checkpoint):
    """Notes which tensors a family reads. It gives each matrix one column, so that this takes no time."""

    def __init__(self, checkpoint: Checkpoint, stored: Collection[str]) -> None:
        super().__init__(checkpoint.folder, (), ())
        self.config, self._stored = checkpoint.config, stored
        self.wanted: dict[str, Shape] = {}

    def __contains__(self, name: str) -> bool:
        return name in self._stored

    def _floats(self, name: str, shape: Shape) -> Array:
        self.wanted[name] = shape
        return np.broadcast_to(np.int8(1), (shape[0], 1)[: len(shape)])
