"""A model folder: its JSON files, and its tensors read one at a time. Nothing in it is ever run."""

import zipfile
from collections.abc import Callable, Mapping
from functools import cached_property, partial
from pathlib import Path

import ml_dtypes
import numpy as np
from safetensors import safe_open

from .config import Config, read_json
from .errors import DamagedError, ModelError, first_line
from .spec import Array

# In order of preference.
WEIGHT_FILES = (
    "model.safetensors",
    "model.safetensors.index.json",
    "pytorch_model.bin",
    "pytorch_model.bin.index.json",
)
_FLOATS = (np.float16, ml_dtypes.bfloat16, np.float32, np.float64)

_Shard = Mapping[str, Callable[[], Array]]


def weight_paths(folder: Path) -> list[Path]:
    """The files that should hold the folder's weights; a shard among them may be missing."""
    path = next((folder / name for name in WEIGHT_FILES if (folder / name).is_file()), None)
    if path is None:
        return []
    return sorted(set(_read_index(path).values())) if path.suffix == ".json" else [path]


class Checkpoint:
    def __init__(self, folder: Path) -> None:
        if not (folder / "config.json").is_file():
            raise ModelError(f"{folder} has no config.json. Give --model the folder that holds one.")
        self.folder = folder
        self.config: Config = read_json(folder / "config.json")
        self.paths = weight_paths(folder)
        if not self.paths:
            raise ModelError(
                f"{folder} has no weights. Give --model a folder with model.safetensors or "
                "pytorch_model.bin, whole or in shards."
            )
        for path in self.paths:
            if not path.is_file():
                raise ModelError(f"The shard {path} is missing. Download the model again.")
        self._open: tuple[Path, _Shard] | None = None

    def __contains__(self, name: str) -> bool:
        return name in self._homes

    def tensor(self, name: str, *shape: int) -> Array:
        """A tensor in its stored precision. It may be a view of the file, so copy what you keep."""
        path = self._homes.get(name)
        if path is None or name not in self._shard(path):
            raise DamagedError(path or self.paths[0], f"the tensor {name} is missing")
        try:
            tensor = self._shard(path)[name]()
        except Exception as error:
            raise DamagedError(path, f"the tensor {name} is unreadable ({first_line(error)})") from error
        if tensor.shape != shape:
            raise DamagedError(
                path, f"{name} has the shape {list(tensor.shape)}, but config.json implies {list(shape)}"
            )
        if tensor.dtype not in _FLOATS:
            raise ModelError(f"{name} in {path} is stored as {tensor.dtype}. Use unquantised weights.")
        return tensor

    def verify(self) -> None:
        """Opens each shard, so that a damaged one is named before another reader trips over it."""
        for path in self.paths:
            _open_shard(path)

    @cached_property
    def _homes(self) -> dict[str, Path]:
        first = next(self.folder / name for name in WEIGHT_FILES if (self.folder / name).is_file())
        return _read_index(first) if first.suffix == ".json" else dict.fromkeys(self._shard(first), first)

    def _shard(self, path: Path) -> _Shard:
        if self._open is None or self._open[0] != path:
            self._open = None  # never two shards in memory
            self._open = path, _open_shard(path)
        return self._open[1]


def _read_index(path: Path) -> dict[str, Path]:
    homes = read_json(path).get("weight_map")
    if not isinstance(homes, dict) or not homes:
        raise DamagedError(path, "it has no weight_map")
    if not all(isinstance(file, str) and Path(file).name == file for file in homes.values()):
        raise DamagedError(path, "it names a shard outside its own folder")
    return {name: path.parent / file for name, file in homes.items()}


def _open_shard(path: Path) -> _Shard:
    try:
        with path.open("rb") as file:
            is_pointer = file.read(24) == b"version https://git-lfs."
    except OSError as error:
        raise ModelError(f"Cannot read {path}: {error.strerror}. Check its permissions.") from error
    if is_pointer:
        raise ModelError(f"{path} is a Git LFS pointer, not the weights. Run `git lfs pull` in its folder.")
    try:
        return _open_safetensors(path) if path.suffix == ".safetensors" else _open_pickle(path)
    except MemoryError:
        raise
    except Exception as error:  # the readers raise a dozen unrelated types on bad bytes
        # torch's own message advises running the pickle, so it is not passed on.
        raise DamagedError(path, "it is cut short, or holds something other than tensors") from error


def _open_safetensors(path: Path) -> _Shard:
    file = safe_open(path, framework="numpy")
    return {name: partial(file.get_tensor, name) for name in file.offset_keys()}


def _open_pickle(path: Path) -> _Shard:
    import torch

    def to_array(tensor: torch.Tensor) -> Array:
        if tensor.dtype != torch.bfloat16:
            return tensor.detach().numpy()
        same_bits: Array = tensor.detach().view(torch.int16).numpy().view(ml_dtypes.bfloat16)
        return same_bits

    tensors = torch.load(path, map_location="cpu", weights_only=True, mmap=zipfile.is_zipfile(path))
    return {name: partial(to_array, tensor) for name, tensor in tensors.items()}
