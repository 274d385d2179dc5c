"""Runs any causal model through transformers' own class. It is the slower fallback for our own decoder."""

import copy
import inspect
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Any

import numpy as np
import torch
import transformers

from ..checkpoints.checkpoint import Checkpoint
from ..errors import DamagedError, ModelError, first_line
from .runner import CPU_CHUNK_TOKENS, DRAFT_TOKENS, GPU_CHUNK_TOKENS, MAX_SLOTS, Feed, Logits

_CACHE_ARGUMENTS = ("past_key_values", "cache", "cache_params", "state")
_USUAL_POSITIONS = 2048  # for architectures that state no limit


class Reuse(Enum):
    """Says how much of a model's cache can be used again. The best kind comes first."""

    ANY_PREFIX = auto()  # keys and values, which can be cut back to any position
    WHOLE = auto()  # a recurrent state, which can only be carried on a token at a time
    NONE = auto()


@dataclass
class _Sequence:
    tokens: list[int] = field(default_factory=list)
    cache: Any = None
    cached_tokens: int = 0


def load_class(checkpoint: Checkpoint, device: torch.device, dtype: torch.dtype) -> Any:
    kind = checkpoint.config.get("model_type")
    if not isinstance(kind, str) or kind not in transformers.CONFIG_MAPPING:
        raise ModelError(
            f"The model in {checkpoint.folder} has the type {kind!r}, which neither Foretype nor transformers "
            "knows, and code in a checkpoint is never run. Choose another --model."
        )
    checkpoint.verify()
    transformers.logging.set_verbosity_error()
    try:
        loaded: Any = transformers.AutoModelForCausalLM.from_pretrained(
            checkpoint.folder,
            dtype=dtype,
            local_files_only=True,
            trust_remote_code=False,
            output_loading_info=True,
            ignore_mismatched_sizes=True,
        )
    except MemoryError:
        raise
    except Exception as error:  # each architecture raises errors of its own
        raise ModelError(
            f"transformers cannot load {checkpoint.folder} as a causal model ({first_line(error)}). "
            "Download it again, or choose another --model."
        ) from error
    model, report = loaded
    # transformers fills in such tensors with random numbers.
    if unfit := sorted([*report["missing_keys"], *(entry[0] for entry in report["mismatched_keys"])]):
        raise DamagedError(checkpoint.paths[0], f"the tensor {unfit[0]} is missing or has the wrong shape")
    _merge_adapters(model, checkpoint)
    return model.to(device).eval()


def _merge_adapters(model: Any, checkpoint: Checkpoint) -> None:
    parameters = dict(model.named_parameters(remove_duplicate=False))
    for adapter in checkpoint.adapters:
        adapter.check_targets(parameters)
    for name in {name for adapter in checkpoint.adapters for name in adapter.targets}:
        merged = torch.from_numpy(checkpoint.adapted(name, parameters[name].detach().float().numpy()))
        module, _, leaf = name.rpartition(".")
        # Make a new parameter, so that a weight tied to this one stays as it was.
        setattr(model.get_submodule(module), leaf, torch.nn.Parameter(merged.to(parameters[name].dtype)))


def max_positions(model: Any) -> int:
    config = model.config.get_text_config()
    rope = getattr(config, "rope_parameters", None) or {}
    if rope.get("rope_type") == "longrope":  # past this length every key is rotated anew, which voids the KV cache
        return int(rope.get("original_max_position_embeddings") or config.original_max_position_embeddings)
    limits = (getattr(config, key, None) for key in ("max_position_embeddings", "max_seq_len"))
    return next((limit for limit in limits if limit and limit > 0), _USUAL_POSITIONS)


