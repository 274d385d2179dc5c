"""Runs any causal model through transformers' own class. It is the slower fallback for our own decoder."""

import inspect
from collections.abc import Sequence
from enum import Enum, auto
from typing import Any

import numpy as np
import torch
import transformers
from torch import Tensor
from torch.utils._pytree import tree_map_only

from ..checkpoints.checkpoint import Checkpoint
from ..checks.shapes import is_left_out, raise_on_misfit
from ..errors import ModelError, first_line
from .key_bias import LARGE_BIAS
from .pytorch.errors import typed_errors
from .runner import CPU_CHUNK_TOKENS, DRAFT_TOKENS, GPU_CHUNK_TOKENS, PAGE_TOKENS, Feed, Logits, pages_for, pool_pages

_CACHE_ARGUMENTS = ("past_key_values", "cache", "cache_params", "state")
_USUAL_POSITIONS = 2048  # for architectures that state no limit
_RECURRENT_STATES = 16  # kept for the sequences that were fed last


class Reuse(Enum):
    """Says how much of a model's cache can be used again. The best kind comes first."""

    ANY_PREFIX = auto()  # keys and values, which can be cut back to any position
    WHOLE = auto()  # a recurrent state, which can only be carried on a token at a time
    NONE = auto()


def load_class(checkpoint: Checkpoint, device: torch.device, dtype: torch.dtype) -> Any:
    kind = checkpoint.config.get("model_type")
    if not isinstance(kind, str) or kind not in transformers.CONFIG_MAPPING:
        raise ModelError(
            f"The model in {checkpoint.folder} has the type {kind!r}, which neither Foretype nor transformers "
            "knows, and code in a checkpoint is never run. Choose another --model."
        )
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
            "Check its config.json, or choose another --model."
        ) from error
    model, report = loaded
    _check_report(model, report, checkpoint)
    _merge_adapters(model, checkpoint)
    for tensor in (*model.parameters(), *model.buffers()):
        tensor.data = tensor.data.to(device, copy=True)  # It may be a view of the file, which others can change.
    checkpoint.check_unchanged()
    if dtype != torch.float32:
        _widen_attention(model, dtype)
    return model.to(device).eval()


def _check_report(model: Any, report: Any, checkpoint: Checkpoint) -> None:
    """transformers fills in missing and misshapen tensors with random numbers, and skips those that are left over."""
    wanted = model.state_dict().keys()
    unread = [name for name in report["unexpected_keys"] if is_left_out(name, wanted, checkpoint.config)]
    misshapen = {name: (tuple(found), tuple(needed)) for name, found, needed in report["mismatched_keys"]}
    raise_on_misfit(checkpoint, wanted, misshapen, report["missing_keys"], unread)


