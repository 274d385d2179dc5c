"""Applies a PEFT LoRA adapter to a model's tensors, by their published names."""

import logging
import math
import re
from collections import defaultdict
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

import numpy as np

from ..errors import DamagedError, ModelError
from ..quantized import Floats, Quantized
from ..spec import Array
from .config import read_json
from .tensor_files import open_tensors

_log = logging.getLogger(__name__)

_FILES = ("adapter_model.safetensors", "adapter_model.bin")
_KEY = re.compile(
    r"(?:base_model\.model\.)?(?P<module>.+?)(?:\.base_layer)?"
    r"(?:\.(?P<part>lora_(?:embedding_)?[AB]|lora_magnitude_vector))?(?:\.(?P<leaf>weight|bias))?"
)
# Each of these changes the computation in a way that no merged matrix can express, or leaves no trace in the tensors.
_UNSUPPORTED = (
    "alora_invocation_tokens",
    "arrow_config",
    "kasa_config",
    "layer_replication",
    "use_bdlora",
    "use_qalora",
)
_SUPPORTED_INITS = (True, False, None, "eva", "gaussian", "orthogonal")


class Adapter:
    def __init__(self, folder: Path) -> None:
        path = next((folder / name for name in _FILES if (folder / name).is_file()), None)
        if path is None or not (folder / "adapter_config.json").is_file():
            raise ModelError(
                f"{folder} holds no adapter. Give --adapter a folder with adapter_config.json and {_FILES[0]}."
            )
        self._config = read_json(folder / "adapter_config.json")
        kind = self._config.get("peft_type", "LORA")
        if other := (kind if kind != "LORA" else next(filter(self._config.get, _UNSUPPORTED), None)):
            raise ModelError(
                f"The adapter in {folder} uses {other}, which is not plain LoRA. Merge it with peft first."
            )
        if (start := self._config.get("init_lora_weights", True)) not in _SUPPORTED_INITS:
            raise ModelError(
                f"The adapter in {folder} began with {start}, which alters the base weights too. "
                "Convert it to plain LoRA, or merge it, with peft first."
            )
        self.place, self.path, self.files = folder, path, [path, folder / "adapter_config.json"]
        self.tensors = open_tensors(path)
        # Maps a model tensor's name, then a role such as "lora_A" or "whole", to a key in the adapter's file.
        self._targets: dict[str, dict[str, str]] = defaultdict(dict)
        for key in self.tensors:
            if match := _KEY.fullmatch(key):
                self._targets[f"{match['module']}.{match['leaf'] or 'weight'}"][match["part"] or "whole"] = key
        if not self._targets:
            raise DamagedError(path, "it holds no tensors")

    @property
    def targets(self) -> Collection[str]:
        return self._targets.keys()

    def check_targets(self, names: Collection[str]) -> None:
        for target, parts in self._targets.items():
            if target not in names:
                raise self._misfit(next(iter(parts.values())), f"the model has no {target}")
        listed = self._config.get("target_modules")
        if isinstance(listed, list) and not any(map(self._config.get, ("layers_to_transform", "exclude_modules"))):
            endings = tuple(f".{module}.weight" for module in listed)
            missing = (name for name in sorted(names) if name.endswith(endings) and name not in self._targets)
            if bare := next(missing, None):
                _log.warning("The adapter in %s has nothing for %s. Is it for a smaller model?", self.place, bare)

    def merged(self, name: str, tensor: Array, stored: Array) -> Array:
        """Returns `tensor` with this adapter merged in. `stored` is the same tensor before any adapter."""
        if name not in self._targets:
            return tensor
        parts = self._targets[name]
        result = self._replaced(parts["whole"], tensor, stored) if "whole" in parts else tensor.astype(np.float32)
        if tensor.ndim == 1:
            if "lora_B" in parts:
                rank = len(self._read(self._part(name.removesuffix("bias") + "weight", "lora_A"), (None, None)))
                result += self._scale(name, rank) * self._read(parts["lora_B"], tensor.shape)
            return result
        if parts.keys() == {"whole"}:
            return result
        # Embeddings, and GPT-2's layers, are stored [in, out].
        matrix = result.T if "lora_embedding_A" in parts or self._is_transposed(name) else result
        up, down = self._factors(name, matrix.shape)
        for start in range(0, len(matrix), 1024):  # so that the whole product never exists
            matrix[start : start + 1024] += up[start : start + 1024] @ down
        if "lora_magnitude_vector" in parts:  # DoRA
            lengths = self._read(parts["lora_magnitude_vector"], (len(matrix),))
            matrix *= (lengths / np.linalg.norm(matrix, axis=1))[:, None]
        return result

    def attached(self, name: str, matrix: Quantized) -> Quantized:
        if name not in self._targets:
            return matrix
        if other := next((key for part, key in self._targets[name].items() if part not in ("lora_A", "lora_B")), None):
            raise self._misfit(other, "a quantised matrix takes only plain LoRA factors")
        up, down = self._factors(name, matrix.shape)
        if matrix.low_rank is not None:
            up, down = np.hstack([matrix.low_rank[0], up]), np.vstack([matrix.low_rank[1], down])
        return replace(matrix, low_rank=(up, down))

    def _replaced(self, key: str, tensor: Array, stored: Array) -> Floats:
        """Returns a tensor that the adapter stores whole, as for `modules_to_save`. Ignores a copy of the base one."""
        whole, current = self._read(key, tensor.shape), tensor.astype(np.float32)
        if np.array_equal(whole, stored):
            return current
        if tensor is not stored and not np.allclose(whole, current, rtol=0.01, atol=1e-4):
            raise ModelError(
                f"The tensor {key} of the adapter in {self.place} would undo an earlier adapter. "
                "Give this --adapter first."
            )
        return whole

    def _is_transposed(self, name: str) -> bool:
        # peft sets the flag for the whole adapter, but a head is a plain linear layer in every model.
        return bool(self._config.get("fan_in_fan_out")) and not name.startswith("lm_head.")

    def _factors(self, name: str, shape: tuple[int, ...]) -> tuple[Floats, Floats]:
        kind = "lora_embedding" if "lora_embedding_A" in self._targets[name] else "lora"
        down = self._read(self._part(name, f"{kind}_A"), (None, shape[1]))
        up = self._read(self._part(name, f"{kind}_B"), (shape[0], len(down)))
        return up * np.float32(self._scale(name, len(down))), down

    def _scale(self, name: str, rank: int) -> float:
        module = name.rpartition(".")[0]
        try:
            patterns = (self._config.get("alpha_pattern") or {}).items()
            own = (alpha for pattern, alpha in patterns if re.fullmatch(rf"(.*\.)?({pattern})", module))
            alpha = float(next(own, self._config.get("lora_alpha", 8)))
        except (AttributeError, TypeError, ValueError, re.error) as error:
            raise DamagedError(self.place / "adapter_config.json", "lora_alpha or alpha_pattern is wrong") from error
        return alpha / (math.sqrt(rank) if self._config.get("use_rslora") else rank)

    def _part(self, name: str, part: str) -> str:
        if part not in self._targets.get(name, {}):
            raise self._misfit(name, f"its {part} is missing")
        return self._targets[name][part]

    def _read(self, key: str, shape: tuple[int | None, ...]) -> Floats:
        try:
            tensor = self.tensors[key].read().astype(np.float32)
        except (TypeError, ValueError) as error:
            raise DamagedError(self.path, f"{key} is not a tensor of numbers") from error
        if not np.isfinite(tensor).all():
            raise DamagedError(self.path, f"{key} is not finite")
        fits = tensor.ndim == len(shape) and all(n in (None, m) for n, m in zip(shape, tensor.shape, strict=True))
        if not fits or not tensor.size:
            needed = ", ".join("rank" if size is None else str(size) for size in shape)
            raise self._misfit(key, f"it has the shape {list(tensor.shape)}, and the model needs [{needed}]")
        return tensor

    def _misfit(self, key: str, fault: str) -> ModelError:
        return ModelError(
            f"The tensor {key} of the adapter in {self.place} does not fit: {fault}. "
            "Give --model the model that the adapter was trained on."
        )
