"""Reads the weights in a Hugging Face folder, one tensor at a time."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

import ml_dtypes
import numpy as np

from ..errors import DamagedError, ModelError, first_line
from ..spec import Array, Matrix
from .checkpoint import HEAD, Checkpoint
from .config import read_config, read_json
from .gptq import read_gptq, stored_bits
from .tensor_files import StoredTensor, TensorFile, open_tensors

# In order of preference.
WEIGHT_FILES = (
    "model.safetensors",
    "model.safetensors.index.json",
    "pytorch_model.bin",
    "pytorch_model.bin.index.json",
)
_FLOATS = (np.float16, ml_dtypes.bfloat16, np.float32, np.float64)


def weight_paths(folder: Path) -> list[Path]:
    """Returns the files that should hold the folder's weights. A shard among them may be missing."""
    path = _main_file(folder)
    if path is None:
        return []
    return sorted(set(_read_index(path).values())) if path.suffix == ".json" else [path]


class FolderCheckpoint(Checkpoint):
    def __init__(self, folder: Path, adapters: Sequence[Path] = ()) -> None:
        read_config(folder)  # A folder with no config gets that error first.
        super().__init__(folder, weight_paths(folder), adapters)
        if not self.paths:
            raise ModelError(
                f"{folder} has no weights. Give --model a folder with model.safetensors or "
                "pytorch_model.bin, whole or in shards."
            )
        for path in self.paths:
            if not path.is_file():
                raise ModelError(f"The shard {path} is missing. Download the model again.")
        self._open: tuple[Path, TensorFile] | None = None

    def __contains__(self, name: str) -> bool:
        return name in self._weight_map

    def matrix(self, module: str, outputs: int, inputs: int) -> Matrix:
        if f"{module}.qweight" not in self:
            return super().matrix(module, outputs, inputs)
        try:
            matrix = read_gptq(lambda part: self.read(f"{module}.{part}"), outputs, inputs)
        except (ArithmeticError, TypeError, ValueError) as error:
            path = self._weight_map[f"{module}.qweight"]
            raise DamagedError(path, f"{module} is wrong: {first_line(error)}") from error
        for adapter in self.adapters:
            matrix = adapter.attached(f"{module}.weight", matrix)
        return matrix

    def gptq_bits(self) -> int | None:
        """Returns the bits per weight of a GPTQ checkpoint's matrices, or None if they are not quantised."""
        module = next((name.removesuffix("qweight") for name in self._weight_map if name.endswith(".qweight")), None)
        try:
            return None if module is None else stored_bits(lambda part: self.read(module + part))
        except (ArithmeticError, TypeError, ValueError) as error:
            raise DamagedError(self.paths[0], f"{module}qweight is wrong: {first_line(error)}") from error

    @cached_property
    def shapes(self) -> dict[str, tuple[int, ...]]:
        """Gives each tensor's shape. A GPTQ matrix appears as the weight that it stands for."""
        shapes: dict[str, tuple[int, ...]] = {}
        for path in self.paths:
            shard = self._shard(path)
            shapes |= {name: shard[name].shape for name in shard if self._weight_map.get(name) == path}
        for module in [name.removesuffix("qweight") for name in shapes if name.endswith(".qweight")]:
            outputs, inputs = shapes[module + "qweight"][1:], shapes.get(module + "g_idx", ())
            shapes[module + "weight"] = outputs + inputs
        return shapes

    def is_zero(self, name: str) -> bool:
        return not self.read(name).astype(np.float32).any()

    def file_of(self, name: str) -> Path:
        return self._weight_map.get(name) or self._weight_map.get(name.replace(".weight", ".qweight"), self.paths[0])

    def check(self, layers: int) -> None:
        names = {name.replace(".qweight", ".weight") for name in self._weight_map}
        for adapter in self.adapters:
            adapter.check_targets({*names, HEAD} if self.config.get("tie_word_embeddings") else names)

    def close(self) -> None:
        """Releases the shard that was read last."""
        self._open = None

    def _stored_in(self, path: Path) -> list[StoredTensor]:
        return list(self._shard(path).values())

    @cached_property
    def _weight_map(self) -> dict[str, Path]:
        first = _main_file(self.folder) or self.paths[0]
        return _read_index(first) if first.suffix == ".json" else dict.fromkeys(self._shard(first), first)

    def _floats(self, name: str, shape: tuple[int, ...]) -> Array:
        tensor = self.read(name)
        if tensor.shape != shape:
            fault = f"{name} has the shape {list(tensor.shape)}, but config.json implies {list(shape)}"
            raise DamagedError(self._weight_map[name], fault)
        if tensor.dtype not in _FLOATS:
            raise ModelError(f"{name} in {self.folder} is stored as {tensor.dtype}. Use unquantised weights.")
        return tensor

    def read(self, name: str) -> Array:
        """Reads a tensor as it is stored, with no adapter merged in."""
        path = self._weight_map.get(name)
        if path is None or name not in self._shard(path):
            raise DamagedError(path or self.paths[0], f"the tensor {name} is missing")
        try:
            return self._shard(path)[name].read()
        except (MemoryError, ModelError):
            raise
        except Exception as error:
            raise DamagedError(path, f"the tensor {name} is unreadable ({first_line(error)})") from error

    def _shard(self, path: Path) -> TensorFile:
        if self._open is None or self._open[0] != path:
            self._open = None  # never two shards in memory
            self._open = path, open_tensors(path)
        return self._open[1]


def _main_file(folder: Path) -> Path | None:
    """Finds the single weights file, or the index of the shards."""
    return next((folder / name for name in WEIGHT_FILES if (folder / name).is_file()), None)


def _read_index(path: Path) -> dict[str, Path]:
    files = read_json(path).get("weight_map")
    if not isinstance(files, dict) or not files:
        raise DamagedError(path, "it has no weight_map")
    if not all(isinstance(file, str) and Path(file).name == file for file in files.values()):
        raise DamagedError(path, "it names a shard outside its own folder")
    return {name: path.parent / file for name, file in files.items()}