def _widen_attention(model: Any, dtype: torch.dtype) -> None:
    """Runs attention and its cache in float32 if the keys have a large bias, which 16 bits would drown them in."""
    layers = [
        module for module in model.modules() if getattr(getattr(module, "k_proj", None), "bias", None) is not None
    ]
    if not any(layer.k_proj.bias.abs().max() > LARGE_BIAS for layer in layers):
        return

    def cast(values: Any, kind: torch.dtype) -> Any:
        return tree_map_only(Tensor, lambda tensor: tensor.to(kind) if tensor.is_floating_point() else tensor, values)

    # RoPE's cosines take the type of their module's input, and multiply the bias.
    rotations = [module for name, module in model.named_modules() if name.endswith("rotary_emb")]
    for module in (*layers, *rotations):
        module.register_forward_pre_hook(lambda _, *inputs: cast(inputs, torch.float32), with_kwargs=True)
    for layer in layers:
        layer.float().register_forward_hook(lambda _, inputs, outputs: cast(outputs, dtype))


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
    """A page holds its tokens, and their keys and values if the model has those. Each feed runs by itself."""

    def __init__(self, model: Any, window: int, cache_bytes: int) -> None:
        config = model.config.get_text_config()
        self.vocab_size: int = model.get_input_embeddings().weight.shape[0]
        self.window = window
        heads = getattr(config, "num_attention_heads", None) or 1
        key_width = config.hidden_size * (getattr(config, "num_key_value_heads", None) or heads) // heads
        self.bytes_per_token: int = 2 * config.num_hidden_layers * key_width * model.dtype.itemsize
        self.chunk_tokens = CPU_CHUNK_TOKENS if model.device.type == "cpu" else GPU_CHUNK_TOKENS
        self._model = model
        self._arguments = inspect.signature(model.forward).parameters
        self._cache_argument = next((name for name in _CACHE_ARGUMENTS if name in self._arguments), "")
        self._tokens: dict[int, Sequence[int]] = {}
        self._keys_values: dict[int, Tensor] = {}  # a page is [positions, the keys and values of all layers]
        self._shapes: list[torch.Size] = []  # [heads, size] of each layer's keys, and of its values
        self._states: dict[int, tuple[int, Any]] = {}  # a recurrent state and its length, by the last page that it read
        self.reuse = Reuse.NONE
        self._choose_reuse()
        if self.reuse is Reuse.ANY_PREFIX:
            self.bytes_per_token = self._keys_values[0][0].nbytes
        if model.device.type == "cuda":  # leave half of what is free for activations
            cache_bytes = min(cache_bytes, torch.cuda.mem_get_info(model.device)[0] // 2)
        self.pages = pool_pages(cache_bytes, self.bytes_per_token, window)
        self.draft_tokens = DRAFT_TOKENS if self.reuse is Reuse.ANY_PREFIX else 0

    @torch.no_grad()
    @typed_errors()
    def step(self, feeds: Sequence[Feed]) -> list[Logits]:
        run = self._run_from_pages if self.reuse is Reuse.ANY_PREFIX else self._run_from_tokens
        return [run(feed) for feed in feeds]

    def copy(self, source: int, target: int) -> None:
        # A write replaces a page's value and never changes it, so two pages can share one.
        if self.reuse is Reuse.ANY_PREFIX:
            self._keys_values[target] = self._keys_values[source]
        else:
            self._tokens[target] = self._tokens[source]
            self._states.pop(target, None)

    def forget(self, pages: Sequence[int]) -> None:
        for page in pages:
            for by_page in (self._keys_values, self._tokens, self._states):
                by_page.pop(page, None)

    def _run_from_pages(self, feed: Feed) -> Logits:
        cache = transformers.DynamicCache()  # With no config it keeps every position, in sliding-window layers too.
        if feed.start:
            rows = torch.cat([self._keys_values[page] for page in feed.pages[: pages_for(feed.start)]])[: feed.start]
            parts = zip(rows.split([shape.numel() for shape in self._shapes], dim=1), self._shapes, strict=True)
            tensors = [part.unflatten(1, shape).transpose(0, 1)[None] for part, shape in parts]
            for layer, (keys, values) in enumerate(zip(tensors[::2], tensors[1::2], strict=True)):
                cache.update(keys, values, layer)
        logits, filled = self._forward(feed.tokens, feed.start, cache, feed.outputs)
        tensors = [part[0].transpose(0, 1) for layer in filled.layers for part in (layer.keys, layer.values)]
        self._shapes = [tensor.shape[1:] for tensor in tensors]
        for page, positions in _written_pages(feed):
            self._keys_values[page] = torch.cat([tensor[positions].flatten(1) for tensor in tensors], dim=1)
        return logits

    def _run_from_tokens(self, feed: Feed) -> Logits:
        earlier = feed.pages[: pages_for(feed.start)]
        tokens = [*[token for page in earlier for token in self._tokens[page]][: feed.start], *feed.tokens]
        length, state = self._states.pop(earlier[-1], (0, None)) if earlier else (0, None)
        if not length == feed.start == feed.end - 1:
            length, state = 0, None
        for page, positions in _written_pages(feed):
            self._tokens[page] = tokens[positions]
            self._states.pop(page, None)
        if state is None and not feed.outputs:  # a later feed starts over in any case
            return np.empty((0, self.vocab_size), np.float32)
        logits, state = self._forward(tokens[length:], length, state, feed.outputs)
        if state is not None:
            self._states[feed.pages[pages_for(feed.end) - 1]] = feed.end, state
            self._states = dict(list(self._states.items())[-_RECURRENT_STATES:])
        return logits

    def _forward(self, tokens: Sequence[int], start: int, cache: Any, outputs: int) -> tuple[Logits, Any]:
        """Returns the logits of the last `outputs` tokens, and the cache with the tokens added."""
        device = self._model.device
        optional = {
            "use_cache": self.reuse is not Reuse.NONE,
            "logits_to_keep": max(1, outputs),
            "position_ids": None,
            self._cache_argument: cache,
        }
        if self.reuse is Reuse.WHOLE:  # a cache with no keys in it cannot tell the model where it is
            optional["position_ids"] = torch.arange(start, start + len(tokens), device=device)[None]
        result = self._model(
            input_ids=torch.tensor([tokens], device=device),
            **{name: value for name, value in optional.items() if name in self._arguments},
        )
        logits: Logits = result.logits[0, result.logits.shape[1] - outputs :].float().cpu().numpy()
        return logits, None if self.reuse is Reuse.NONE else result[self._cache_argument]

    def _choose_reuse(self) -> None:
        """Chooses the best kind of `Reuse` whose logits, in a trial, match those of a run with no cache."""
        tokens = [self.vocab_size * part // 9 for part in range(1, 9)]
        [expected] = self.step([Feed([0], 0, tokens)])
        self.vocab_size = min(self.vocab_size, expected.shape[1])
        tolerance = (1e-3 if self._model.dtype == torch.float32 else 5e-2) * np.abs(expected).max()
        trial = [Feed([0], 0, tokens[:3] + tokens[:3]), Feed([0], 3, tokens[3:7]), Feed([0], 7, tokens[7:])]
        for self.reuse in Reuse:
            try:
                logits = [self.step([feed])[0] for feed in trial][-1]
            except Exception:  # an architecture refuses a cache of the wrong kind in any way it likes
                continue
            if np.abs(logits - expected).max() <= tolerance:
                break


def _written_pages(feed: Feed) -> list[tuple[int, slice]]:
    """Lists the pages that a feed writes to, each with the positions that it covers."""
    indices = range(feed.start // PAGE_TOKENS, pages_for(feed.end))
    return [(feed.pages[at], slice(at * PAGE_TOKENS, (at + 1) * PAGE_TOKENS)) for at in indices]
