"""Reads a LoRA adapter in GGUF, such as an Ollama model's adapter layer, and applies it as llama.cpp does."""

from functools import partial
from pathlib import Path

import gguf
import numpy as np

from ...errors import DamagedError, ModelError
from ...quantized import Floats
from ..tensor_files import StoredTensor, read_bytes
from .bounded_reader import BoundedReader

_CURE = "Merge it into its base model with llama-export-lora, and give --model the result."


class GgufAdapter:
    """Its tensors have GGUF's names and order of rows, so it is merged before those are changed to ours."""

    def __init__(self, path: Path, architecture: str) -> None:
        self.place = self.path = path
        self.files = [path]
        if not path.is_file():
            raise DamagedError(path, "this adapter of the model is missing")
        try:
            reader = BoundedReader(path)
            values = {name: field.contents() for name, field in reader.fields.items()}
            self._alpha = float(values.get("adapter.lora.alpha", 0))
        except Exception as error:  # The reader raises a dozen unrelated types on bad bytes.
            raise DamagedError(path, "this adapter is cut short, or is not a GGUF file") from error
        if values.get("adapter.type") != "lora" or "adapter.alora.invocation_tokens" in values:
            raise ModelError(f"The adapter {path} is not plain LoRA, so it cannot be applied. {_CURE}")
        if (own := values.get("general.architecture")) != architecture:
            raise self._misfit(f"it is for the architecture {str(own)[:40]}, and the model's is {architecture}")
        self.tensors: dict[str, StoredTensor] = {}
        for tensor in reader.tensors:
            offset, shape = int(tensor.data_offset), tuple(tensor.shape.tolist()[::-1])
            data = partial(read_bytes, path, offset, int(tensor.n_bytes))
            self.tensors[tensor.name] = StoredTensor(tensor.name, shape, tensor.tensor_type.name, offset, data)
        if not self.tensors:
            raise DamagedError(path, "it holds no tensors")
        for name in self.tensors:
            target, _, part = name.rpartition(".")
            if part not in ("lora_a", "lora_b") or target == "token_embd.weight":
                raise ModelError(f"The adapter {path} changes {name}, which Foretype cannot apply. {_CURE}")

    def check_targets(self, shapes: dict[str, tuple[int, ...]]) -> None:
        for target in sorted({name.rpartition(".")[0] for name in self.tensors}):
            down, up = (self.tensors.get(f"{target}.lora_{part}") for part in "ab")
            if down is None or up is None:
                raise DamagedError(self.path, f"it has only one of the two factors for {target}")
            if target not in shapes:
                raise self._misfit(f"the model has no {target}")
            is_product = len(up.shape) == len(down.shape) == 2 and up.shape[1] == down.shape[0] > 0
            if not is_product or (up.shape[0], down.shape[1]) != shapes[target]:
                found = f"{list(up.shape)} and {list(down.shape)}"
                raise self._misfit(
                    f"its factors for {target} have the shapes {found}, and make no {list(shapes[target])}"
                )

    def changes(self, name: str) -> bool:
        return f"{name}.lora_a" in self.tensors

    def add_to(self, name: str, matrix: Floats) -> None:
        down, up = (self._floats(self.tensors[f"{name}.lora_{part}"]) for part in "ab")
        up = up * np.float32(self._alpha / len(down) if self._alpha else 1)
        for start in range(0, len(matrix), 1024):  # so that the whole product never exists
            matrix[start : start + 1024] += up[start : start + 1024] @ down

    def _floats(self, tensor: StoredTensor) -> Floats:
        try:
            values = gguf.dequantize(
                tensor.data().reshape(tensor.shape[0], -1), gguf.GGMLQuantizationType[tensor.dtype]
            )
        except NotImplementedError:
            raise ModelError(f"The adapter {self.path} uses {tensor.dtype}, which cannot be read. {_CURE}") from None
        if not np.isfinite(values).all():
            raise DamagedError(self.path, f"{tensor.name} is not finite")
        return np.asarray(values, np.float32)

    def _misfit(self, fault: str) -> ModelError:
        return ModelError(
            f"The adapter {self.path} does not fit: {fault}. Use it with the model that it was trained on."
        )