class TransformersRunner:
    def __init__(self, model: Any, window: int) -> None:
        config = model.config.get_text_config()
        self.vocab_size: int = model.get_input_embeddings().weight.shape[0]
        self.window = window
        self.slots = MAX_SLOTS
        heads = getattr(config, "num_attention_heads", None) or 1
        key_width = config.hidden_size * (getattr(config, "num_key_value_heads", None) or heads) // heads
        self.bytes_per_token: int = 2 * config.num_hidden_layers * key_width * model.dtype.itemsize
        self.chunk_tokens = CPU_CHUNK_TOKENS if model.device.type == "cpu" else GPU_CHUNK_TOKENS
        self._model = model
        self._arguments = inspect.signature(model.forward).parameters
        self._cache_argument = next((name for name in _CACHE_ARGUMENTS if name in self._arguments), "")
        self._slots: defaultdict[int, _Sequence] = defaultdict(_Sequence)
        self.reuse = Reuse.NONE
        self._choose_reuse()
        self.draft_tokens = DRAFT_TOKENS if self.reuse is Reuse.ANY_PREFIX else 0

    @torch.no_grad()
    def step(self, feeds: Sequence[Feed]) -> list[Logits]:
        return [self._run(feed) for feed in feeds]

    def copy(self, source: int, target: int, length: int) -> None:
        slot = self._slots[source]
        self._slots[target] = copy.deepcopy(slot) if self.reuse is Reuse.ANY_PREFIX else _Sequence(slot.tokens[:length])

    def release(self, slot: int) -> None:
        self._slots.pop(slot, None)

    def _run(self, feed: Feed) -> Logits:
        slot = self._slots[feed.slot]
        slot.tokens[feed.start :] = feed.tokens
        if self.reuse is Reuse.ANY_PREFIX:
            if slot.cache is None or feed.start == 0:
                # Made without the config, it keeps every position, in layers with a sliding window too.
                slot.cache = transformers.DynamicCache()
            elif feed.start < slot.cached_tokens:
                slot.cache.crop(feed.start - slot.cached_tokens)
            slot.cached_tokens = feed.start
        elif self.reuse is Reuse.NONE or not slot.cached_tokens == feed.start == feed.end - 1:
            slot.cache, slot.cached_tokens = None, 0
            if not feed.outputs:  # a later feed starts over in any case
                return np.empty((0, self.vocab_size), np.float32)
        return self._forward(slot, feed.outputs)

    def _forward(self, slot: _Sequence, outputs: int) -> Logits:
        device, length = self._model.device, len(slot.tokens)
        optional = {
            "use_cache": self.reuse is not Reuse.NONE,
            "logits_to_keep": max(1, outputs),
            "position_ids": None,
            self._cache_argument: slot.cache,
        }
        if self.reuse is Reuse.WHOLE:  # a cache with no keys in it cannot tell the model where it is
            optional["position_ids"] = torch.arange(slot.cached_tokens, length, device=device)[None]
        result = self._model(
            input_ids=torch.tensor([slot.tokens[slot.cached_tokens :]], device=device),
            **{name: value for name, value in optional.items() if name in self._arguments},
        )
        if self.reuse is not Reuse.NONE:
            slot.cache, slot.cached_tokens = result[self._cache_argument], length
        logits: Logits = result.logits[0, result.logits.shape[1] - outputs :].float().cpu().numpy().copy()
        return logits

    def _choose_reuse(self) -> None:
        """Chooses the best kind of `Reuse` whose logits, in a trial, match those of a run with no cache."""
        tokens = [self.vocab_size * part // 9 for part in range(1, 9)]
        [expected] = self.step([Feed(0, 0, tokens)])
        self.vocab_size = min(self.vocab_size, expected.shape[1])
        tolerance = (1e-3 if self._model.dtype == torch.float32 else 5e-2) * np.abs(expected).max()
        trial = [Feed(0, 0, tokens[:3] + tokens[:3]), Feed(0, 3, tokens[3:7]), Feed(0, 7, tokens[7:])]
        for self.reuse in Reuse:
            self.release(0)
            try:
                logits = self.step(trial)[-1]
            except Exception:  # an architecture refuses a cache of the wrong kind in any way it likes
                continue
            if np.abs(logits - expected).max() <= tolerance:
                break
        self.release(0)
